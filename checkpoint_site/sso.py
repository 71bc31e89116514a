"""Single sign-on by OpenID Connect: whose account a provider's answer opens."""

import logging
from typing import Any, NoReturn

from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialAccount
from django.conf import settings
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.module_loading import import_string
from django_scopes import scopes_disabled

from projects import validation
from projects.errors import Forbidden, Refusal
from projects.models import User
from projects.services import invitations, members

logger = logging.getLogger(__name__)


class Adapter(DefaultSocialAccountAdapter):
    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> None:
        # allauth's "connect" would tie any identity to whoever is signed in.
        sociallogin.state["process"] = "login"
        if sociallogin.is_existing:
            return
        try:
            sociallogin.connect(request, _account_for(sociallogin))
        except Refusal as refusal:
            raise ImmediateHttpResponse(_failed(request, refusal.message)) from None

    def on_authentication_error(self, request: HttpRequest, *args: Any, **details: Any) -> NoReturn:
        logger.warning(
            "Single sign-on failed: %r", details.get("exception") or details.get("error")
        )
        why = "The sign-in was cancelled, took too long, or could not be verified."
        raise ImmediateHttpResponse(_failed(request, why))


def _account_for(sociallogin: Any) -> User:
    verified = [address.email for address in sociallogin.email_addresses if address.verified]
    if not verified:
        raise Forbidden("Your identity provider did not confirm your email address.")
    email = validation.email(verified[0])
    user = User.objects.filter(email=email).first()
    if user is None:
        if not _may_sign_up(email):
            raise Forbidden(f"{email} has no account here. Ask an admin to invite you.")
        return members.ensure_user(email)
    if SocialAccount.objects.filter(user=user, provider=sociallogin.account.provider).exists():
        # Providers hand a leaver's address to someone new.
        raise Forbidden(f"The account of {email} belongs to another identity at your provider.")
    return user


def _may_sign_up(email: str) -> bool:
    if settings.OPEN_SIGNUP or email.rpartition("@")[2] in settings.OIDC_SIGNUP_DOMAINS:
        return True
    with scopes_disabled():  # An invitation to any project will do.
        return invitations.open_invitations().filter(email=email).exists()


def _failed(request: HttpRequest, why: str, status: int = 403) -> HttpResponse:
    return render(request, "account/sso_failed.html", {"why": why}, status=status)


def step(request: HttpRequest, view: str, provider_id: str) -> HttpResponse:
    if not settings.OIDC_ISSUER:
        raise Http404("This server has no single sign-on.")
    run = import_string(f"allauth.socialaccount.providers.openid_connect.views.{view}")
    try:
        return run(request, provider_id)
    except ImmediateHttpResponse as answer:
        return answer.response
    except (OSError, KeyError) as error:  # Unreachable, or its configuration is incomplete.
        logger.warning("The identity provider gave no usable answer: %r", error)
        return _failed(request, "Your identity provider did not answer properly.", 502)
