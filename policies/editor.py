"""What the editor's buttons do to a draft, and what the page then shows."""

from dataclasses import dataclass
from typing import Any

from checkpoint.policy import DEFAULT_APPROVER

from policies.draft import Draft, Typed, meant, problems_of
from policies.forms import RuleForm, explain
from projects.selectors import people_behind

RULES_PER_PAGE = 100


@dataclass(frozen=True)
class Row:
    index: int
    rule: Typed
    errors: list[str]
    form: RuleForm | None
    unrouted: bool


def press(draft: Draft, button: str, index: int | None) -> str:
    """Apply a button, and return the id of the control that should have the focus next."""
    if button == "page" and index is not None:
        draft.page = index
        return "rules"
    if button == "add":
        return turn_to(draft, draft.add(), "id_action")
    if button == "done" and draft.editing is not None:
        index = draft.editing
        if not problems_of(draft.rules[index]):
            draft.editing = None
        return turn_to(draft, index, f"edit-{index}" if draft.editing is None else "")
    if index is None or index >= len(draft.rules):
        return ""
    if button == "edit":
        draft.editing = index
        return "id_action"
    if button == "delete":
        draft.delete(index)
        return f"delete-{index}" if index < len(draft.rules) else "add-rule"
    if button in ("up", "down"):
        index = draft.move(index, -1 if button == "up" else 1)
        return turn_to(draft, index, f"{button}-{index}")
    return ""


def turn_to(draft: Draft, index: int, focus: str = "") -> str:
    draft.page = index // RULES_PER_PAGE
    return focus


def listing(draft: Draft, *, judge_open_rule: bool = True) -> dict[str, Any]:
    pages = max(1, -(-len(draft.rules) // RULES_PER_PAGE))
    draft.page = min(max(draft.page, 0), pages - 1)
    start = draft.page * RULES_PER_PAGE
    shown = draft.rules[start : start + RULES_PER_PAGE]
    if draft.editing not in range(start, start + len(shown)):
        draft.editing = None
    names = {typed["to"] for typed in shown if typed.get("to", "\n").isprintable()}
    nobody = {name for name in names - {DEFAULT_APPROVER} if not people_behind(name)}
    rows = [
        Row(
            index,
            meant(typed),
            [explain(problem) for problem in problems_of(typed)],
            RuleForm.showing(typed, judged=judge_open_rule) if index == draft.editing else None,
            meant(typed).get("to") in nobody,
        )
        for index, typed in enumerate(shown, start)
    ]
    return {"draft": draft, "rows": rows, "pages": pages}
