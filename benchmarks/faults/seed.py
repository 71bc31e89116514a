"""Sets up the projects of a run in one process, and prints what `bootstrap` prints for each."""

import json
import os
import sys
import tempfile
from typing import Any

import django
from django.core.management import call_command

PROJECTS = ("north", "south")
CAP = 1000
# Below the burst at which a person's mail would fold into a digest, five minutes later.
REQUESTS_PER_DESK = 4
WORKERS = ("worker-1", "worker-2")


def address(project: str, name: str) -> str:
    return f"{name}@{project}.example"


def policy(desks: int) -> dict[str, Any]:
    over = f'total(amount, "24h", recipient) > {CAP}'
    rules = [
        {"action": "read", "verdict": "allow"},
        {"action": "pay", "when": over, "verdict": "stop"},
        {"action": "pay", "verdict": "allow"},
        {"action": "lapse", "verdict": "escalate", "to": "nobody", "expires": "1s"},
        *(
            {"action": f"release_{n}", "verdict": "escalate", "to": f"desk-{n}"}
            for n in range(desks)
        ),
    ]
    return {"default": "stop", "rules": rules}


def main(desks: int) -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "checkpoint_site.settings"
    django.setup()
    names = [*(f"desk-{n}" for n in range(desks)), "nobody", *WORKERS]
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(policy(desks), file)
        file.flush()
        for project in PROJECTS:
            call_command(
                "bootstrap",
                *("--project", project, "--admin", address(project, "admin")),
                *("--policy", file.name, "--tokens", "--json"),
                *(f"--approver={name}={address(project, name)}" for name in names),
            )


if __name__ == "__main__":
    main(int(sys.argv[1]))
