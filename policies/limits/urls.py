from django.urls import path

from policies.limits import views

app_name = "limits"
urlpatterns = [path("p/<slug:slug>/policy/limits/", views.usage, name="usage")]
