"""The Celery application: `celery -A checkpoint_site worker` and `... beat`."""

import os

from celery import Celery

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "checkpoint_site.settings")

app = Celery("checkpoint")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()
