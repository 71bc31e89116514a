"""Escalations over REST: people list, read and vote; the agent that asked may cancel."""

from collections.abc import Sequence
from typing import Any

from django.db.models import QuerySet
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from escalations import selectors, services
from escalations.models import Escalation, Status, Vote
from ledger.selectors import by_number
from projects.api.base import AgentView, ProjectView
from projects.api.inputs import Choice, Strict, Text
from projects.models import Project

DECISIONS = [Vote.APPROVE, Vote.DENY]


class EscalationBriefSerializer(serializers.Serializer):
    id = serializers.CharField()
    status = serializers.ChoiceField(Status.choices)
    to = serializers.CharField(help_text="The approver name that the rule gave.")
    expires_at = serializers.DateTimeField()
    url = serializers.URLField(help_text="The page on which an approver decides.")


class EscalationStateSerializer(EscalationBriefSerializer):
    decided_by = serializers.CharField(allow_null=True)
    reason = serializers.CharField(allow_null=True, help_text="The approver's reason.")


class VoteSerializer(serializers.Serializer):
    by = serializers.EmailField()
    decision = serializers.ChoiceField(DECISIONS)
    reason = serializers.CharField(allow_null=True)
    route = serializers.CharField(help_text="How the vote arrived, such as `web` or `api`.")
    created_at = serializers.DateTimeField()


class EscalationSerializer(EscalationBriefSerializer):
    action = serializers.CharField()
    agent_id = serializers.CharField(allow_null=True)
    key_id = serializers.CharField()
    payload = serializers.DictField(allow_null=True)
    context = serializers.CharField(allow_null=True)  # type: ignore[assignment]
    on_behalf_of = serializers.CharField(allow_null=True)
    rule = serializers.CharField(allow_null=True)
    reason = serializers.CharField(help_text="Why the policy escalated.")
    policy_version = serializers.IntegerField()
    log_id = serializers.CharField(allow_null=True)
    unrouted = serializers.BooleanField(help_text="Nobody held `to`, so it went to the admins.")
    created_at = serializers.DateTimeField()
    votes = VoteSerializer(many=True)


class EscalationFilter(serializers.Serializer):
    status = Choice(Status.choices, required=False)
    to = Text(required=False, max_length=256)
    action = Text(required=False, max_length=256)
    agent = Text(required=False, max_length=256)
    mine = serializers.BooleanField(required=False, help_text="Only those routed to you.")


class NewVoteSerializer(Strict):
    decision = Choice(DECISIONS)
    reason = Text(required=False, allow_blank=True, allow_null=True)


class CancellationSerializer(Strict):
    reason = Text(required=False, allow_blank=True, allow_null=True)


def describe(project: Project, escalations: Sequence[Escalation]) -> list[dict[str, Any]]:
    """Escalations with their payloads and votes, in two queries however many there are."""
    votes = list(Vote.objects.filter(escalation__in=escalations).select_related("user"))
    numbers = [e.entry_number for e in escalations] + [vote.entry_number for vote in votes]
    entries = by_number(project.chain_id, numbers)
    contents = {number: entry.contents for number, entry in entries.items()}
    cast: dict[str, list[dict[str, Any]]] = {escalation.id: [] for escalation in escalations}
    for vote in sorted(votes, key=lambda vote: vote.entry_number):
        cast[vote.escalation_id].append(
            {
                "by": vote.user.email,
                "decision": vote.decision,
                "reason": contents.get(vote.entry_number, {}).get("reason"),
                "route": vote.route,
                "created_at": vote.created_at,
            }
        )

    def one(escalation: Escalation) -> dict[str, Any]:
        entry = entries.get(escalation.entry_number)
        content = contents.get(escalation.entry_number, {})
        return selectors.brief(escalation, escalation.current_status) | {
            "action": escalation.action,
            "agent_id": escalation.agent,
            "key_id": escalation.key_id,
            "payload": content.get("payload"),
            "context": content.get("context"),
            "on_behalf_of": content.get("on_behalf_of"),
            "rule": escalation.rule,
            "reason": escalation.reason,
            "policy_version": escalation.policy_version,
            "log_id": entry.log_id if entry else None,
            "unrouted": escalation.unrouted,
            "created_at": escalation.created_at,
            "votes": cast[escalation.id],
        }

    return [one(escalation) for escalation in escalations]


class EscalationList(ProjectView):
    ordering = ("-entry_number",)

    @extend_schema(
        operation_id="list_escalations",
        summary="List escalations, newest first",
        parameters=[EscalationFilter],
        responses=EscalationSerializer(many=True),
    )
    def get(self, request: Request, slug: str) -> Response:
        wanted = self.read(EscalationFilter, request.query_params.dict())
        page = self.paginate_queryset(self._matching(wanted).select_related("project"))
        return self.get_paginated_response(describe(self.project, page or []))

    def _matching(self, wanted: dict[str, Any]) -> QuerySet[Escalation]:
        status = wanted.get("status")
        found = selectors.with_status(status) if status else Escalation.objects.all()
        for name, lookup in (("to", "to__iexact"), ("action", "action"), ("agent", "agent")):
            if name in wanted:
                found = found.filter(**{lookup: wanted[name]})
        return found.filter(selectors.assigned_to(self.membership)) if wanted.get("mine") else found


class EscalationDetail(ProjectView):
    @extend_schema(
        operation_id="get_escalation", summary="Read an escalation", responses=EscalationSerializer
    )
    def get(self, request: Request, slug: str, id: str) -> Response:
        return Response(describe(self.project, [selectors.get(id)])[0])


class Votes(ProjectView):
    @extend_schema(
        operation_id="vote",
        summary="Approve or deny an escalation",
        request=NewVoteSerializer,
        responses={200: EscalationSerializer},
    )
    def post(self, request: Request, slug: str, id: str) -> Response:
        body = self.read(NewVoteSerializer)
        reason = body.get("reason") or ""
        escalation = services.vote(self.project, id, body["decision"], self.actor, reason)
        return Response(describe(self.project, [escalation])[0])


class Cancel(AgentView):
    @extend_schema(
        operation_id="cancel_escalation",
        summary="Take back a request that this key made",
        request=CancellationSerializer,
        responses={200: EscalationStateSerializer},
    )
    def post(self, request: Request, id: str) -> Response:
        reason = self.read(CancellationSerializer).get("reason") or ""
        escalation = services.cancel(self.project, id, self.grant.key_id, reason)
        return Response(selectors.for_agent(escalation))


urlpatterns = [
    path("projects/<slug:slug>/escalations", EscalationList.as_view()),
    path("projects/<slug:slug>/escalations/<slug:id>", EscalationDetail.as_view()),
    path("projects/<slug:slug>/escalations/<slug:id>/votes", Votes.as_view()),
    path("escalations/<slug:id>/cancel", Cancel.as_view()),
]
