"""Branches of a hand-off, of which at most one may run each action."""

from typing import Any

from opencheckpoint.building import Builder, now
from opencheckpoint.document import Document
from opencheckpoint.errors import InvalidDocument, UsageError
from opencheckpoint.semantics import TERMINAL, instant

MAX_BRANCHES = 100


def fork(document: Document, count: int = 1, owner: int | None = 1) -> list[Document]:
    """Make `count` siblings. All but `owner`, counted from 1, get a stop on the open actions.

    With no owner, all get it. Inherited stops stay, so an owner gains nothing that its parent
    lacked. A call knows only its own siblings: to fork the same parent again, give no owner.
    """
    if type(count) is not int or not 1 <= count <= MAX_BRANCHES:
        raise UsageError(f"The count must be a whole number from 1 to {MAX_BRANCHES}.")
    if owner is not None and (type(owner) is not int or not 1 <= owner <= count):
        raise UsageError(f"The owner must be one of the branches, from 1 to {count}, or none.")
    return [_branch(document, number, count, owner) for number in range(1, count + 1)]


def _branch(parent: Document, number: int, count: int, owner: int | None) -> Document:
    builder = Builder.after(parent, producer="opencheckpoint")
    actions = [
        each["id"]
        for each in parent.data.get("operations", ())
        if each["kind"] == "action"
        and each["status"] not in TERMINAL
        and each.get("effect") != "none"
    ]
    change: dict[str, Any] = {"description": f"Forked as branch {number} of {count}."}
    if actions and number == owner:
        change["description"] += " It owns the open actions that no inherited stop forbids."
    elif actions:
        whose = "No branch of this fork" if owner is None else f"Branch {owner} of {count}"
        # With no `until`, nothing can lift it.
        stop = builder.add(
            "continuation.stop_conditions",
            description=f"Do not run or retry these actions in this branch. {whose} owns them.",
            applies_to=actions,
        )
        change["description"] += " A new stop forbids the open actions."
        change["affected"] = [stop]
    derivation = builder.data["derivation"]
    derivation |= {"method": "forked", "transformations": [change]}
    # What the parent had lost is missing from its branches too.
    if omissions := parent.data.get("derivation", {}).get("omissions"):
        derivation["omissions"] = omissions
    return _dated(builder, parent)


def _dated(builder: Builder, parent: Document) -> Document:
    """Now, unless that is before the parent or anything in it: then the parent's own time."""
    present, inherited = now(), parent.data["created_at"]
    ahead = (instant(inherited) or 0) > (instant(present) or 0)
    for created in (inherited,) if ahead else (present, inherited):
        builder.data["created_at"] = created
        try:
            return builder.build()
        except InvalidDocument as invalid:
            fault = invalid.report.errors[0]
            # A parent whose date does not exist can hold times that are later than now.
            if fault.code != "OCP-S005":
                break
    raise UsageError(f"A branch of this hand-off would not be valid. {fault.message}")
