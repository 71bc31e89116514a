from django.db import models

from projects.models import Project, scoped


class Retention(models.Model):
    project = models.OneToOneField(Project, models.CASCADE, related_name="+")
    minimum_days = models.PositiveIntegerField(default=0)
    erase_after_days = models.PositiveIntegerField(null=True)
    # An unfinished order to erase everything written before this time.
    before_us = models.BigIntegerField(null=True)
    # The last entry that erasure by age has looked at.
    cursor = models.BigIntegerField(default=0)
    erased = models.BigIntegerField(default=0)
    due_at = models.DateTimeField(null=True, db_index=True)

    objects = scoped()
