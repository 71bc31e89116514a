from collections.abc import Iterable
from datetime import timedelta

from django.utils import timezone

from projects import credentials, validation
from projects.errors import Invalid, NotFound
from projects.models import PersonalToken, User

DEFAULT_DAYS, MAX_DAYS = 90, 365


def create_token(
    user: User, name: str, days: int = DEFAULT_DAYS, proofs: Iterable[str] = ()
) -> tuple[PersonalToken, str]:
    """Return the token and its secret, which cannot be read again."""
    if not 1 <= days <= MAX_DAYS:
        raise Invalid(f"A token lasts from 1 to {MAX_DAYS} days.", field="days")
    secret = credentials.new_secret(credentials.TOKEN_PREFIX)
    token = PersonalToken.objects.create(
        user=user,
        name=validation.line(name, "name"),
        digest=secret.digest,
        hint=secret.hint,
        expires_at=timezone.now() + timedelta(days=days),
        proofs=sorted(proofs),
    )
    return token, secret.value


def revoke_token(user: User, token_id: int) -> None:
    mine = PersonalToken.objects.filter(user=user, pk=token_id, revoked_at=None)
    if not mine.update(revoked_at=timezone.now()):
        raise NotFound("You have no such token.")


def revoke_all(user: User) -> None:
    PersonalToken.objects.filter(user=user, revoked_at=None).update(revoked_at=timezone.now())
