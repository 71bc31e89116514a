from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from audit.integrity import drawing, services, tasks, verifier
from audit.integrity.models import Verification
from audit.proofs.selectors import recent_heads
from ledger.selectors import entries_of
from notifications.background import after_commit
from projects.web import ProjectRequest, project_page


@require_safe
@never_cache
@project_page()
def home(request: ProjectRequest) -> HttpResponse:
    project = request.project
    state, signed = services.state_of(project), verifier.signed_head(project)
    blocks = drawing.blocks(state, services.size_of(project), signed.size if signed else 0)
    context = {
        "state": state,
        "blocks": blocks,
        "height": max(len(blocks), 1) * drawing.ROW - 20,
        "run": Verification.objects.filter(project=project, wanted=True).first(),
        "heads": recent_heads(project, 1),
        "linked": entries_of(project.chain_id).filter(number=state.first_bad or 0).exists(),
    }
    return render(request, "integrity/home.html", context)


@require_POST
@project_page()
def verify(request: ProjectRequest) -> HttpResponse:
    project = request.project
    services.verify_now(project)
    if Verification.objects.filter(project=project, wanted=True, heard_at=None).exists():
        after_commit(lambda: tasks.verify.delay(project.pk))
    return redirect("integrity:home", project.slug)


def banner_context(request: HttpRequest) -> dict[str, Any]:
    """A callable, so that only the pages that draw the banner pay for its query."""
    project = getattr(request, "project", None)
    return {"stored_integrity": lambda: services.stored(project)} if project else {}
