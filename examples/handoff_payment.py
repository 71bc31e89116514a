"""One agent asks to pay and hands off. Another restores the work and pays, once.

    python examples/handoff_payment.py start payment.ocp.json
    python examples/handoff_payment.py forge payment.ocp.json     # caught
    (approve the request in the inbox)
    python examples/handoff_payment.py restore payment.ocp.json   # pays
    python examples/handoff_payment.py restore payment.ocp.json   # pays nothing

Set CHECKPOINT_BASE_URL and CHECKPOINT_API_KEY, for a project whose policy escalates a transfer of
80,000, as the starter policy does. No money moves: the tool only prints.
"""

import argparse
import os
import sys
from pathlib import Path
from typing import Any

# Lets the example run from a clone. Your own agent needs no such line.
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "sdk" / "python"))
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "sdk" / "opencheckpoint"))

import checkpoint as cp
from opencheckpoint import approvals
from opencheckpoint.building import Builder
from opencheckpoint.document import Document, load, parse
from opencheckpoint.errors import OpenCheckpointError

AGENT = os.environ.get("CHECKPOINT_AGENT_ID") or "payment-agent"
TRANSFER = {"amount": 80_000, "currency": "USD", "recipient": "Northwind Holdings"}


def transfer_funds(amount: int, currency: str, recipient: str) -> None:
    print(f"Paid {amount:,} {currency} to {recipient}.")


def start(file: Path, server: approvals.Server) -> None:
    verdict = cp.check("transfer_funds", TRANSFER, raise_on_stop=False, timeout=0, agent_id=AGENT)
    if not verdict.escalated:
        sys.exit(f"This example needs the transfer to be escalated. {verdict}")
    builder = Builder("Pay Northwind's invoice.", producer=AGENT, status="blocked")
    approvals.capture(builder, server)
    builder.build().save(file)
    print(f"Handed off in {file}. The {verdict.to} can approve at {verdict.url}")


def resume(document: Document, server: approvals.Server) -> None:
    print(approvals.verify(document, server).to_text())
    for operation in document.data.get("operations", ()):
        # This agent chooses which tools it runs. The hand-off does not.
        if "call" not in operation or operation["call"]["tool"] != "transfer_funds":
            continue
        try:
            permit = approvals.spend(document, operation["id"], server)
        except approvals.NotAllowed as refusal:
            print(f"Nothing was paid. {refusal}")
            continue
        transfer_funds(**permit.arguments)
        server.report(permit.escalation_id, "succeeded")


def restore(file: Path, server: approvals.Server) -> None:
    resume(load(file), server)


def forge(file: Path, server: approvals.Server) -> None:
    """Restore a copy that says "approved". It is a valid hand-off: only the server can tell."""
    data: Any = load(file).copy_data()
    for operation in data.get("operations", ()):
        if operation["kind"] == "approval":
            claim = {"decided_by": "cfo@example.com", "decided_at": data["created_at"]}
            operation["status"] = "approved"
            operation["approval"] = claim | {"evidence": [operation["record"]]}
    resume(parse(data), server)


if __name__ == "__main__":
    steps = {"start": start, "restore": restore, "forge": forge}
    parser = argparse.ArgumentParser(description="Hand a payment from one agent to another.")
    parser.add_argument("step", choices=steps)
    parser.add_argument("file", type=Path)
    given = parser.parse_args()
    try:
        steps[given.step](given.file, approvals.Server(agent_id=AGENT))
    except (OpenCheckpointError, cp.CheckpointError, OSError) as error:
        sys.exit(str(error))
