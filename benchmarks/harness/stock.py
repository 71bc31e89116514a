"""Grows a log to a given size, and does all that the server would have done to it by then."""

from itertools import cycle, islice

from benchmarks.harness import simple
from benchmarks.harness.processes import BenchmarkError, in_django
from tests.support.live import LiveProject

_BATCH = 20_000


def grow(project: LiveProject, size: int) -> int:
    """Fill, sign, count and verify, on SQLite with the server stopped. Returns the log's size."""
    return int(in_django(project.server, grow_here, project.slug, size))


def grow_here(slug: str, size: int) -> int:
    import gc
    import os

    from django.db import connection
    from django_scopes import scope

    from audit.integrity import services as integrity
    from audit.integrity.verifier import verify
    from audit.overview.services import count_step
    from audit.proofs.signing import sign
    from ledger import sql
    from ledger.services import seal
    from policies.selectors import current_version, policy_of
    from projects.access import logged
    from projects.models import ApiKey, Project

    gc.freeze()
    gc.set_threshold(200_000)
    project = Project.objects.get(slug=slug)
    # Nobody is answered from this connection, so it needs no sync until the end.
    sql.run("PRAGMA synchronous=OFF")
    with scope(project=project):
        version, actor = current_version(), f"key:{ApiKey.objects.all()[0].id}"
    assert version is not None
    decided = []
    for action, payload, _ in simple.CALLS:
        made = policy_of(version).evaluate(action, payload, simple.AGENT)
        outcome = (made.verdict, made.label, made.reason, version.number, None)
        decided.append(((actor, simple.AGENT, action, *outcome), {"payload": payload}))
    while (missing := size - integrity.size_of(project)) > 0:
        with logged(project) as log:
            for fields, content in islice(cycle(decided), min(_BATCH, missing)):
                log.append_check(*fields, seal(content))
    while (head := sign(project)) and head.size < integrity.size_of(project):
        pass
    while count_step(project):
        pass
    found = verify(project)
    if not found.ok or found.trusted != integrity.size_of(project):
        raise BenchmarkError(f"the log is not verified up to a signed head. {found.detail}")
    integrity.record(project, found)
    sql.run("PRAGMA wal_checkpoint(TRUNCATE)")
    # Or the kernel would write it out during the first round.
    with open(connection.settings_dict["NAME"], "rb") as database:
        os.fsync(database.fileno())
    return found.entries
