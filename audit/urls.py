from django.urls import path

from audit import views

app_name = "audit"
urlpatterns = [
    path("p/<slug:slug>/audit/", views.history, name="history"),
    path("p/<slug:slug>/audit/state/", views.state, name="state"),
    path("p/<slug:slug>/audit/<int:number>/", views.entry, name="entry"),
]
