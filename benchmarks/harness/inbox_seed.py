"""Fills projects for the inbox benchmark through the real services. Runs in `manage.py shell`."""

import json
from typing import Any
from unittest.mock import patch

from checkpoint import Policy, rule
from django.test import Client

from gate import request
from gate.writer import Writer
from policies.services import publish
from projects.access import OPERATOR, logged
from projects.credentials import digest_of
from projects.services import approvers, keys, members, projects

PER_KEY = 500


def seed(slug: str, people: int, group: int, spare_keys: int, pending: int) -> dict[str, Any]:
    """Action `pay_N` goes to the Nth group of people. All that is pending is for the first."""
    project = projects.create_project(slug, slug, members.ensure_user("admin@example.com"))
    users = [members.ensure_user(f"approver{n}@example.com") for n in range(people)]
    sessions, rules = [], []
    for user in users:
        with logged(project) as log:
            members.admit(log, project, user, "approver", OPERATOR)
        client = Client()
        client.force_login(user)
        sessions.append(client.session.session_key)
    for n, start in enumerate(range(0, people, group)):
        emails = [user.email for user in users[start : start + group]]
        approvers.set_approvers(project, f"team{n}", emails, OPERATOR)
        rules.append(rule(f"pay_{n}", "amount > 25000", "escalate", to=f"team{n}"))
    publish(project, Policy(rules), OPERATOR)
    writer = Writer()
    for start in range(0, pending, PER_KEY):
        key = digest_of(keys.create_key(project, f"Backlog {start}", OPERATOR)[1])
        amounts = range(30000 + start, 30000 + min(start + PER_KEY, pending))
        bodies = [json.dumps({"action": "pay_0", "payload": {"amount": n}}) for n in amounts]
        with patch("notifications.services.announce"):  # No page is open to hear of them.
            answers = writer.decide([request.parse(key, body.encode(), None) for body in bodies])
        if not all(isinstance(a, bytes) and json.loads(a)["escalation"] for a in answers):
            raise RuntimeError("a check of the backlog did not escalate")
    secrets = [keys.create_key(project, f"Agents {n}", OPERATOR)[1] for n in range(spare_keys)]
    return {"sessions": sessions, "keys": secrets}
