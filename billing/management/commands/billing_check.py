from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError

from billing.diagnosis import WRONG, examine


class Command(BaseCommand):
    help = "Test the billing settings against the node, and say what is wrong."

    def handle(self, *args: Any, **options: Any) -> None:
        if settings.BILLING is None:
            self.stdout.write(
                "Billing is off, so everything is unlocked. To turn it on, set "
                "CHECKPOINT_TOKEN_ADDRESS, CHECKPOINT_RPC_URL and CHECKPOINT_TIER_PRICES."
            )
            return
        problems = 0
        for level, text in examine():
            self.stdout.write(f"{level:<8} {text}")
            problems += level == WRONG
        if problems:
            count = "1 problem" if problems == 1 else f"{problems} problems"
            raise CommandError(f"Found {count}. Take no payments until this check passes.")
        self.stdout.write("Billing is ready.")
