"""Sending the log in order. The cursor moves only after the receiver has answered 2xx."""

import secrets
import time
from datetime import timedelta
from typing import Any

from django.utils import timezone
from django_scopes import scope

from audit.siem import services
from audit.siem.models import Stream
from ledger import exact_json
from ledger.models import Entry
from ledger.selectors import entries_of, reading_damaged_text
from notifications.channels import Failed, RetryAfter
from projects import tiers
from projects.access import Actor, administering
from projects.models import Project

BATCH = 500
BATCH_BYTES = 1_000_000
SECONDS = 4
LEASE = timedelta(seconds=60)


def send_test(project: Project, by: Actor) -> str | None:
    """Returns what went wrong, if anything."""
    with administering(project, by) as log:
        services.require_allowed(project)
        stream = services.current()
        number = log.append("siem.tested", by.id, data={"origin": stream.origin}, routine=True)
    body = {"type": "audit.test", "project": project.slug, "test": number, "entries": []}
    try:
        services.post(stream, exact_json.dumps(body))
    except Failed as failure:
        return str(failure)
    return None


def deliver(project: Project) -> None:
    lease, now = secrets.token_hex(16), timezone.now()
    with scope(project=project):
        if not Stream.objects.filter(due_at__lte=now).update(lease=lease, due_at=now + LEASE):
            return
        mine = Stream.objects.filter(lease=lease)
        deadline, wait = time.monotonic() + SECONDS, 0.0
        while time.monotonic() < deadline and (stream := mine.first()):
            try:
                if not services.may_deliver(project):
                    why = tiers.locked(project, "siem")
                    raise Failed(why or "This project cannot deliver to a SIEM.")
                if not (batch := _batch(project, stream)):
                    break
                body = {"type": "audit.entries", "project": project.slug, "entries": batch}
                services.post(stream, exact_json.dumps(body))
            except Failed as failure:
                wait = min(5 * 2 ** min(stream.failures, 6), 300)
                if isinstance(failure, RetryAfter):
                    wait = max(wait, min(failure.seconds, 3600))
                mine.update(failures=stream.failures + 1, last_error=str(failure))
                break
            last = batch[-1]["number"]
            mine.update(cursor=last, failures=0, last_error="", delivered_at=timezone.now())
        mine.update(lease="", due_at=timezone.now() + timedelta(seconds=wait))


def _batch(project: Project, stream: Stream) -> list[dict[str, Any]]:
    batch: list[dict[str, Any]] = []
    size, after = 0, stream.cursor
    log = entries_of(project.chain_id).order_by("number")
    if not stream.payloads:
        log = log.defer("content", "salt")
    while len(batch) < BATCH:
        with reading_damaged_text():
            rows = list(log.filter(number__gt=after)[:50])
        if not rows:
            break
        for entry in rows:
            batch.append(_shown(entry, stream.payloads))
            size, after = size + len(exact_json.dumps(batch[-1])), entry.number
            if size >= BATCH_BYTES:
                return batch
    return batch


def _shown(entry: Entry, payloads: bool) -> dict[str, Any]:
    shown = {"log_id": entry.log_id, "number": entry.number, "hash": entry.hash}
    content = {"content": entry.contents or None} if payloads else {}
    return {**shown, "entry": entry.fields, **content}
