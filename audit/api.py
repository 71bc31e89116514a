from typing import Any

from checkpoint.entries import CHECK
from checkpoint.policy import VERDICTS
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from audit import selectors
from audit.integrity import state_of
from ledger.selectors import MAX_NUMBER
from projects.api.base import AgentView, ProjectView, ScopedView
from projects.errors import NotFound

MAX_LIMIT = 1000


def _exact(help_text: str) -> serializers.CharField:
    return serializers.CharField(required=False, trim_whitespace=False, help_text=help_text)


def _number(help_text: str) -> serializers.IntegerField:
    return serializers.IntegerField(
        required=False, min_value=0, max_value=MAX_NUMBER, help_text=help_text
    )


class CheckQuery(serializers.Serializer):
    order = serializers.ChoiceField(["asc", "desc"], default="desc")
    limit = serializers.IntegerField(
        min_value=1, default=100, help_text=f"A page ends at {MAX_LIMIT} entries or 4 MiB."
    )
    after = _number("Only entries with a higher number.")
    before = _number("Only entries with a lower number.")
    verdict = serializers.ChoiceField(VERDICTS, required=False)
    action = _exact("An action's exact name.")
    agent_id = _exact("An agent's exact id.")
    escalation_id = _exact("Only entries about this escalation.")
    since = serializers.DateTimeField(required=False, help_text="At or after this time.")
    until = serializers.DateTimeField(required=False, help_text="Before this time.")


class EntryQuery(CheckQuery):
    kind = _exact("Such as check or policy.published.")
    actor = _exact("Such as user:cfo@example.com or key:ID.")


class AuditEntry(serializers.Serializer):
    log_id = serializers.CharField()
    number = serializers.IntegerField()
    time = serializers.DateTimeField(allow_null=True)
    kind = serializers.CharField()
    verdict = serializers.CharField(allow_null=True)
    action = serializers.CharField(allow_null=True)
    agent_id = serializers.CharField(allow_null=True)
    rule = serializers.CharField(allow_null=True)
    reason = serializers.CharField(allow_null=True)
    policy_version = serializers.IntegerField(allow_null=True)
    escalation_id = serializers.CharField(allow_null=True)
    payload = serializers.JSONField(allow_null=True)
    hash = serializers.CharField()
    actor = serializers.CharField()
    data = serializers.JSONField(help_text="An event's permanent facts.")  # type: ignore[assignment]
    notes = serializers.JSONField(help_text="Free text, such as a reason or the agent's context.")


class AuditPage(serializers.Serializer):
    results = AuditEntry(many=True)
    next = serializers.CharField(allow_null=True)


class ChainState(serializers.Serializer):
    ok = serializers.BooleanField()
    entries = serializers.IntegerField()
    first_bad = serializers.IntegerField(allow_null=True)
    detail = serializers.CharField()


def _entries(view: ScopedView, query: type[CheckQuery], **fixed: Any) -> Response:
    filters = view.read(query, view.request.query_params)
    ascending, limit = filters.pop("order") == "asc", min(filters.pop("limit"), MAX_LIMIT)
    found = selectors.matching(view.project.chain_id, **filters, **fixed)
    page = selectors.full_page(found, limit, ascending=ascending)
    link = None
    if page.more and page.records:
        cursor = "after" if ascending else "before"
        here = view.request.build_absolute_uri()
        link = replace_query_param(here, cursor, page.records[-1].number)
    return Response(AuditPage({"results": page.records, "next": link}).data)


@extend_schema(tags=["audit"])
class OwnEntries(AgentView):
    @extend_schema(operation_id="list_own_checks", parameters=[CheckQuery], responses=AuditPage)
    def get(self, request: Request) -> Response:
        """The checks made with this key."""
        return _entries(self, CheckQuery, actor=self.actor.id, kind=CHECK)


@extend_schema(tags=["audit"])
class OwnVerify(AgentView):
    @extend_schema(operation_id="verify_own_log", responses=ChainState)
    def get(self, request: Request) -> Response:
        """Verify the whole log of this key's project."""
        return Response(ChainState(state_of(self.project)).data)


@extend_schema(tags=["audit"])
class Entries(ProjectView):
    @extend_schema(operation_id="list_entries", parameters=[EntryQuery], responses=AuditPage)
    def get(self, request: Request, slug: str) -> Response:
        """The project's history."""
        return _entries(self, EntryQuery)


@extend_schema(tags=["audit"])
class OneEntry(ProjectView):
    @extend_schema(operation_id="get_entry", responses=AuditEntry)
    def get(self, request: Request, slug: str, number: int) -> Response:
        """One entry, by its number."""
        record = selectors.record_at(self.project.chain_id, number)
        if record is None:
            raise NotFound("There is no such entry in this project's log.")
        return Response(AuditEntry(record).data)


@extend_schema(tags=["audit"])
class Verify(ProjectView):
    @extend_schema(operation_id="verify_log", responses=ChainState)
    def get(self, request: Request, slug: str) -> Response:
        """Verify the whole log. A broken one answers 200 too, with `ok` false."""
        return Response(ChainState(state_of(self.project)).data)


urlpatterns = [
    path("audit/entries", OwnEntries.as_view()),
    path("audit/verify", OwnVerify.as_view()),
    path("projects/<slug:slug>/audit/entries", Entries.as_view()),
    path("projects/<slug:slug>/audit/entries/<int:number>", OneEntry.as_view()),
    path("projects/<slug:slug>/audit/verify", Verify.as_view()),
]
