import json
from hashlib import sha256

from checkpoint.policy import Policy

from policies.models import PolicyVersion
from policies.selectors import current_version
from projects import validation
from projects.access import Actor, administering
from projects.errors import Conflict
from projects.models import Project


def publish(
    project: Project, policy: Policy, by: Actor, *, note: str = "", based_on: int | None = None
) -> PolicyVersion:
    """Make this the live policy. With `based_on`, refuse if another version came since that one."""
    note = validation.prose(note, "note")
    source = json.dumps(policy.to_dict(), ensure_ascii=False)
    with administering(project, by) as log:
        current = current_version()
        live = current.number if current else 0
        if based_on is not None and based_on != live:
            raise Conflict(
                f"Version {live} was published while you were editing.", code="stale_policy"
            )
        entry_number = log.append(
            "policy.published",
            by.id,
            subject=f"policy:{live + 1}",
            data={
                "version": live + 1,
                "rules": len(policy.rules),
                "sha256": sha256(source.encode()).hexdigest(),
            },
            content={"note": note} if note else None,
        )
        version: PolicyVersion = PolicyVersion.objects.create(
            project=project,
            number=live + 1,
            source=source,
            author=by.user,
            entry_number=entry_number,
            created_at=log.now,
        )
        return version
