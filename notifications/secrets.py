"""Channel secrets at rest: a copy of the database alone does not reveal them."""

from base64 import urlsafe_b64encode

from cryptography.fernet import Fernet, InvalidToken
from django.utils.crypto import salted_hmac

from notifications.channels import Undeliverable


class Unreadable(Undeliverable):
    pass


def _fernet() -> Fernet:
    key = salted_hmac("notifications.secrets", "fernet", algorithm="sha256").digest()
    return Fernet(urlsafe_b64encode(key))


def encrypt(text: str) -> str:
    return _fernet().encrypt(text.encode()).decode()


def decrypt(token: str) -> str:
    try:
        return _fernet().decrypt(token).decode()
    except InvalidToken:
        raise Unreadable(
            "A stored secret cannot be read, because the server's secret key has changed. "
            "Set this channel up again."
        ) from None
