"""Escalations over REST: people list, read and vote; the agent that asked may cancel."""

from collections.abc import Sequence
from typing import Any

from django.db.models import QuerySet
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from escalations import selectors, services
from escalations.models import Escalation, Vote
from escalations.serializers import (
    CancellationSerializer,
    CommentSerializer,
    EscalationFilter,
    EscalationSerializer,
    EscalationStateSerializer,
    NewVoteSerializer,
    OutcomeSerializer,
    ReassignmentSerializer,
)
from ledger.selectors import by_number
from projects.api.base import AgentView, ProjectView
from projects.api.proposal_format import PROPOSED
from projects.models import Project


def describe(project: Project, escalations: Sequence[Escalation]) -> list[dict[str, Any]]:
    """Escalations with their payloads and votes, in two queries however many there are."""
    votes = list(Vote.objects.filter(escalation__in=escalations).select_related("user"))
    numbers = [e.entry_number for e in escalations] + [vote.entry_number for vote in votes]
    numbers += [e.edit_entry_number for e in escalations if e.edit_entry_number]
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
                "revision": vote.revision,
                "withdrawn": vote.withdrawn,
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
            "quorum": escalation.quorum,
            "revision": escalation.revision,
            "edits": contents.get(escalation.edit_entry_number or 0, {}).get("edits", []),
            "outcome": escalation.outcome or None,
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


class ActionView(ProjectView):
    def answer(self, escalation: Escalation) -> Response:
        return Response(describe(self.project, [escalation])[0])


class Votes(ActionView):
    @extend_schema(
        operation_id="vote",
        summary="Approve or deny an escalation",
        request=NewVoteSerializer,
        responses={200: EscalationSerializer},
    )
    def post(self, request: Request, slug: str, id: str) -> Response:
        body = self.read(NewVoteSerializer)
        decision, reason = body.pop("decision"), body.pop("reason", None) or ""
        return self.answer(services.vote(self.project, id, decision, self.actor, reason, **body))


class Withdraw(ActionView):
    @extend_schema(
        operation_id="withdraw_approval",
        summary="Take your approval back before it is used",
        request=CancellationSerializer,
        responses={200: EscalationSerializer},
    )
    def post(self, request: Request, slug: str, id: str) -> Response:
        reason = self.read(CancellationSerializer).get("reason") or ""
        return self.answer(services.withdraw(self.project, id, self.actor, reason))


class CancelAsRequester(ActionView):
    @extend_schema(
        operation_id="cancel_as_requester",
        summary="Cancel a request that was made on your behalf",
        request=CancellationSerializer,
        responses={200: EscalationSerializer},
    )
    def post(self, request: Request, slug: str, id: str) -> Response:
        reason = self.read(CancellationSerializer).get("reason") or ""
        return self.answer(services.cancel_as_requester(self.project, id, self.actor, reason))


class Reassign(ActionView):
    @extend_schema(
        operation_id="reassign_escalation",
        summary="Send a request to other approvers",
        request=ReassignmentSerializer,
        responses={200: EscalationSerializer, **PROPOSED},
    )
    def post(self, request: Request, slug: str, id: str) -> Response:
        body = self.read(ReassignmentSerializer)
        return self.answer(services.reassign(self.project, id, by=self.actor, **body))


class Comments(ActionView):
    @extend_schema(
        operation_id="comment",
        summary="Comment on a request",
        request=CommentSerializer,
        responses={200: EscalationSerializer},
    )
    def post(self, request: Request, slug: str, id: str) -> Response:
        text = self.read(CommentSerializer)["text"]
        return self.answer(services.comment(self.project, id, self.actor, text))


class ReportOutcome(AgentView):
    @extend_schema(
        operation_id="report_outcome",
        summary="Say how an approved run ended",
        request=OutcomeSerializer,
        responses={200: EscalationStateSerializer},
    )
    def post(self, request: Request, id: str) -> Response:
        body, key_id = self.read(OutcomeSerializer), self.grant.key_id
        detail = body.get("detail") or ""
        escalation = services.report_outcome(self.project, id, key_id, body["outcome"], detail)
        return Response(selectors.for_agent(escalation))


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
    path("projects/<slug:slug>/escalations/<slug:id>/withdraw", Withdraw.as_view()),
    path("projects/<slug:slug>/escalations/<slug:id>/cancel", CancelAsRequester.as_view()),
    path("projects/<slug:slug>/escalations/<slug:id>/reassign", Reassign.as_view()),
    path("projects/<slug:slug>/escalations/<slug:id>/comments", Comments.as_view()),
    path("escalations/<slug:id>/outcome", ReportOutcome.as_view()),
    path("escalations/<slug:id>/cancel", Cancel.as_view()),
]
