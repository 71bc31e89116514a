from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser
from django.db import DatabaseError

from audit.integrity.verifier import verify
from projects.models import Project


class Command(BaseCommand):
    help = "Verify each project's audit log. Exits with 1 and names the first bad entry."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--project", metavar="SLUG", help="verify only this project")

    def handle(self, *args: Any, project: str | None, **options: Any) -> None:
        broken = []
        for each in _projects(project):
            state = verify(each)
            self.stdout.write(f"{each.slug}: {'intact' if state.ok else 'BROKEN'}. {state.detail}")
            if not state.ok:
                broken.append(f"{each.slug} at entry {state.first_bad}")
        if broken:
            raise CommandError(f"The audit log is broken: {', '.join(broken)}.")


def _projects(slug: str | None) -> list[Project]:
    chosen = Project.objects.all() if slug is None else Project.objects.filter(slug=slug)
    hint = "Check CHECKPOINT_DATA_DIR or DATABASE_URL."
    try:
        found = list(chosen.order_by("slug"))
    except DatabaseError as error:
        raise CommandError(f"The database cannot be read: {error}. {hint}", returncode=2) from None
    # Success with nothing verified would hide a scheduled job that reads the wrong database.
    if not found:
        named = "" if slug is None else f" {slug!r}"
        raise CommandError(f"There is no project{named} to verify. {hint}", returncode=2)
    return found
