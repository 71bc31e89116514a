import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from opencheckpoint.document import parse
from opencheckpoint.errors import InvalidDocument, UsageError
from opencheckpoint.forking import fork
from opencheckpoint.mcp_tools import TOOLS
from opencheckpoint.store import Conflict, Store, StoreError

from tests.support.handoffs import minimal

PAY = {"id": "pay", "kind": "action", "description": "Pay.", "status": "planned"}
ASK = {"id": "ask", "kind": "approval", "description": "Ask.", "status": "awaiting"}


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store" / "handoffs.sqlite3")


def handoff(name, parent=None, **members):
    return parse(minimal(id=name, **members) | ({"parent": {"id": parent}} if parent else {}))


def ids(store, **options):
    return [entry.id for entry in store.page(**options)[0]]


def test_ids_are_only_text_and_the_file_is_private(store):
    names = ["../x", "a", "A", "a\0b", "a\0c", "'; --", "1", "01", "é" * 256]
    store.add([handoff(name) for name in names])
    assert [parse(store.read(name)).id for name in names] == names == ids(store)[::-1]
    assert list(store.path.parent.iterdir()) == [store.path]
    assert store.path.stat().st_mode & 0o077 == 0


def test_a_reused_id_stores_none_of_the_batch(store):
    store.add([first := handoff("a")])
    with pytest.raises(Conflict, match="is taken"):
        store.add([handoff("b"), handoff("a", operations=[PAY])])
    assert ids(store) == ["a"]
    assert store.read("a") == first.raw


def test_a_stored_parent_is_used_for_the_transition_checks(store):
    store.add([handoff("a", operations=[PAY | {"status": "completed"}])])
    reopened = handoff("b", "a", operations=[PAY])
    with pytest.raises(InvalidDocument, match="OCP-T001"):
        store.add([reopened])
    answer = TOOLS["validate"].call(store, {"document": reopened.raw.decode()})
    assert [error["code"] for error in answer.facts["errors"]] == ["OCP-T001"]


@pytest.mark.parametrize(
    "stop",
    [
        {},
        {"refs": ["pay"]},
        {"applies_to": ["pay"], "until": [{"operation": "ask", "status": "approved"}]},
    ],
)
def test_of_racing_forks_one_owns_the_actions_whatever_stop_they_inherit(store, stop):
    stops = {"stop_conditions": [{"id": "wait", "description": "Not yet."} | stop]}
    store.add([parent := handoff("a", operations=[PAY, ASK], continuation=stops)])
    with ThreadPoolExecutor(4) as pool:
        tries = [pool.submit(Store(store.path).add, fork(parent, 2, 2)) for _ in range(4)]
    assert sum(isinstance(each.exception(), Conflict) for each in tries) == 3
    assert len(ids(store, parent="a")) == 2
    store.add(fork(parent, 2, None))
    assert len(ids(store, parent="a")) == 4


@pytest.mark.parametrize("status", ["planned", "completed"])
def test_a_fork_cannot_own_what_a_successor_carries_or_has_done(store, status):
    parent = handoff("a", operations=[PAY])
    store.add([parent, handoff("b", "a", operations=[PAY | {"status": status}])])
    with pytest.raises(Conflict, match='belongs to "b"'):
        store.add(fork(parent))


def test_pages_hold_still_and_name_the_newest_descendants(store):
    store.add([handoff("a"), handoff("b", "a"), handoff("c", "b"), handoff("d", "a")])
    first, cursor = store.page(limit=2)
    store.add([handoff("x", "y"), handoff("y", "x")])
    second, end = store.page(cursor, 2)
    latest = {entry.id: entry.latest for entry in first + second}
    assert (latest, end) == ({"d": [], "c": [], "b": ["c"], "a": ["d", "c"]}, None)
    assert ids(store, limit=2) == ["y", "x"]


def test_create_says_when_the_parent_is_missing_or_another(store):
    def notes(**members):
        return TOOLS["create"].call(store, {"document": minimal(**members)}).facts["notes"]

    parent = {"id": "a", "digest": handoff("a").digest}
    assert "not stored" in notes(id="b", parent=parent)[0]
    assert notes(id="a") == notes(id="c", parent=parent) == []
    assert "digest" in notes(id="d", parent=parent | {"digest": handoff("z").digest})[0]


@pytest.mark.parametrize(
    ("tool", "arguments", "why"),
    [
        ("create", {}, "required"),
        ("create", {"document": 4}, "JSON text"),
        ("list", {"cursor": "9" * 30}, "cursor"),
        ("list", {"limit": True}, "whole number"),
        ("list", {"page": 2}, "cursor, limit"),
        ("fetch", {"id": json.loads('"\\ud800"')}, "surrogate"),
        ("fork", {"id": "a", "owner": 2}, "from 1 to 1"),
    ],
)
def test_a_bad_argument_is_named(store, tool, arguments, why):
    with pytest.raises(UsageError, match=why):
        TOOLS[tool].call(store, arguments)


def test_a_file_that_is_no_store_is_left_alone(tmp_path):
    (path := tmp_path / "notes.txt").write_text("Not a database.")
    with pytest.raises(StoreError, match="not a database"):
        Store(path)
    assert path.read_text() == "Not a database."
