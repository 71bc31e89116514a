from django.db import models


class Answer(models.Model):
    """A verdict kept for a caller who may have missed it. `id` covers the key and the header."""

    id = models.BinaryField(primary_key=True)
    request_digest = models.TextField()
    body = models.BinaryField()
    expires_us = models.BigIntegerField(db_index=True)
