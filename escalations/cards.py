"""An escalation as a person reads it, in the inbox and in mail. The project must be in scope."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from escalations import selectors
from escalations.models import Escalation, Status, Vote
from ledger.models import Entry
from ledger.selectors import by_number, entries_of
from policies.models import PolicyVersion
from policies.selectors import policy_of
from projects.display.payload import paths_text
from projects.models import Membership

# A longer request is shown, and can be approved, only on its own page. It is never shown in part.
INLINE_CHARACTERS = 3000

_VERBS = (
    "add|apply|approve|archive|assign|book|buy|call|cancel|change|charge|close|copy|create|delete|"
    "deploy|disable|download|drop|edit|enable|execute|export|fetch|grant|import|install|invite|"
    "issue|make|merge|modify|move|open|pay|place|post|publish|purchase|push|read|refund|remove|"
    "reset|restart|revoke|rotate|run|schedule|sell|send|set|share|sign|start|stop|submit|swap|"
    "transfer|update|upload|withdraw|write"
)
_PHRASE = re.compile(f"(?:{_VERBS})(?:[_ -][a-z0-9]+)*")
_CANCELLED_BECAUSE = {
    "requester": "The agent took the request back.",
    "key_revoked": "The agent’s key was revoked.",
    "policy_allows": "The policy changed and now allows this without approval.",
    "approvers_changed": "The policy changed and now asks other approvers.",
}


def plain_words(action: str) -> str | None:
    """`transfer_funds` as "transfer funds"; None for a name that would not read as English."""
    return re.sub("[_-]", " ", action) if _PHRASE.fullmatch(action) else None


@dataclass
class Card:
    """What only a full card needs is read on demand, so rows and unchanged cards stay cheap."""

    escalation: Escalation
    status: str
    mine: bool = False

    @property
    def can_vote(self) -> bool:
        return self.mine and self.status == Status.PENDING

    @property
    def state(self) -> str:
        """Everything about a card that can change. A page sends it back to learn what has."""
        return "yours" if self.can_vote else str(self.status)

    @property
    def words(self) -> str | None:
        return plain_words(self.escalation.action)

    @cached_property
    def entry(self) -> Entry | None:
        number = self.escalation.entry_number
        return by_number(self.escalation.project.chain_id, [number]).get(number)

    @property
    def request(self) -> dict[str, Any]:
        return self.entry.contents if self.entry else {}

    @property
    def readable(self) -> bool:
        return "payload" in self.request

    @property
    def masked(self) -> str:
        return paths_text(self.request.get("masked", ()))

    @property
    def long(self) -> bool:
        return self.entry is not None and len(self.entry.content or "") > INLINE_CHARACTERS

    @cached_property
    def condition(self) -> str | None:
        """As it stood in the version that escalated, unless the rule's label already says it."""
        escalation = self.escalation
        version = PolicyVersion.objects.filter(number=escalation.policy_version).first()
        if version is None or escalation.rule_index is None:
            return None
        rule = policy_of(version).rules[escalation.rule_index]
        return rule.when if rule.name else None

    @property
    def explanation(self) -> str | None:
        """The verdict's reason, unless it only repeats the rule's name."""
        reason = self.escalation.reason
        stock = re.fullmatch(
            rf'[\w ]+ the rule "{re.escape(self.escalation.rule or "")}"\.', reason
        )
        return None if stock else reason

    @cached_property
    def vote(self) -> Vote | None:
        votes = Vote.objects.filter(escalation=self.escalation).select_related("user")
        vote: Vote | None = None if self.status == Status.PENDING else votes.order_by("pk").last()
        return vote

    @cached_property
    def vote_reason(self) -> str | None:
        return selectors.deciding_vote(self.escalation)[1] if self.vote else None

    @property
    def cancelled_because(self) -> str:
        entries = entries_of(self.escalation.project.chain_id)
        entry = entries.filter(subject=self.escalation.id, kind="escalation.cancelled").first()
        cause = entry.fields.get("data", {}).get("cause") if entry else None
        return _CANCELLED_BECAUSE.get(cause or "", "The request was cancelled.")


def cards_for(membership: Membership, escalations: QuerySet[Escalation], limit: int) -> list[Card]:
    now = timezone.now()
    found = escalations.select_related("project", "key").annotate(
        mine=selectors.assigned_to(membership)
    )
    return [Card(each, each.status_at(now), each.mine) for each in found[:limit]]


def cards_by_id(membership: Membership, ids: Sequence[str]) -> list[Card]:
    return cards_for(membership, Escalation.objects.filter(pk__in=ids), len(ids))


def card_for(membership: Membership, escalation_id: str) -> Card:
    escalation = selectors.get(escalation_id)
    return Card(escalation, escalation.current_status, selectors.may_vote(membership, escalation))
