from django.template.loader import render_to_string

from notifications.channels import TEST
from notifications.mail import Letter, composes, frame
from notifications.models import Message


@composes(TEST)
def test_letter(message: Message) -> Letter:
    context = frame(message)
    return Letter(
        subject="A test from Checkpoint",
        text=render_to_string("notifications/email/test.txt", context),
        html=render_to_string("notifications/email/test.html", context),
    )
