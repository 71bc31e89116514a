"""The signing key, and which verifier keys are this installation's."""

import secrets

from checkpoint.notes import Signer
from django.conf import settings
from django.utils.crypto import constant_time_compare, salted_hmac

from audit.proofs import folder
from audit.proofs.models import VerifierKey
from projects.errors import Conflict

# Part of every verifier key, so it must not follow the server's address.
NAME = "checkpoint"


def signer() -> Signer | None:
    """The current key. Only the embedded mode makes one of its own."""
    seed = settings.SIGNING_KEY
    if not seed and settings.SCALED:
        return None
    if not seed and not (seed := folder.read("key")):
        with folder.locked("keys"):
            if not (seed := folder.read("key")):
                folder.write("key", seed := secrets.token_hex(32))
    return Signer(NAME, bytes.fromhex(seed))


def replace() -> None:
    """Destroy the stored key for a new one. Its public half is kept."""
    if settings.SIGNING_KEY or settings.SCALED:
        raise Conflict("The key comes from CHECKPOINT_SIGNING_KEY. Give that a new value.")
    if old := signer():
        publish(old)
    with folder.locked("keys"):
        folder.write("key", secrets.token_hex(32))


def publish(current: Signer) -> None:
    """Record the public half in the folder, and for other hosts in the database."""
    if current.verifier_key not in _own():
        with folder.locked("keys"):
            known = dict.fromkeys([*_own(), current.verifier_key])
            folder.write("verifier-keys", "".join(f"{key}\n" for key in known))
    sealed = _sealed()
    for key in _own():
        if key not in sealed:
            VerifierKey.objects.update_or_create(key=key, defaults={"seal": _seal(key)})


def verifier_keys() -> list[str]:
    """Newest first."""
    return list(dict.fromkeys([*reversed(_own()), *_sealed()]))


def _own() -> list[str]:
    return folder.read("verifier-keys").split()


def _sealed() -> list[str]:
    rows = VerifierKey.objects.order_by("-pk").values_list("key", "seal")
    return [key for key, seal in rows if is_sealed(key, seal)]


def is_sealed(key: str, seal: str) -> bool:
    return constant_time_compare(seal, _seal(key))


def _seal(key: str) -> str:
    return salted_hmac("proofs.verifier_key", key, algorithm="sha256").hexdigest()
