"""The mail that asks an approver to decide. It links to the card, and opening it casts no vote."""

from django.template.loader import render_to_string
from django.utils.text import Truncator

from escalations.cards import card_for
from notifications.mail import Letter, composes
from notifications.models import Message
from projects.access import membership_in
from projects.display.payload import payload_text
from projects.display.text import visible_text
from projects.display.times import utc_text


@composes("escalation.opened")
@composes("escalation.reminded")
def approval_request(message: Message) -> Letter | None:
    if message.recipient is None:
        return None
    card = card_for(membership_in(message.project.slug, message.recipient), message.data["id"])
    # Delivery can be late: by now it may be decided, or no longer theirs to decide.
    if not card.can_vote:
        return None
    escalation = card.escalation
    doing = card.words or f"run {escalation.action}"
    headline = visible_text(f"{escalation.agent or 'An agent'} wants to {doing}")
    context = {
        "card": card,
        "escalation": escalation,
        "project_name": message.project.name,
        "headline": headline,
        "details": payload_text(card.request["payload"]) if card.readable and not card.long else "",
        "deadline": utc_text(escalation.expires_at),
    }
    return Letter(
        subject=f"Approval needed: {Truncator(headline).chars(120)}",
        text=render_to_string("escalations/email/request.txt", context),
        html=render_to_string("escalations/email/request.html", context),
    )
