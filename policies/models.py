import json
from typing import Any

from django.db import models

from projects.models import Project, User, scoped


class PolicyVersion(models.Model):
    """A published policy. Rows are never changed; the log holds each document's digest."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    number = models.PositiveIntegerField()
    source = models.TextField()
    author = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    entry_number = models.BigIntegerField()
    created_at = models.DateTimeField()

    objects = scoped()

    class Meta:
        constraints = [models.UniqueConstraint("project", "number", name="one_policy_version")]

    @property
    def document(self) -> dict[str, Any]:
        document: dict[str, Any] = json.loads(self.source)
        return document
