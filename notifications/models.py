import uuid

from django.db import models
from django.utils import timezone

from projects.models import Project, User, scoped


class State(models.TextChoices):
    PENDING = "pending"
    SENT = "sent"
    SKIPPED = "skipped"
    FAILED = "failed"


class Message(models.Model):
    """An outbox row. `data` holds references, never payloads: the text is composed on delivery."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    channel = models.CharField(max_length=16)
    topic = models.CharField(max_length=64)
    recipient = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")
    data = models.JSONField(default=dict)
    state = models.CharField(max_length=8, choices=State, default=State.PENDING)
    attempts = models.PositiveIntegerField(default=0)
    last_error = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    due_at = models.DateTimeField(default=timezone.now)

    objects = scoped()

    class Meta:
        indexes = [models.Index("state", "due_at", name="message_due")]
