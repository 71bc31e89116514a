from django.urls import path

from audit.proofs import views

app_name = "proofs"
urlpatterns = [
    path("p/<slug:slug>/audit/heads/", views.heads, name="heads"),
    path("p/<slug:slug>/audit/heads/latest/", views.head, name="head"),
    path("p/<slug:slug>/audit/heads/schedule/", views.schedule, name="schedule"),
    path("p/<slug:slug>/audit/bundle/", views.evidence, name="bundle"),
    path("p/<slug:slug>/audit/<int:number>/receipt/", views.evidence, name="receipt"),
]
