from django.db import models

from projects.models import ApiKey, Project, scoped


class Answer(models.Model):
    """A verdict kept for a caller who may have missed it. `id` covers the key and the header."""

    id = models.BinaryField(primary_key=True)
    request_digest = models.TextField()
    body = models.BinaryField()
    expires_us = models.BigIntegerField(db_index=True)


class Halt(models.Model):
    """Stops a key, an agent or, with neither, the whole project. Lifting it deletes the row."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    key = models.ForeignKey(ApiKey, models.CASCADE, null=True, related_name="+")
    agent = models.CharField(max_length=256, blank=True)
    by = models.TextField()
    # The reason is the content of this entry.
    entry_number = models.BigIntegerField()
    created_at = models.DateTimeField()

    objects = scoped()

    @property
    def target(self) -> str:
        if self.key:
            return f"the key “{self.key.name}”"
        return f"the agent “{self.agent}”" if self.agent else "this project"


class MaskList(models.Model):
    """A project's own masks, as [{"path", "keep_last"}]. Without a row it has the default ones."""

    project = models.OneToOneField(Project, models.CASCADE, related_name="+")
    masks = models.JSONField()

    objects = scoped()
