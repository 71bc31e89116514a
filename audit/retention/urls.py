from django.urls import path

from audit.retention import views

app_name = "retention"
urlpatterns = [
    path("p/<slug:slug>/audit/retention/", views.home, name="home"),
    path("p/<slug:slug>/audit/retention/erase/<int:number>/", views.erase, name="erase"),
]
