"""What pages say about the project's tier: `{% load tier_notices %}`."""

from django import template
from django.conf import settings
from django.http import HttpRequest

from projects import tiers
from projects.models import Membership, Project

register = template.Library()
register.simple_tag(tiers.locked, name="tier_lock")
register.simple_tag(tiers.billing_path, name="billing_path")


@register.simple_tag
def tier_notice(request: HttpRequest) -> dict[str, str] | None:
    """Everyone is told that checks are refused, and admins that they soon will be."""
    membership: Membership | None = getattr(request, "membership", None)
    if settings.BILLING is None or membership is None:
        return None
    project = membership.project
    standing = tiers.standing(project)
    if standing.tier is None:
        text = "Agents’ checks are refused until it has one. Open requests can still be decided."
        return {"level": "warning", "heading": "This project has no tier", "text": text}
    near = _near(project, "checks")
    if near and (near.reached or membership.is_admin):
        level = "error" if near.reached else "warning"
        return {"level": level, "heading": near.heading, "text": near.consequence}
    if standing.in_grace and standing.until and membership.is_admin:
        heading = f"The {standing.tier.title()} tier ended on {tiers.day(standing.until)}"
        text = f"It keeps working until {tiers.day(standing.until + tiers.GRACE)}."
        return {"level": "warning", "heading": heading, "text": text}
    return None


@register.simple_tag
def seats_notice(project: Project) -> tiers.NearLimit | None:
    return _near(project, "members")


def _near(project: Project, what: str) -> tiers.NearLimit | None:
    return next((near for near in tiers.near_limits(project) if near.what == what), None)
