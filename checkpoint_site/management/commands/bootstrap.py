import json
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from checkpoint.policy import Policy
from django.core.management import BaseCommand
from django.db import transaction

from checkpoint_site import schema
from policies.services import publish
from policies.starter import starter_policy
from projects.access import OPERATOR, logged
from projects.services import approvers, keys, members, projects, tokens


class Command(BaseCommand):
    help = "Set a project up without a browser."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--project", required=True, metavar="SLUG")
        parser.add_argument("--admin", required=True, metavar="EMAIL")
        parser.add_argument("--approver", action="append", default=[], metavar="NAME=EMAIL")
        parser.add_argument("--policy", type=Path, metavar="FILE")
        parser.add_argument("--tokens", action="store_true")
        parser.add_argument("--json", action="store_true")

    def handle(self, *args: Any, **options: Any) -> None:
        schema.migrate()
        file = options["policy"]
        policy = Policy.from_dict(json.loads(file.read_bytes())) if file else starter_policy()
        with transaction.atomic():
            admin = members.ensure_user(options["admin"])
            project = projects.create_project(options["project"], options["project"], admin)
            people = {admin.email: admin}
            groups: dict[str, list[str]] = {}
            for pair in options["approver"]:
                name, _, email = pair.partition("=")
                user = members.ensure_user(email)
                groups.setdefault(name, []).append(user.email)
                if people.setdefault(user.email, user) is user and user != admin:
                    with logged(project) as log:
                        members.admit(log, project, user, "approver", OPERATOR)
            for name, emails in groups.items():
                approvers.set_approvers(project, name, emails, OPERATOR)
            publish(project, policy, OPERATOR)
            printed: dict[str, Any] = {
                "project": project.slug,
                "api_key": keys.create_key(project, "First key", OPERATOR)[1],
            }
            if options["tokens"]:
                printed["tokens"] = {
                    email: tokens.create_token(user, "Bootstrap")[1]
                    for email, user in people.items()
                }
        self.stdout.write(json.dumps(printed))
