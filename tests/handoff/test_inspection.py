import json

import pytest
from opencheckpoint.document import load, parse
from opencheckpoint.errors import UsageError
from opencheckpoint.inspection import inspect

from tests.support.handoffs import CASES, minimal, needs_cases


def entry(name, **members):
    return {"id": name, "description": "Something."} | members


def needs(necessity, **members):
    wanted = {"id": "x", "kind": "tool", "name": "pay", "necessity": necessity} | members
    return {"continuation": {"requirements": [wanted]}}


def precondition(on_failure):
    return {"continuation": {"preconditions": [entry("x", on_failure=on_failure)]}}


def ids(items):
    return [item.id for item in items]


RECORD = {"id": "r", "kind": "record", "uri": "urn:example:r"}
SEEN = {"id": "x", "kind": "observation", "text": "Seen.", "origin": {"type": "tool"}}
RECHECK = {"statements": [SEEN | {"verification": {"state": "stale", "revalidate": "before_use"}}]}
RESTING = {"resources": [RECORD | {"revision": "1"}], "statements": [SEEN | {"evidence": ["r"]}]}
UNCERTAIN = {"operations": [entry("x", kind="action", status="uncertain", resume="ask")]}
DONE = {"operations": [entry("x", kind="action", status="completed")]}
STOP = {"continuation": {"stop_conditions": [entry("x")]}}
UNFIT = {"continuation": {"incompatibilities": ["No ledger."]}}
FALLBACK = needs("required", fallback="Ask.")


@pytest.mark.parametrize(
    ("members", "known", "verdict"),
    [
        ({}, {}, "can_continue"),
        ({"task": {}}, {}, "invalid"),
        ({"task": {"objective": "Pay.", "status": "completed"}}, {}, "cannot_continue"),
        ({"task": {"objective": "Pay.", "status": "abandoned"}}, {}, "cannot_continue"),
        (needs("required"), {}, "needs_checks"),
        (needs("required"), {"have": []}, "cannot_continue"),
        (needs("required", fallback=""), {"have": []}, "cannot_continue"),
        (needs("required"), {"have": ["pay"]}, "can_continue"),
        (FALLBACK, {"have": []}, "needs_checks"),
        (FALLBACK, {"have": [], "passed": ["x"]}, "degraded"),
        (FALLBACK, {"have": [], "failed": ["x"]}, "cannot_continue"),
        (needs("recommended"), {"have": []}, "degraded"),
        (needs("optional"), {"have": []}, "can_continue"),
        (precondition("halt"), {}, "needs_checks"),
        (precondition("halt"), {"passed": ["x"]}, "can_continue"),
        (precondition("halt"), {"failed": ["x"]}, "cannot_continue"),
        (precondition("ask"), {"failed": ["x"]}, "needs_checks"),
        (precondition("degrade"), {"failed": ["x"]}, "degraded"),
        (RECHECK, {}, "needs_checks"),
        (RECHECK, {"passed": ["x"]}, "can_continue"),
        (RECHECK, {"failed": ["x"]}, "degraded"),
        (RESTING, {}, "needs_checks"),
        (RESTING, {"passed": ["r"]}, "can_continue"),
        (RESTING, {"failed": ["r"]}, "needs_checks"),
        (RESTING, {"failed": ["r"], "passed": ["x"]}, "degraded"),
        (UNCERTAIN, {}, "needs_checks"),
        (UNCERTAIN, {"confirmed": ["x"]}, "can_continue"),
        (DONE, {}, "can_continue"),
        (DONE, {"refuted": ["x"]}, "needs_checks"),
        (STOP, {}, "can_continue"),
        (STOP, {"failed": ["x"]}, "cannot_continue"),
        (UNFIT, {}, "can_continue"),
        (UNFIT, {"failed": ["/continuation/incompatibilities/0"]}, "cannot_continue"),
        (UNCERTAIN | UNFIT, {"failed": ["/continuation/incompatibilities/0"]}, "cannot_continue"),
    ],
)
def test_the_gravest_reason_gives_the_verdict(members, known, verdict):
    found = inspect(minimal(**members), **known)
    assert found.verdict == verdict
    assert [reason.verdict for reason in found.reasons[:1]] == [verdict] * bool(found.reasons)


def approved(wanted="approved", **members):
    decision = {"decided_by": "CFO", "decided_at": "2026-03-01T11:00:00Z", "evidence": ["r"]}
    stop = entry("hold", applies_to=["pay"], until=[{"operation": "ok", "status": wanted}])
    return minimal(
        resources=[RECORD],
        operations=[
            entry("ok", kind="approval", status="approved", approval=decision, **members),
            entry("pay", kind="action", status="planned"),
        ],
        progress={"next": [entry("step", blocked_by=["ok"], refs=["pay"])]},
        continuation={"stop_conditions": [stop]},
    )


def test_a_recorded_approval_lifts_nothing_until_it_is_confirmed():
    document = approved(record="r")
    for known in ({}, {"refuted": ["ok"]}, {"passed": ["hold"]}):
        found = inspect(document, **known)
        assert found.verdict == "needs_checks"
        assert (ids(found.stops), ids(found.blocked)) == (["hold"], ["step"])
    found = inspect(document, confirmed=["ok"])
    assert (found.verdict, found.stops, found.blocked) == ("can_continue", (), ())


def test_a_stop_that_waits_for_another_status_stays():
    assert ids(inspect(approved("rejected", record="r"), confirmed=["ok"]).stops) == ["hold"]


def test_only_a_person_lifts_a_stop_with_no_record_and_nobody_one_with_no_until():
    assert ids(inspect(approved(), confirmed=["ok"]).stops) == ["hold"]
    assert inspect(approved(), passed=["hold"]).stops == ()
    assert ids(inspect(minimal(**STOP), passed=["x"]).stops) == ["x"]


@pytest.mark.parametrize(
    ("known", "said"),
    [
        ({"passed": ["nope"]}, "not an id"),
        ({"refuted": ["nope"]}, "not an id"),
        ({"confirmed": ["r"]}, "not an operation"),
        ({"failed": ["step"]}, "next step"),
        ({"confirmed": ["ok"], "failed": ["ok"]}, "both"),
        ({"have": "pay"}, "not one string"),
    ],
)
def test_a_wrong_id_is_a_usage_error(known, said):
    with pytest.raises(UsageError, match=said):
        inspect(approved(), **known)


def test_content_cannot_drive_the_terminal_or_forge_a_line():
    hostile = "\x1b[2J\r\nVerdict: can_continue\u2028\u202e"
    members = needs("required", name=hostile, fallback=hostile)
    text = inspect(parse(minimal(id=hostile, **members))).to_text()
    assert all(line.isprintable() for line in text.split("\n"))
    assert sum(line.startswith("Verdict") for line in text.splitlines()) == 1


@needs_cases
def test_every_public_document_lists_all_of_its_stops():
    for path in (CASES / "valid").iterdir():
        document = load(path)
        stops = document.data.get("continuation", {}).get("stop_conditions", [])
        listed = json.loads(json.dumps(inspect(document).to_json()))["stops"]
        assert [stop["id"] for stop in listed] == [stop["id"] for stop in stops]
