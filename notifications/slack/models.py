from django.db import models

from projects.models import Membership, Project, User, scoped


class Workspace(models.Model):
    project = models.OneToOneField(Project, models.CASCADE, related_name="+")
    team_id = models.CharField(max_length=32)
    team_name = models.CharField(max_length=200)
    encrypted_token = models.TextField()
    encrypted_signing_secret = models.TextField()
    channel = models.CharField(max_length=32, blank=True)
    connected_by = models.CharField(max_length=320)
    connected_at = models.DateTimeField()

    objects = scoped()


class Link(models.Model):
    """A member's Slack account, proved by them while signed in. It ends with their membership."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="+")
    membership = models.OneToOneField(Membership, models.CASCADE, related_name="+")
    slack_user = models.CharField(max_length=32)

    objects = scoped("workspace__project")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["workspace", "slack_user"], name="one_slack_link")
        ]


class Post(models.Model):
    """One copy of a request in Slack. Its buttons carry its id, which cannot be guessed."""

    id = models.CharField(primary_key=True, max_length=64)
    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="+")
    subject = models.CharField(max_length=32, db_index=True)
    # Null for the copy in the project's channel.
    recipient = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")
    channel = models.CharField(max_length=32)
    ts = models.CharField(max_length=32)
    # A digest of what Slack was last told to show.
    shown = models.CharField(max_length=64)

    objects = scoped("workspace__project")
