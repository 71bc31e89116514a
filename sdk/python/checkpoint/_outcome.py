"""Turns a verdict that is not an allow into the right exception."""

from __future__ import annotations

from .errors import CheckpointEscalated, CheckpointStopped
from .verdict import Verdict


def require_allow(verdict: Verdict) -> Verdict:
    if verdict.allowed:
        return verdict
    if not verdict.escalated:
        raise CheckpointStopped(verdict)
    if verdict._waiter is not None:
        advice = (
            f"The request is still pending{f' at {verdict.url}' if verdict.url else ''}. "
            "Call wait() on this error's verdict, or make the same check again once it is approved."
        )
    elif verdict.escalation_id is not None:
        advice = "This copy of the verdict cannot wait. Make the same check again."
    else:
        advice = (
            "Nobody can approve it in local mode. Decide in code with "
            "configure(escalation_handler=...), get the verdict returned with raise_on_stop=False "
            'or configure(on_escalate="return"), or ask a person through a server by setting '
            "CHECKPOINT_BASE_URL and CHECKPOINT_API_KEY."
        )
    raise CheckpointEscalated(verdict, f"{str(verdict).rstrip('.')}. {advice}")
