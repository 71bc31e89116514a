from django.urls import path

from policies import views

app_name = "policies"
urlpatterns = [
    path("p/<slug:slug>/policy/", views.policy, name="policy"),
    path("p/<slug:slug>/policy/versions/<int:number>/", views.version, name="version"),
]
