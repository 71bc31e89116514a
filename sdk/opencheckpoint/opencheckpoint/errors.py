from opencheckpoint.findings import Report
from opencheckpoint.text import printable


class OpenCheckpointError(Exception):
    """The base of every error that this package raises."""


class UsageError(OpenCheckpointError, ValueError):
    """The fault is in an argument, not in a hand-off."""


class InvalidDocument(OpenCheckpointError):
    """`report` has every finding."""

    def __init__(self, report: Report) -> None:
        first, others = report.errors[0], len(report.errors) - 1
        more = f" ({others:,} more in the report)" if others else ""
        super().__init__(printable(f"The hand-off is not valid: {first}{more}"))
        self.report = report
