"""An independent implementation of OpenCheckpoint 0.1, the format for agents' hand-offs."""

from opencheckpoint.building import Builder
from opencheckpoint.document import Document, load, parse
from opencheckpoint.errors import InvalidDocument, OpenCheckpointError, UsageError
from opencheckpoint.findings import Finding, Report
from opencheckpoint.forking import fork
from opencheckpoint.inspection import Inspection, inspect
from opencheckpoint.rendering import render
from opencheckpoint.validation import validate

__all__ = [
    "Builder",
    "Document",
    "Finding",
    "Inspection",
    "InvalidDocument",
    "OpenCheckpointError",
    "Report",
    "UsageError",
    "fork",
    "inspect",
    "load",
    "parse",
    "render",
    "validate",
]
