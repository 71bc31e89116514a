from typing import Any

from django.urls import path

from escalations.consumers import ProjectFeed

websocket_urlpatterns: list[Any] = [path("ws/p/<slug:slug>/", ProjectFeed.as_asgi())]
