from django import forms


class AcknowledgementForm(forms.Form):
    code = forms.CharField(
        label="Restore code",
        max_length=100,
        help_text="Whoever restored the database has it. It shows that the restore was theirs.",
    )
    reason = forms.CharField(
        label="Why was it restored?", max_length=2000, widget=forms.Textarea({"rows": 2})
    )
