"""A hand-off's approvals, captured from and confirmed with a Checkpoint server."""

from opencheckpoint.approvals.capturing import capture
from opencheckpoint.approvals.links import Withheld
from opencheckpoint.approvals.results import Result, Verification
from opencheckpoint.approvals.server import Server, ServerError
from opencheckpoint.approvals.spending import NotAllowed, Permit, spend
from opencheckpoint.approvals.verifying import verify

__all__ = [
    "NotAllowed",
    "Permit",
    "Result",
    "Server",
    "ServerError",
    "Verification",
    "Withheld",
    "capture",
    "spend",
    "verify",
]
