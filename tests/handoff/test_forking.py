from hashlib import sha256

import pytest
from opencheckpoint.document import load, parse
from opencheckpoint.errors import UsageError
from opencheckpoint.forking import fork
from opencheckpoint.inspection import inspect
from opencheckpoint.validation import validate

from tests.support.handoffs import CASES, minimal, needs_cases

PAY = {"id": "stop-1", "kind": "action", "description": "Pay.", "status": "planned"}


def runnable(document):
    stopped = {name for stop in inspect(document).stops for name in stop.refs}
    return [
        each["id"]
        for each in document.data.get("operations", [])
        if each["kind"] == "action"
        and each["status"] not in ("completed", "cancelled", "rejected")
        and each.get("effect") != "none"
        and each["id"] not in stopped
    ]


def check(parent):
    branches = fork(parent, 3, 2)
    assert len({parent.id, *(branch.id for branch in branches)}) == 4
    assert [runnable(branch) for branch in branches] == [[], runnable(parent), []]
    for branch in branches:
        assert validate(branch, parent).valid
        assert branch.data["parent"]["digest"]["value"] == sha256(parent.raw).hexdigest()
        assert branch.data["derivation"]["method"] == "forked"
        assert branch.data["derivation"]["inputs"] == [{"checkpoint": parent.id}]
        for kept in ("statements", "operations", "resources", "task", "progress", "extensions"):
            assert branch.data.get(kept) == parent.data.get(kept)
    assert parent.data == parse(parent.raw).data
    return branches


@needs_cases
def test_every_public_document_forks():
    for path in (CASES / "valid").iterdir():
        check(load(path))


def test_forks_of_forks_leave_an_action_with_one_owner_despite_colliding_ids():
    leaves = [leaf for branch in check(parse(minimal(operations=[PAY]))) for leaf in check(branch)]
    assert [name for leaf in leaves for name in runnable(leaf)] == ["stop-1"]


@pytest.mark.parametrize("created", ["9999-12-31T23:59:59.9999-23:59", "2026-13-01T00:00:00Z"])
def test_a_parent_dated_in_the_future_or_never_forks(created):
    late = PAY | {"requested_at": "9000-01-01T00:00:00Z"}
    check(parse(minimal(created_at=created, operations=[late])))


def test_the_digest_is_of_the_bytes_and_extensions_and_omissions_are_kept():
    extensions, lost = {"com.example.a": [None]}, [{"description": "Keys.", "reason": "sensitive"}]
    members = minimal(
        operations=[PAY],
        source={"producer": {"name": "a"}, "extensions": extensions},
        continuation={"extensions": extensions},
        derivation={"method": "compacted", "omissions": lost},
    )
    for branch in check(parse(b"\xef\xbb\xbf" + parse(members).raw.replace(b"\n", b"\r\n"))):
        assert branch.data["source"]["extensions"] == extensions
        assert branch.data["continuation"]["extensions"] == extensions
        assert branch.data["derivation"]["omissions"] == lost


def test_with_no_owner_no_branch_may_act():
    assert not any(map(runnable, fork(parse(minimal(operations=[PAY])), 2, None)))


@pytest.mark.parametrize(("count", "owner"), [(0, None), (101, 1), (2, 3), (2, 0), (True, 1)])
def test_a_wrong_count_or_owner_is_a_usage_error(count, owner):
    with pytest.raises(UsageError):
        fork(parse(minimal()), count, owner)
