"""Checks on people's text, so that every route refuses the same things in the same words."""

import re

from django.core.exceptions import ValidationError
from django.core.validators import validate_email

from projects.errors import Invalid

# PostgreSQL refuses NUL, and no store or mail header can hold half a surrogate pair.
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_CONTROL = re.compile("[\x00-\x1f\x7f\ud800-\udfff]")


def line(value: str, field: str, limit: int = 100) -> str:
    """A required, single-line name."""
    value = value.strip()
    if not value:
        raise Invalid(f"The {field} cannot be empty.", field=field)
    if _CONTROL.search(value):
        raise Invalid(f"The {field} cannot hold control characters.", field=field)
    return prose(value, field, limit)


def prose(value: str, field: str, limit: int = 2000) -> str:
    """Optional free text, such as a reason."""
    value = value.strip()
    if len(value) > limit:
        raise Invalid(f"The {field} can have at most {limit:,} characters.", field=field)
    if _UNSTORABLE.search(value):
        raise Invalid(f"The {field} holds a character that is not valid text.", field=field)
    return value


def email(value: str, field: str = "email") -> str:
    value = line(value, field, 254).lower()
    try:
        validate_email(value)
    except ValidationError:
        raise Invalid(f"{value!r} is not an email address.", field=field) from None
    return value
