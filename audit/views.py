from typing import Any

from checkpoint.entries import BrokenChain
from django.http import Http404, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from audit import selectors
from audit.forms import Filters
from audit.integrity import state_of
from audit.records import Record
from audit.wording import Line, kind_label, line_for
from ledger.selectors import entries_of, kinds_in
from ledger.verify import verify_entry
from projects.display.payload import paths_text
from projects.models import ApiKey
from projects.web import ProjectRequest, project_page

PAGE_SIZE = 50


@require_safe
@project_page()
def history(request: ProjectRequest) -> HttpResponse:
    chain = request.project.chain_id
    form = Filters(request.GET, kinds_in(chain))
    context: dict[str, Any] = {"form": form, "filtered": any(request.GET.values())}
    if not form.is_valid():
        return render(request, "audit/history.html", context, status=400)
    criteria = form.criteria
    after, before = criteria.pop("after", None), criteria.pop("before", None)
    found = selectors.matching(chain, **criteria)
    window = found.filter(number__gt=after or 0)
    window = window if before is None else window.filter(number__lt=before)
    page = selectors.preview_page(window, PAGE_SIZE, ascending=after is not None)
    records = page.records if after is None else page.records[::-1]
    if records:
        newest, oldest = records[0].number, records[-1].number
        if (after, before) != (None, None) and found.filter(number__gt=newest).exists():
            context["newer_url"] = _link(request, after=newest)
        if (page.more or after is not None) and found.filter(number__lt=oldest).exists():
            context["older_url"] = _link(request, before=oldest)
    return render(request, "audit/history.html", context | {"lines": _lines(records)})


@require_safe
@never_cache
@project_page()
def state(request: ProjectRequest) -> HttpResponse:
    found = state_of(request.project)
    linked = entries_of(request.project.chain_id).filter(number=found.first_bad or 0).exists()
    context = {"state": found, "now": timezone.now(), "linked": linked}
    return render(request, "audit/state.html", context)


@require_safe
@project_page()
def entry(request: ProjectRequest, number: int) -> HttpResponse:
    chain = request.project.chain_id
    record = selectors.record_at(chain, number)
    if record is None:
        raise Http404("There is no such entry in this project's log.")
    context: dict[str, Any] = {"record": record, "line": _lines([record])[0]}
    context["notes"] = [
        (kind_label(name), paths_text(note) if name == "masked" else note)
        for name, note in record.notes.items()
    ]
    try:
        verify_entry(chain, number)
    except BrokenChain as broken:
        context["fault"] = str(broken)
    if record.escalation_id and not record.damaged:
        story = selectors.story_of(chain, record.escalation_id)
        context |= {"story": _lines(story.records), "more": story.more}
    return render(request, "audit/entry.html", context)


def _lines(records: list[Record]) -> list[Line]:
    ids = {r.actor.removeprefix("key:") for r in records if r.actor.isprintable()}
    names = {key.pk: key.name for key in ApiKey.objects.filter(pk__in=ids)}
    return [line_for(record, names) for record in records]


def _link(request: ProjectRequest, **cursor: int) -> str:
    query = request.GET.copy()
    for name, value in request.GET.items():
        if not value or name in ("after", "before"):
            del query[name]
    query.update({name: str(number) for name, number in cursor.items()})
    return f"{request.path}?{query.urlencode()}"
