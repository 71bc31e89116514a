from django.urls import path

from audit.siem import views

app_name = "siem"
urlpatterns = [
    path("p/<slug:slug>/audit/siem/", views.home, name="home"),
    path("p/<slug:slug>/audit/siem/test/", views.test, name="test"),
    path("p/<slug:slug>/audit/siem/disconnect/", views.disconnect, name="disconnect"),
]
