from hashlib import sha256
from typing import Any

from django.utils import timezone

from audit.siem.models import Stream
from ledger.models import Chain
from notifications import addresses, outbound
from notifications.secrets import Unreadable, decrypt, encrypt
from projects import review, tiers
from projects.access import Actor, administering
from projects.errors import Forbidden, Invalid, NotFound
from projects.models import Project


def may_deliver(project: Project) -> bool:
    """The one place that decides whether a project may deliver to a SIEM."""
    return not project.is_sample and tiers.standing(project).allowance.siem


def require_allowed(project: Project) -> None:
    if not may_deliver(project):
        tiers.require(project, "siem")
        raise Forbidden("This project cannot deliver to a SIEM.")


def current() -> Stream:
    stream: Stream | None = Stream.objects.first()
    if stream is None:
        raise NotFound("This project does not deliver to a SIEM.")
    return stream


def status(stream: Stream) -> dict[str, Any]:
    size = Chain.objects.get(pk=stream.project.chain_id).size
    shown = ("origin", "payloads", "cursor", "last_error", "delivered_at")
    return {name: getattr(stream, name) for name in shown} | {"lag": max(size - stream.cursor, 0)}


def signing_secret(stream: Stream) -> str | None:
    try:
        return decrypt(stream.encrypted_secret)
    except Unreadable:
        return None


def connect(project: Project, by: Actor, url: str, payloads: bool) -> None:
    try:
        origin = addresses.parse(url).origin
    except addresses.Refused as refusal:
        raise Invalid(str(refusal), field="url") from None
    # Encrypted first, because a proposal stores its arguments.
    _connect(project, by, origin, encrypt(url), payloads)


def _connect(project: Project, by: Actor, origin: str, encrypted_url: str, payloads: bool) -> None:
    with administering(project, by) as log:
        require_allowed(project)
        data = {"origin": origin, "payloads": payloads}
        summary = f"Send the audit log to {origin}, {'with' if payloads else 'without'} payloads"
        arguments = {**data, "encrypted_url": encrypted_url}
        review.require_review(log, project, by, "siem.connect", arguments, summary)
        stream = Stream.objects.first() or Stream(project=project)
        if stream.origin != origin or signing_secret(stream) is None:
            stream.encrypted_secret = encrypt(outbound.new_secret())
        stream.origin, stream.encrypted_url, stream.payloads = origin, encrypted_url, payloads
        if not stream.lease:
            stream.due_at = timezone.now()
        stream.failures, stream.last_error = 0, ""
        stream.save()
        log.append("siem.connected", by.id, data=data, routine=True)


def disconnect(project: Project, by: Actor) -> None:
    with administering(project, by) as log:
        stream = current()
        summary = f"Stop sending the audit log to {stream.origin}"
        review.require_review(log, project, by, "siem.disconnect", {}, summary)
        log.append("siem.disconnected", by.id, data={"origin": stream.origin}, routine=True)
        stream.delete()


def post(stream: Stream, body: bytes) -> None:
    message_id = f"siem_{sha256(body).hexdigest()[:32]}"
    url, secret = decrypt(stream.encrypted_url), decrypt(stream.encrypted_secret)
    outbound.post_signed(url, message_id, body, [secret])


review.register("siem.connect", _connect)
review.register("siem.disconnect", disconnect)
