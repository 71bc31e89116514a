from typing import Any

from django import forms

from audit.wording import kind_label
from ledger.selectors import MAX_NUMBER


def _moment(label: str) -> forms.DateTimeField:
    widget = forms.DateTimeInput({"type": "datetime-local"})
    return forms.DateTimeField(label=label, required=False, widget=widget)


def _cursor() -> forms.IntegerField:
    return forms.IntegerField(required=False, min_value=0, max_value=MAX_NUMBER)


class Filters(forms.Form):
    verdict = forms.ChoiceField(
        required=False,
        choices=[("", "Any"), ("allow", "Allow"), ("escalate", "Escalate"), ("stop", "Stop")],
    )
    kind = forms.CharField(label="Event", required=False, widget=forms.Select)
    action = forms.CharField(required=False)
    agent = forms.CharField(required=False)
    since = _moment("From (UTC)")
    until = _moment("Before (UTC)")
    escalation = forms.CharField(required=False, widget=forms.HiddenInput)
    after = _cursor()
    before = _cursor()

    def __init__(self, data: Any, kinds: list[str]) -> None:
        super().__init__(data)
        offered = sorted({*kinds, data.get("kind", "")} - {""})
        self.fields["kind"].widget.choices = [("", "Any"), *((k, kind_label(k)) for k in offered)]

    def clean(self) -> None:
        since, until = self.cleaned_data.get("since"), self.cleaned_data.get("until")
        if since and until and until <= since:
            self.add_error("until", "The end must be later than the start.")

    @property
    def criteria(self) -> dict[str, Any]:
        names = {"agent": "agent_id", "escalation": "escalation_id"}
        given = self.cleaned_data.items()
        return {names.get(name, name): value for name, value in given if value not in ("", None)}
