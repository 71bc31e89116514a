from django.urls import path

from policies.backtest import views

app_name = "backtest"
urlpatterns = [
    path("p/<slug:slug>/policy/backtest/", views.home, name="home"),
    path("p/<slug:slug>/policy/backtest/panel/", views.panel, name="panel"),
    path("p/<slug:slug>/policy/backtest/start/", views.start, name="start"),
    path("p/<slug:slug>/policy/backtest/cancel/", views.cancel, name="cancel"),
    path("p/<slug:slug>/policy/shadow/", views.shadow, name="shadow"),
]
