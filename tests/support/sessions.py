"""Sessions on a real server, for tests that are not about signing in."""

import json

COOKIE = "checkpoint_session"
_SIGN_IN = """
import json
from django.test import Client
from projects.models import User
keys = []
for email in {emails!r}:
    client = Client()
    client.force_login(User.objects.get(email=email))
    keys.append(client.session.session_key)
print(json.dumps(keys))
"""


def sessions(project, *people):
    """Each person's session key."""
    emails = [f"{who}@{project.slug}.example" for who in people]
    done = project.server.manage("shell", "-v", "0", "-c", _SIGN_IN.format(emails=emails))
    assert done.returncode == 0, done.stderr
    return dict(zip(people, json.loads(done.stdout), strict=True))
