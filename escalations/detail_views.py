"""A request's own page, and what people do to it."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from escalations import services
from escalations.cards import card_for
from projects.errors import Conflict, Forbidden, Invalid
from projects.web import ProjectRequest, project_page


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
