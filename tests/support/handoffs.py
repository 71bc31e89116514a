"""The public OpenCheckpoint test documents, and a smallest hand-off of our own."""

import csv
from pathlib import Path

import pytest

CASES = Path(__file__).resolve().parents[3] / "shared" / "opencheckpoint"

needs_cases = pytest.mark.skipif(
    not (CASES / "index.tsv").exists(),
    reason="put OpenCheckpoint's test documents and their index.tsv in ../shared/opencheckpoint/",
)


def rows():
    """Each row of the index, with its columns as they are written. `-` means none."""
    if not (CASES / "index.tsv").exists():
        return []
    with open(CASES / "index.tsv", newline="") as index:
        return list(csv.DictReader(index, delimiter="\t"))


def minimal(**members):
    return {
        "opencheckpoint": "0.1",
        "id": "urn:example:handoff-1",
        "created_at": "2026-03-01T12:00:00Z",
        "source": {"producer": {"name": "payment-agent"}},
        "task": {"objective": "Pay the freight invoice.", "status": "active"},
    } | members
