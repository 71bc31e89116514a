"""Reads about policies. The project must be in scope."""

import json
from functools import lru_cache

from checkpoint.policy import Policy

from policies.models import PolicyVersion


def current_version() -> PolicyVersion | None:
    version: PolicyVersion | None = PolicyVersion.objects.order_by("-number").first()
    return version


def policy_of(version: PolicyVersion) -> Policy:
    return _compile(version.source)


@lru_cache(maxsize=256)
def _compile(source: str) -> Policy:
    return Policy.from_dict(json.loads(source))
