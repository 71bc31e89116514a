"""The check and the wait, over HTTP against a real server."""

import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.support.environment import ON_POSTGRES
from tests.support.fixtures import running
from tests.support.world import LARGE


@pytest.fixture(scope="module")
def project(live):
    return live.bootstrap()


def post(project, body):
    return project.server.http.post("/v1/check", content=body, headers=project.as_agent)


def transfer(payload):
    return b'{"action":"transfer_funds","payload":%s}' % payload


def nested(depth):
    return b'{"amount":1,"a":' * depth + b"1" + b"}" * depth


RECORDED = {
    "nul": (rb'{"amount":80000,"a\u0000":"\u0000"}', "escalate"),
    "markup": (b'{"amount":1,"note":"<script>alert(1)</script>\'; DROP TABLE x;--"}', "allow"),
    "past 64 bits": (b'{"amount":%d}' % 10**30, "escalate"),
    "past 400 digits": (b'{"amount":-%d}' % 10**1000, "escalate"),
    "huge exponent": (b'{"amount":-1e999999999}', "escalate"),
    "a hair over": (b'{"amount":25000.00000000000000000001}', "escalate"),
    "text for a number": (b'{"amount":"80,000"}', "escalate"),
    "repeated key": (b'{"amount":1,"amount":80000}', "escalate"),
    "null": (b"null", "escalate"),
    "deepest allowed": (nested(64), "allow"),
    "copy syntax": (rb'{"amount":1,"a":"\\.\n\t\\N%s"}', "allow"),
}
REFUSED = {
    "nan": (transfer(b'{"amount":NaN}'), 400, "NaN"),
    "lone surrogate": (transfer(rb'{"a":"\ud800"}'), 400, "surrogate"),
    "not utf-8": (transfer(b'{"a":"\xff"}'), 400, "UTF-8"),
    "endless integer": (transfer(b'{"amount":' + b"9" * 100_000 + b"}"), 400, "range"),
    "endless exponent": (transfer(b'{"amount":1e' + b"9" * 40 + b"}"), 400, "range"),
    "too deep": (transfer(nested(65)), 400, "64"),
    "far too deep": (transfer(b'{"a":' + b"[" * 200_000 + b"]" * 200_000 + b"}"), 400, "64"),
    "too large": (transfer(b'{"a":"' + b"x" * 2**21 + b'"}'), 413, "1 MiB"),
    "list payload": (transfer(b"[1]"), 400, "payload"),
    "empty": (b"", 400, "JSON"),
    "no action": (b"{}", 400, "action"),
    "nul action": (rb'{"action":"a\u0000"}', 400, "control"),
    "nul agent": (rb'{"action":"a","agent_id":"\u0000"}', 400, "control"),
    "long action": (b'{"action":"%s"}' % (b"a" * 257), 400, "256"),
    "long agent": (b'{"action":"a","agent_id":"%s"}' % (b"a" * 257), 400, "256"),
    "bad requester": (b'{"action":"a","on_behalf_of":"nobody"}', 400, "email"),
}


@pytest.mark.parametrize("case", RECORDED)
def test_an_odd_payload_gets_a_recorded_verdict(project, case):
    payload, verdict = RECORDED[case]
    answer = post(project, transfer(payload)).json()
    assert answer["verdict"] == verdict
    listed = project.server.http.get("/v1/audit/entries?limit=1", headers=project.as_agent)
    assert listed.json()["results"][0]["log_id"] == answer["log_id"]
    assert project.api("GET", "audit/verify").json()["ok"]


def test_odd_payloads_survive_being_written_together(project):
    with ThreadPoolExecutor(32) as pool:
        answers = list(pool.map(lambda c: post(project, transfer(c[0])), [*RECORDED.values()] * 6))
    assert {answer.status_code for answer in answers} == {200}
    assert project.api("GET", "audit/verify").json()["ok"]


@pytest.mark.parametrize("case", REFUSED)
def test_a_bad_request_is_told_why(project, case):
    body, status, cause = REFUSED[case]
    answer = post(project, body)
    assert answer.status_code == status
    assert cause in answer.json()["error"]["message"]


def test_only_an_agent_key_may_check(project):
    for secret in ("", "cp_live_" + "0" * 48, project.token("admin")):
        answer = project.check("a", headers={"Authorization": f"Bearer {secret}".strip()})
        assert (answer.status_code, set(answer.json())) == (401, {"error"})


def test_near_misses_are_errors_not_redirects(project):
    http = project.server.http
    assert http.get("/v1/check").status_code == 405
    assert http.post("/v1/check/", json={"action": "a"}).json()["error"]["code"] == "not_found"


def test_fifty_first_checks_leave_one_chain(live):
    project = live.bootstrap()
    before = project.api("GET", "audit/verify").json()["entries"]
    with ThreadPoolExecutor(50) as pool:
        ids = set(pool.map(lambda n: project.check("a", {"n": n}).json()["log_id"], range(50)))
    state = project.api("GET", "audit/verify").json()
    assert (len(ids), state["ok"], state["entries"]) == (50, True, before + 50)


def test_one_of_twenty_racers_spends_an_approval(project):
    payload = LARGE | {"race": 1}
    project.vote(project.check("transfer_funds", payload).json()["escalation"]["id"])
    with ThreadPoolExecutor(20) as pool:
        answers = list(
            pool.map(lambda _: project.check("transfer_funds", payload).json(), range(20))
        )
    assert sorted(a["verdict"] for a in answers) == ["allow"] + ["escalate"] * 19
    assert len({a["escalation"]["id"] for a in answers if a["verdict"] == "escalate"}) == 1


def test_parallel_waiters_get_their_own_answers(project):
    ids = [
        project.check("transfer_funds", LARGE | {"n": n}).json()["escalation"]["id"]
        for n in range(12)
    ]
    with ThreadPoolExecutor(12) as pool:
        waits = [pool.submit(project.wait, id_, 50) for id_ in ids]
        for n, id_ in reversed(list(enumerate(ids))):
            project.vote(id_, "deny" if n % 2 else "approve", reason=f"because {n}")
        told = [wait.result().json() for wait in waits]
    assert [(t["id"], t["status"], t["reason"]) for t in told] == [
        (id_, "denied" if n % 2 else "approved", f"because {n}") for n, id_ in enumerate(ids)
    ]


def test_a_caller_who_stops_waiting_leaves_it_pending(project):
    id_ = project.check("transfer_funds", LARGE | {"left": 1}).json()["escalation"]["id"]
    with pytest.raises(httpx.ReadTimeout):
        project.wait(id_, 30, timeout=0.3)
    assert project.wait(id_, 0.1).json()["status"] == "pending"
    assert project.vote(id_).status_code == 200


def test_only_the_key_that_asked_may_wait(project, live):
    id_ = project.check("transfer_funds", LARGE | {"mine": 1}).json()["escalation"]["id"]
    assert live.bootstrap().wait(id_).status_code == 404
    assert project.wait("%00").status_code == 404
    assert [project.wait(id_, bad).status_code for bad in ("nan", "-1", "soon")] == [400] * 3


def test_a_failed_write_answers_5xx_and_leaves_the_head(tmp_path):
    with running(tmp_path) as server:
        project = server.bootstrap()
        before = server.sql("SELECT size, head FROM ledger_chain")
        if ON_POSTGRES:
            server.sql("ALTER TABLE ledger_entry ADD CONSTRAINT broken CHECK (false) NOT VALID")
        else:
            server.sql(
                "CREATE TRIGGER broken BEFORE INSERT ON ledger_entry "
                "BEGIN SELECT RAISE(ABORT, 'no space'); END"
            )
        answer = project.check("transfer_funds", LARGE)
        assert (answer.status_code, set(json.loads(answer.text))) == (503, {"error"})
        assert server.sql("SELECT size, head FROM ledger_chain") == before
        assert server.sql("SELECT id FROM escalations_escalation") == []
        server.sql(
            "ALTER TABLE ledger_entry DROP CONSTRAINT broken"
            if ON_POSTGRES
            else "DROP TRIGGER broken"
        )
        assert project.check("transfer_funds", LARGE).json()["verdict"] == "escalate"
