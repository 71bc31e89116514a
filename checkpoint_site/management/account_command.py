from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand, CommandError

from checkpoint_site import people, schema
from projects.errors import Refusal
from projects.models import User


class AccountCommand(BaseCommand):
    """A command that takes one person's address."""

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("email", metavar="EMAIL")

    def handle(self, *args: Any, email: str, **options: Any) -> str:
        schema.migrate()
        try:
            return self.change(people.find(email))
        except Refusal as refusal:
            raise CommandError(refusal.message) from None

    def change(self, user: User) -> str:
        raise NotImplementedError
