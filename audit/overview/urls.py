from django.urls import path

from audit.overview import views

app_name = "overview"
urlpatterns = [
    path("p/<slug:slug>/overview/", views.home, name="home"),
    path("p/<slug:slug>/overview/agent/", views.agent, name="agent"),
]
