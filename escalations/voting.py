"""Votes, the quorum, approving with changes, and taking an approval back."""

from collections.abc import Sequence
from typing import Any

from checkpoint.policy import Decision

from escalations import assignments, events, selectors, transitions
from escalations import edits as editing
from escalations.models import UNSETTLED, Escalation, Status, Vote
from ledger.services import Log
from policies.limits.selectors import history_now
from policies.selectors import current_version, policy_of
from projects import security, validation
from projects.access import Actor, logged, membership_in
from projects.errors import Conflict, Forbidden, Invalid
from projects.models import Project, User
from projects.selectors import approver_key


def vote(
    project: Project,
    escalation_id: str,
    decision: str,
    by: Actor,
    reason: str = "",
    *,
    revision: int = 0,
    edits: Sequence[editing.Edit] | None = None,
) -> Escalation:
    """`revision` is the one that the voter saw, so that nobody approves values unseen."""
    if decision not in (Vote.APPROVE, Vote.DENY):
        raise Invalid('The decision must be "approve" or "deny".', field="decision")
    if edits and decision == Vote.DENY:
        raise Invalid("Only an approval can carry changes.", field="edits")
    voter, reason = person(by), validation.prose(reason, "reason")
    with logged(project) as log:
        escalation = selectors.get(escalation_id)
        membership = membership_in(project.slug, voter)
        security.require_voting_route(project, by)
        transitions.close_if_dead(log, escalation)
        assignments.widen_if_due(log, escalation)
        if not selectors.may_vote(membership, escalation):
            raise Forbidden(
                f"This request went to {escalation.to}, and you are not one of its approvers.",
                code="not_an_approver",
            )
        if escalation.status == Status.PENDING:
            if decision == Vote.DENY:
                _cast(log, escalation, Vote.DENY, by, reason)
                transitions.move(log, escalation, Status.DENIED)
            else:
                _approve(log, escalation, by, reason, revision, edits or ())
            return escalation
    raise transitions.too_late(escalation)


def withdraw(project: Project, escalation_id: str, by: Actor, reason: str = "") -> Escalation:
    """Take one's own approval back, for as long as the agent has not used it."""
    voter, reason = person(by), validation.prose(reason, "reason")
    with logged(project) as log:
        escalation = selectors.get(escalation_id)
        membership_in(project.slug, voter)
        transitions.close_if_dead(log, escalation)
        if escalation.status in UNSETTLED:
            if not selectors.standing_votes(escalation).filter(user=voter).update(withdrawn=True):
                raise Conflict("You have no approval here to withdraw.", code="no_approval")
            transitions.record(log, escalation, "withdrawn", by, {"route": by.route}, reason=reason)
            if escalation.status == Status.APPROVED:
                transitions.move(log, escalation, Status.PENDING)
            else:
                transitions.touch(log, escalation)
            return escalation
    raise transitions.too_late(escalation)


def person(by: Actor) -> User:
    if by.user is None:
        raise Forbidden("Only a person can do that.")
    return by.user


def _approve(
    log: Log,
    escalation: Escalation,
    by: Actor,
    reason: str,
    revision: int,
    edits: Sequence[editing.Edit],
) -> None:
    voter = person(by)
    if selectors.is_requester(voter, escalation):
        raise Forbidden(
            "This request was made on your behalf, so someone else must approve it.",
            code="own_request",
        )
    if revision != escalation.revision:
        raise Conflict(
            f"Its values were changed since you saw it (revision {escalation.revision}). "
            "Look at it again.",
            code="stale_revision",
        )
    content = selectors.content_of(escalation, escalation.entry_number)
    if "payload" not in content:
        raise Conflict("Its payload is missing from the log, so it cannot be approved.")
    if edits:
        _edit(log, escalation, by, content, editing.checked(content, edits))
        if not selectors.voters(escalation).filter(pk=voter.pk).exists():
            return  # The changed values need other approvers.
    repeated = selectors.standing_votes(escalation).filter(user=voter).exists()
    if not repeated:
        _cast(log, escalation, Vote.APPROVE, by, reason)
    counted = selectors.approvals(escalation)
    if len(counted) >= escalation.quorum:
        selectors.standing_votes(escalation).exclude(pk__in=[v.pk for v in counted]).update(
            lapsed=True
        )
        transitions.move(log, escalation, Status.APPROVED)
    elif repeated:
        raise Conflict(
            "You have approved this already. It needs someone else.", code="already_voted"
        )
    else:
        transitions.touch(log, escalation)


def _cast(log: Log, escalation: Escalation, decision: str, by: Actor, reason: str) -> None:
    data = {
        "to": escalation.to,
        "route": by.route,
        "quorum": escalation.quorum,
        "revision": escalation.revision,
    }
    event = "approved" if decision == Vote.APPROVE else "denied"
    Vote.objects.create(
        escalation=escalation,
        user=person(by),
        decision=decision,
        route=by.route,
        revision=escalation.revision,
        entry_number=transitions.record(log, escalation, event, by, data, reason=reason),
        created_at=log.now,
    )


def _edit(
    log: Log, escalation: Escalation, by: Actor, content: dict[str, Any], edits: list[editing.Edit]
) -> None:
    if edits == editing.of(escalation):
        return
    if not edits:
        raise Invalid(
            "A changed request cannot go back to its original values. "
            "Deny it if the change is wrong.",
            field="edits",
        )
    payload = editing.apply(content["payload"], edits)
    decision = _judge(escalation, content, payload)
    group = None
    if decision is not None and decision.verdict == "stop":
        raise Conflict(f"The policy stops these values. {decision.reason}", code="edit_stopped")
    if decision is not None and decision.verdict == "escalate":
        escalation.quorum = max(escalation.quorum, decision.quorum)
        asked = escalation.reassigned_from or escalation.to
        if approver_key(str(decision.to)) != approver_key(asked):
            group = assignments.Group(str(decision.to))
    escalation.revision += 1
    data = {"revision": escalation.revision, "quorum": escalation.quorum, "route": by.route}
    escalation.edit_entry_number = transitions.record(
        log, escalation, "edited", by, data | (group.facts if group else {}), edits=edits
    )
    transitions.touch(log, escalation, "revision", "quorum", "edit_entry_number")
    if group:
        escalation.reassigned_from = ""
        assignments.reroute(log, escalation, group)
    elif escalation.quorum > 1:
        events.reminded(escalation, list(selectors.voters(escalation).exclude(pk=person(by).pk)))


def _judge(
    escalation: Escalation, content: dict[str, Any], payload: dict[str, Any]
) -> Decision | None:
    """None if it may hang on a masked value. The check that spends the approval has those."""
    version = current_version()
    assert version is not None
    policy, masked = policy_of(version), content.get("masked", ())
    unknown = editing.apply(payload, [{"path": place, "value": None} for place in masked])
    history = history_now(escalation.project, policy)
    decision = policy.evaluate(
        escalation.action, unknown, escalation.agent, history, content.get("on_behalf_of")
    )
    return None if masked and decision.undecidable else decision
