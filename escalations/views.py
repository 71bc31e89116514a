"""The inbox: a queue of waiting requests, the past ones below it, and each request's own page."""

import re
from collections.abc import Collection
from typing import Any
from urllib.parse import urlencode

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_http_methods, require_safe

from escalations import selectors, services
from escalations.cards import card_for, cards_by_id, cards_for
from escalations.models import Escalation, Status
from projects.errors import Conflict, Forbidden, Invalid
from projects.models import VOTING_ROLES
from projects.web import ProjectRequest, project_page

PAGE_SIZE = 20
MAX_SHOWN = 100
_SHOWN = re.compile(r"(\w{1,32})\.([a-z]+)", re.ASCII)


@require_safe
@project_page()
def inbox(request: ProjectRequest) -> HttpResponse:
    return render(request, "escalations/inbox.html", _listing(request))


@require_safe
@project_page()
def changes(request: ProjectRequest) -> HttpResponse:
    """Given the cards that a page shows (`shown=ID.STATE ...`), those that it lacks or has wrong.

    Comparing states, not replaying events, is what lets a page catch up after any gap.
    """
    shown = dict(_SHOWN.findall(request.GET.get("shown", ""))[:MAX_SHOWN])
    cards = cards_by_id(request.membership, list(shown))
    changed = [card for card in cards if card.state != shown[card.escalation.id]]
    context: dict[str, Any]
    if "single" in request.GET:
        context = {"cards": changed, "single": True}
    else:
        context = _listing(request, shown)
        new = [card for card in context["waiting"] if card.escalation.id not in shown]
        context["cards"] = changed + new
    return render(request, "escalations/changes.html", context)


@require_http_methods(["GET", "HEAD", "POST"])
@project_page()
def detail(request: ProjectRequest, escalation_id: str) -> HttpResponse:
    context: dict[str, Any] = {"single": not request.htmx or "single" in request.GET}
    status = 200
    if request.method == "POST":
        # A form sends each newline as two characters, though the browser counted it as one.
        reason = request.POST.get("reason", "").replace("\r\n", "\n")
        decision = request.POST.get("decision", "")
        try:
            services.vote(request.project, escalation_id, decision, request.actor, reason)
        except (Invalid, Forbidden, Conflict) as refusal:
            context |= {"refusal": refusal.message, "typed": reason}
            status = refusal.status
        else:
            if not request.htmx:
                return redirect("escalations:detail", request.project.slug, escalation_id)
    context["card"] = card_for(request.membership, escalation_id)
    template = "escalations/card.html" if request.htmx else "escalations/detail.html"
    return render(request, template, context, status=status)


def _listing(request: ProjectRequest, shown: Collection[str] = ()) -> dict[str, Any]:
    membership = request.membership
    show = request.GET.get("show")
    if show not in ("mine", "all"):
        show = "mine" if membership.role in VOTING_ROLES else "all"
    after, before = _cursor(request, "after"), _cursor(request, "before")
    everything = Escalation.objects.all()
    if show == "mine":
        everything = everything.filter(selectors.assigned_to(membership))
    is_waiting = {"status": Status.PENDING, "expires_at__gt": timezone.now()}

    # Oldest first: an arrival joins the end, where it cannot push another card's buttons aside.
    queue = everything.filter(**is_waiting, entry_number__gte=after).order_by("entry_number")
    waiting = [] if before else cards_for(membership, queue, PAGE_SIZE + 1)
    history = everything.exclude(**is_waiting).exclude(pk__in=list(shown)).order_by("-entry_number")
    if before:
        history = history.filter(entry_number__lte=before)
    past = [] if after else cards_for(membership, history, PAGE_SIZE + 1)

    def link(route: str = "inbox", **cursors: int) -> str:
        query = urlencode({"show": show} | {name: at for name, at in cursors.items() if at})
        return f"{reverse(f'escalations:{route}', args=[request.project.slug])}?{query}"

    context = {
        "show": show,
        "after": after,
        "before": before,
        "waiting": waiting[:PAGE_SIZE],
        "past": past[:PAGE_SIZE],
        "has_cards": bool(shown or waiting),
        "all_count": selectors.with_status(Status.PENDING).count(),
        "first_url": link() if after or before else None,
        "changes_url": link("changes", after=after, before=before),
    }
    if len(waiting) > PAGE_SIZE:
        context["more_url"] = link(after=waiting[-1].escalation.entry_number)
        context["more_count"] = queue.count() - PAGE_SIZE
    if len(past) > PAGE_SIZE:
        context["older_url"] = link(before=past[-1].escalation.entry_number)
    return context


def _cursor(request: ProjectRequest, name: str) -> int:
    """The entry number at which a page starts. Anything else means the first page."""
    text = request.GET.get(name, "")
    return int(text) if re.fullmatch("[0-9]{1,18}", text) else 0
