from opencheckpoint.document import Source, parse
from opencheckpoint.errors import InvalidDocument
from opencheckpoint.findings import Report


def validate(source: Source, parent: Source | None = None) -> Report:
    """`parse`, for a caller who wants the findings. Only a `parent` that is no hand-off raises."""
    try:
        return Report(warnings=parse(source, parent).warnings)
    except InvalidDocument as invalid:
        return invalid.report
