"""Reads about a project's people. The project must be in scope."""

from projects.models import VOTING_ROLES, Approver, Membership, Role, User


def approver_key(name: str) -> str:
    """`CFO` in a policy and `cfo` in the settings are the same name."""
    return name.strip().casefold()


def people_behind(name: str) -> list[User]:
    seats = Approver.objects.filter(
        name=approver_key(name),
        membership__role__in=VOTING_ROLES,
        membership__user__is_active=True,
    )
    return [seat.membership.user for seat in seats.select_related("membership__user")]


def admins() -> list[User]:
    found = Membership.objects.filter(role=Role.ADMIN, user__is_active=True)
    return [membership.user for membership in found.select_related("user")]


def names_of(membership: Membership) -> list[str]:
    """The approver names for which this member may vote now."""
    if membership.role not in VOTING_ROLES:
        return []
    return list(Approver.objects.filter(membership=membership).values_list("name", flat=True))
