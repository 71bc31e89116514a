from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError

from audit.proofs import keys, signing
from projects.access import OPERATOR
from projects.models import Project


class Command(BaseCommand):
    help = "Sign with a new key, or with CHECKPOINT_SIGNING_KEY if it is set. This is logged."

    def handle(self, *args: Any, **options: Any) -> None:
        if not (settings.SIGNING_KEY or settings.SCALED):
            keys.replace()
        if (signer := keys.signer()) is None:
            raise CommandError("Set CHECKPOINT_SIGNING_KEY to the new key first.")
        for project in Project.objects.all():
            try:
                signing.sign(project, OPERATOR)
            except signing.Refused as refused:
                self.stderr.write(f"{project.slug}: {refused.message}")
        self.stdout.write(signer.verifier_key)
