"""Spending an approval that came in a hand-off."""

from copy import deepcopy
from typing import Any, NamedTuple

from opencheckpoint.approvals.links import Withheld, check_of
from opencheckpoint.approvals.server import Server
from opencheckpoint.approvals.verifying import Verifier
from opencheckpoint.document import Document
from opencheckpoint.errors import OpenCheckpointError, UsageError
from opencheckpoint.text import printable


class NotAllowed(OpenCheckpointError):
    """The action must not run."""


class Permit(NamedTuple):
    """Leave to run `tool` once, with `arguments`: these include an approver's changes."""

    tool: str
    arguments: dict[str, Any]
    escalation_id: str
    log_id: str


def spend(
    document: Document, action_id: str, server: Server, withheld: Withheld | None = None
) -> Permit:
    """Verify a planned action's approval and spend it, or raise NotAllowed. It runs nothing.

    Of any number of agents that restore the same hand-off, one gets the permit.
    """
    verifier = Verifier(document, server, {action_id: withheld} if withheld else {})
    operations = verifier.links.operations
    if "call" not in (action := operations.get(action_id, {})):
        raise UsageError(f"The hand-off has no action {action_id!r} with a call.")
    if action["status"] not in ("planned", "awaiting"):
        raise NotAllowed(f"{action_id} is {action['status']}, not planned.")
    needed = (operations[name] for name in action.get("depends_on", ()))
    results = [verifier.approval(each) for each in needed if each["kind"] == "approval"]
    for result in results:
        if result.state != "confirmed" or not result.confirmed:
            claim = f'The hand-off records {result.operation} as "{result.recorded}".'
            raise NotAllowed(printable(f"{result.detail} {claim}"))
    if not results or not (escalation := results[0].escalation_id):
        raise NotAllowed(f"{action_id} depends on no approval.")
    check = check_of(action, server.agent_id, withheld)
    # With `spends`, whoever comes second is stopped instead of opening a new request.
    answer = server.check(check | {"spends": escalation, "accepts_edits": True})
    spent = answer.get("escalation") or {}
    if answer["verdict"] != "allow":
        raise NotAllowed(printable(answer["reason"]))
    if (spent.get("id"), spent.get("status")) != (escalation, "used"):
        raise NotAllowed("The policy now allows the call, but this approval is no longer open.")
    arguments = deepcopy(check["payload"])
    for edit in answer.get("edits", ()):
        holder = arguments
        for step in edit["path"][:-1]:
            holder = holder[step]
        holder[edit["path"][-1]] = edit["value"]
    return Permit(check["action"], arguments, escalation, answer["log_id"])
