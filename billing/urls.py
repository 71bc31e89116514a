from django.urls import path

from billing import views, views_paying, views_public

app_name = "billing"
urlpatterns = [
    path("pricing/", views_public.pricing, name="pricing"),
    path("burns/", views_public.burns, name="burns"),
    path("p/<slug:slug>/billing/", views.home, name="home"),
    path("p/<slug:slug>/billing/quote/", views.quote, name="quote"),
    path("p/<slug:slug>/billing/claim/", views.claim, name="claim"),
    path("p/<slug:slug>/billing/sent/", views_paying.sent),
    path("p/<slug:slug>/billing/wallets/challenge/", views_paying.challenge),
    path("p/<slug:slug>/billing/wallets/link/", views_paying.link),
    path("p/<slug:slug>/billing/wallets/unlink/", views.unlink, name="unlink"),
    path("p/<slug:slug>/billing/orders/<slug:order_id>/", views_paying.order, name="order"),
    path("p/<slug:slug>/billing/orders/<slug:order_id>/pay/", views_paying.pay, name="pay"),
    path("p/<slug:slug>/billing/orders/<slug:order_id>/spend/", views_paying.spend, name="spend"),
]
