"""The editor's controls. The SDK alone judges a rule, so these forms only draw and collect."""

from collections.abc import Mapping
from typing import Any, get_args

from checkpoint.errors import Problem
from django import forms

from policies.draft import Key, Typed, problems_of

VERDICTS = [("allow", "Allow"), ("escalate", "Ask for approval"), ("stop", "Stop")]
_CODE = {"class": "mono", "autocapitalize": "none", "autocomplete": "off", "spellcheck": "false"}


def _text(label: str, help_text: str, widget: forms.Widget | None = None) -> forms.CharField:
    return forms.CharField(label=label, help_text=help_text, required=False, widget=widget)


class RuleForm(forms.Form):
    action = _text("Action", "A name, or a pattern such as db.*", forms.TextInput(_CODE))
    when = _text(
        "Condition",
        'Such as amount > 25000 and currency == "USD". Leave it empty to match every call.',
        forms.Textarea(_CODE | {"rows": 2}),
    )
    verdict = forms.CharField(required=False, widget=forms.Select(choices=VERDICTS))
    to = _text("Approver", "Such as cfo. If empty, the admins.", forms.TextInput(_CODE))
    expires = _text("Expires after", "Such as 30m or 7d. If empty, 24h.", forms.TextInput(_CODE))
    name = _text("Name", "Optional. Shown to approvers and in the log.")
    reason = _text("Reason", "Optional. What the agent is told.", forms.Textarea({"rows": 1}))

    @classmethod
    def showing(cls, typed: Typed, *, judged: bool) -> "RuleForm":
        form = cls(dict(typed.items()))
        for problem in problems_of(typed) if judged else ():
            form.add_error(problem.field, explain(problem))
            if problem.column:
                form.fields["when"].widget.attrs["data-column"] = problem.column
        return form


class PublishForm(forms.Form):
    default = forms.ChoiceField(label="If no rule matches", choices=VERDICTS)
    note = forms.CharField(label="Note on what changed", required=False)


def explain(problem: Problem) -> str:
    return f"Column {problem.column}: {problem.message}" if problem.column else problem.message


def typed_rule(data: Mapping[str, Any]) -> Typed:
    typed: Typed = {}
    for key in get_args(Key):
        text = data.get(key, "").replace("\r\n", "\n").strip()
        if text:
            typed[key] = text
    return typed
