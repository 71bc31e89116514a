from typing import Any

from checkpoint import PolicyError
from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_safe
from django_htmx.http import HttpResponseClientRedirect

from policies import editor, selectors
from policies.draft import Draft
from policies.forms import PublishForm, typed_rule
from policies.services import publish
from projects.access import require_admin
from projects.errors import Conflict, Invalid
from projects.web import ProjectRequest, project_page

VERSIONS_PER_PAGE = 10


@require_http_methods(["GET", "HEAD", "POST"])
@project_page()
def policy(request: ProjectRequest) -> HttpResponse:
    if request.method != "POST":
        return _page(request, _live(request))
    require_admin(request.project, request.actor)
    try:
        draft = Draft.loads(request.POST.get("draft", ""))
    except Invalid as refusal:
        return _page(request, _live(request), 400, problem=refusal.message)
    draft.default = request.POST.get("default", draft.default)
    if draft.editing is not None:
        draft.rules[draft.editing] = typed_rule(request.POST)
    button, _, argument = request.POST.get("do", "done").partition(":")
    if button == "publish":
        return _publish(request, draft, _whole(argument))
    focus = editor.press(draft, button, _whole(argument))
    return _page(request, draft, focus=focus, fresh_rule=button == "add")


@require_safe
@project_page()
def version(request: ProjectRequest, number: int) -> HttpResponse:
    found = selectors.version_numbered(number)
    if found is None:
        raise Http404("There is no such version of this policy.")
    draft = Draft.of(found)
    draft.page = _whole(request.GET.get("page", "")) or 0
    ((_, note),) = selectors.with_notes(request.project.chain_id, [found])
    context = editor.listing(draft) | _versions(request) | {"version": found, "note": note}
    return render(request, "policies/version.html", context)


def _publish(request: ProjectRequest, draft: Draft, replacing: int | None) -> HttpResponse:
    """`replacing` is a newer version that the admin was told of and chose to replace."""
    try:
        built = draft.policy()
    except PolicyError as error:
        first = error.problems[0]
        if first.rule is None:
            return _page(request, draft, 422, problem=str(error))
        draft.editing = first.rule
        editor.turn_to(draft, first.rule)
        problem = f"Nothing was published: rule {first.rule + 1} needs correcting."
        return _page(request, draft, 422, problem=problem)
    live = selectors.current_version()
    if live and live.document == built.to_dict():
        messages.info(request, f"Nothing to publish: version {live.number} already says this.")
    else:
        based_on = draft.based_on if replacing is None else replacing
        note = request.POST.get("note", "")
        try:
            new = publish(request.project, built, request.actor, note=note, based_on=based_on)
        except Conflict:
            return _page(request, draft, 409)
        except Invalid as refusal:
            return _page(request, draft, 422, note_error=refusal.message)
        messages.success(request, f"Version {new.number} is live. The next check uses it.")
    return HttpResponseClientRedirect(request.path) if request.htmx else redirect(request.path)


def _live(request: ProjectRequest) -> Draft:
    draft = Draft.of(selectors.current_version())
    draft.page = _whole(request.GET.get("page", "")) or 0
    return draft


def _page(request: ProjectRequest, draft: Draft, status: int = 200, **extra: Any) -> HttpResponse:
    live = selectors.current_version()
    form = PublishForm({"default": draft.default, "note": request.POST.get("note", "")})
    if "note_error" in extra:
        form.add_error("note", extra["note_error"])
    context = editor.listing(draft, judge_open_rule=not extra.get("fresh_rule")) | {
        "form": form,
        "live": live,
        "editable": request.membership.is_admin,
        "changed": draft.document != Draft.of(live).document,
        "stale": live is not None and live.number != draft.based_on,
        **extra,
    }
    if request.htmx and request.method == "POST":
        return render(request, "policies/editor.html", context, status=status)
    return render(request, "policies/policy.html", context | _versions(request), status=status)


def _versions(request: ProjectRequest) -> dict[str, Any]:
    found = selectors.recent_versions(VERSIONS_PER_PAGE, _whole(request.GET.get("before", "")))
    newest = selectors.recent_versions(1)
    return {
        "versions": selectors.with_notes(request.project.chain_id, found),
        "live_number": newest[0].number if newest else 0,
        "oldest_shown": found[-1].number if found else 0,
    }


def _whole(text: str) -> int | None:
    return int(text) if text.isascii() and text.isdigit() and len(text) < 10 else None
