import pytest

from gate import halts
from projects.access import OPERATOR, Actor
from projects.errors import Forbidden, Invalid
from projects.services import keys
from tests.support.world import LARGE

JSON = "application/json"


def test_a_halt_stops_the_very_next_check_and_keeps_its_approval_for_later(acme, rival):
    acme.vote(acme.escalate())
    acme.check("read", idempotency_key="earlier")
    halt = halts.halt(acme.project, "Duplicate payments", OPERATOR)
    answers = [acme.check("transfer_funds", LARGE), acme.check("read", idempotency_key="earlier")]
    assert [(a["verdict"], a["rule"]) for a in answers] == [("stop", "Halt")] * 2
    assert "Duplicate payments" in answers[0]["reason"]
    assert [entry.log_id for entry in acme.entries(rule="Halt")] == [a["log_id"] for a in answers]
    assert rival.check("read")["verdict"] == "allow"
    halts.lift(acme.project, halt.pk, OPERATOR)
    assert acme.check("transfer_funds", LARGE)["verdict"] == "allow"
    assert [len(acme.entries(kind=kind)) for kind in ("halt.started", "halt.lifted")] == [1, 1]


def test_a_halt_of_one_key_or_agent_spares_the_others(acme):
    _, other = keys.create_key(acme.project, "Other", OPERATOR)
    _, pinned = keys.create_key(acme.project, "Pinned", OPERATOR, agent="rogue")
    halts.halt(acme.project, "Leaked", OPERATOR, key_id=acme.key.id)
    halts.halt(acme.project, "Looping", OPERATOR, agent="rogue")
    callers = [(acme.secret, "a"), (other, "rogue"), (pinned, None), (other, "a"), (other, None)]
    verdicts = [acme.check("x", secret=key, agent_id=agent)["verdict"] for key, agent in callers]
    assert verdicts == ["stop", "stop", "stop", "allow", "allow"]


def test_a_halt_needs_an_admin_a_reason_and_a_key_of_its_own(acme, rival):
    with pytest.raises(Forbidden):
        halts.halt(acme.project, "x", Actor.person(acme.cfo, "web"))
    with pytest.raises(Invalid):
        halts.halt(acme.project, " ", OPERATOR)
    with pytest.raises(Invalid):
        halts.halt(acme.project, "x", OPERATOR, key_id=rival.key.id)


def test_the_banner_shows_on_every_page_until_the_halt_is_lifted(acme):
    admin, viewer = acme.browser(acme.admin), acme.browser(acme.viewer)
    admin.post("/p/acme/halt/", {"reason": "<b>Stop</b>"})
    for path in ("inbox/", "audit/", "halt/banner/"):
        assert "&lt;b&gt;Stop" in viewer.get(f"/p/acme/{path}").text
    (halt,) = acme.api(acme.viewer).get("/v1/projects/acme/halt").json()["results"]
    assert viewer.post(f"/p/acme/halt/{halt['id']}/lift/").status_code == 403
    admin.post(f"/p/acme/halt/{halt['id']}/lift/")
    assert "Halted:" not in viewer.get("/p/acme/inbox/").text


def test_the_api_halts_and_lifts(acme):
    api, url = acme.api(acme.admin), "/v1/projects/acme/halt"
    assert api.post(url, {"reason": "x", "agent": "a"}, JSON).status_code == 201
    assert acme.check("x", agent_id="a")["verdict"] == "stop"
    assert api.delete(url).status_code == 404
    assert api.delete(f"{url}?agent=a").status_code == 204
    assert acme.check("x", agent_id="a")["verdict"] == "allow"
