"""The page that takes a project from nothing to its first approval."""

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from checkpoint_site import onboarding
from projects.errors import Refusal
from projects.models import Project
from projects.services import keys
from projects.web import ProjectRequest, project_page

KEY_COOKIE = "checkpoint_new_key"
KEY_COOKIE_SECONDS = 120

PYTHON = """\
import checkpoint as cp

cp.configure(
    base_url="{url}",
    api_key="{key}",
    agent_id="payment-agent",
)

# Waits for the approver. Raises if the action is stopped or denied.
cp.check("transfer_funds", {{"amount": 80000, "recipient": "acct-42"}})
print("Allowed: make the transfer here.")"""

CURL = """\
curl {url}/v1/check \\
  -H "Authorization: Bearer {key}" \\
  -H "Content-Type: application/json" \\
  -d '{{"action": "transfer_funds", "agent_id": "payment-agent",
       "payload": {{"amount": 80000, "recipient": "acct-42"}}}}'"""


def to_connect_page(request: HttpRequest, project: Project, api_key: str) -> HttpResponse:
    """The key crosses the redirect in a cookie: the session would write it to the database."""
    url = reverse("projects:connect", args=[project.slug])
    response = redirect(url)
    response.set_signed_cookie(
        KEY_COOKIE,
        api_key,
        salt=_salt(request, project),
        max_age=KEY_COOKIE_SECONDS,
        path=url,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Strict",
    )
    return response


def _salt(request: HttpRequest, project: Project) -> str:
    return f"{request.user.pk}:{project.pk}"


@require_safe
@project_page()
def connect(request: ProjectRequest) -> HttpResponse:
    secret = request.get_signed_cookie(
        KEY_COOKIE, None, salt=_salt(request, request.project), max_age=KEY_COOKIE_SECONDS
    )
    values = {"url": settings.PUBLIC_URL, "key": secret or "YOUR_API_KEY"}
    context = {
        "secret": secret,
        "python": PYTHON.format(**values),
        "curl": CURL.format(**values),
    }
    response = render(request, "onboarding/connect.html", context)
    if KEY_COOKIE in request.COOKIES:
        response.delete_cookie(KEY_COOKIE, path=request.path, samesite="Strict")
    return response


@require_POST
@project_page(admin=True)
def new_key(request: ProjectRequest) -> HttpResponse:
    _, secret = keys.create_key(request.project, "From the Connect page", request.actor)
    return to_connect_page(request, request.project, secret)


@require_POST
@project_page(admin=True)
def sample(request: ProjectRequest) -> HttpResponse:
    slug = request.project.slug
    try:
        answer = onboarding.send_sample(request.project, request.actor)
    except Refusal as refusal:
        messages.error(request, f"The sample was refused. {refusal.message}")
        return redirect("projects:connect", slug)
    if answer["verdict"] == "escalate":
        return redirect("escalations:detail", slug, answer["escalation"]["id"])
    outcome = "allowed" if answer["verdict"] == "allow" else "stopped"
    messages.info(request, f"Your policy {outcome} the sample transfer without asking anyone.")
    return redirect("projects:connect", slug)
