from django.contrib.auth.hashers import make_password

from ledger.services import Log
from projects import validation
from projects.access import Actor
from projects.models import Membership, Project, User


def ensure_user(email: str) -> User:
    """Find or create an account. A new one has no password until its owner chooses one."""
    user, _ = User.objects.get_or_create(
        email=validation.email(email), defaults={"password": make_password(None)}
    )
    return user


def admit(log: Log, project: Project, user: User, role: str, by: Actor) -> Membership:
    """Add a member. The caller has established the right to: an invitation, or the operator."""
    membership: Membership = Membership.objects.create(project=project, user=user, role=role)
    log.append(
        "member.added",
        by.id,
        subject=f"user:{user.email}",
        data={"email": user.email, "role": role},
    )
    return membership
