from django.urls import path

from audit.integrity import views

app_name = "integrity"
urlpatterns = [
    path("p/<slug:slug>/audit/integrity/", views.home, name="home"),
    path("p/<slug:slug>/audit/integrity/verify/", views.verify, name="verify"),
    path("p/<slug:slug>/audit/integrity/acknowledge/", views.acknowledge, name="acknowledge"),
]
