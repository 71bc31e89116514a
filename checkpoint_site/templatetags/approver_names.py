"""The Approvers page needs the live policy, which `projects` sits too low to import."""

from collections.abc import Container

from django import template

from policies.selectors import current_version, policy_of
from projects.selectors import approver_key

register = template.Library()


@register.simple_tag
def policy_names_outside(held: Container[str]) -> list[str]:
    version = current_version()
    names = policy_of(version).approver_names if version else ()
    return [name for name in map(approver_key, names) if name not in held]
