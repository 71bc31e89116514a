import pytest
from django.utils import timezone
from django_scopes import scopes_disabled

from notifications import services
from notifications.models import Message
from tests.support.smtp import smtp_server


@pytest.fixture
def mailbox(settings):
    with smtp_server() as mailbox:
        settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
        settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", mailbox.port
        yield mailbox


@scopes_disabled()
def emails():
    return Message.objects.filter(channel="email")


def test_the_sweep_delivers_a_message_whose_task_was_lost(acme, mailbox):
    acme.escalate()  # The test's transaction never commits, so no task is queued.
    acme.escalate()
    assert mailbox.messages == []
    services.sweep()
    services.sweep()
    assert [message["To"] for message in mailbox.messages] == [acme.cfo.email]


def test_a_refused_message_is_tried_again_when_it_is_due(acme, mailbox):
    mailbox.refusing = True
    acme.escalate()
    services.sweep()
    mailbox.refusing = False
    services.sweep()
    message = emails().get()
    assert (message.state, message.attempts) == ("pending", 1)
    assert "451" in message.last_error
    emails().update(due_at=timezone.now())
    services.sweep()
    assert (emails().get().state, len(mailbox.messages)) == ("sent", 1)


def test_no_mail_is_queued_without_a_mail_server(acme):
    acme.escalate()
    assert not emails().exists()
