import base64
from datetime import timedelta
from decimal import Decimal

import pytest
from django.utils import timezone
from django_scopes import scopes_disabled

from escalations.models import Escalation
from ledger import exact_json
from projects.access import OPERATOR
from projects.services import keys
from tests.support.statements import statements
from tests.support.world import LARGE

LIST = "/v1/projects/acme/escalations"
JSON = "application/json"


def vote(client, escalation_id, **body):
    return client.post(f"{LIST}/{escalation_id}/votes", body, JSON)


def ids(client, **query):
    return [row["id"] for row in client.get(LIST, query).json()["results"]]


def test_an_approval_by_api_lets_the_agent_go_on(acme):
    asked = acme.escalate(context="Invoice 7")
    answer = vote(acme.api(acme.cfo), asked, decision="approve", reason="Agreed")
    assert answer.status_code == 200
    assert answer.json() == acme.api(acme.viewer).get(f"{LIST}/{asked}").json()
    shown = answer.json()
    assert (shown["status"], shown["payload"], shown["context"]) == ("approved", LARGE, "Invoice 7")
    assert [(v["by"], v["reason"], v["route"]) for v in shown["votes"]] == [
        (acme.cfo.email, "Agreed", "api")
    ]
    assert acme.check("transfer_funds", LARGE)["verdict"] == "allow"


def test_only_the_named_approver_votes_and_only_once(acme, rival):
    asked = acme.escalate()
    for who, status in [(acme.admin, 403), (acme.viewer, 403), (None, 401), (rival.cfo, 404)]:
        assert vote(acme.api(who), asked, decision="approve").status_code == status
    assert vote(acme.api(acme.cfo), asked, decision="deny").json()["status"] == "denied"
    late = vote(acme.api(acme.cfo), asked, decision="approve")
    assert (late.status_code, late.json()["error"]["code"]) == (409, "already_decided")


def test_another_projects_escalation_is_not_found(acme, rival):
    theirs, client = rival.escalate(), acme.api(acme.cfo)
    assert ids(client) == []
    assert client.get(f"{LIST}/{theirs}").status_code == 404
    assert vote(client, theirs, decision="approve").status_code == 404


def test_filters_narrow_the_list_and_expiry_goes_by_the_clock(acme):
    acme.publish(
        {"action": "transfer_funds", "verdict": "escalate", "to": "CFO"},
        {"action": "deploy", "verdict": "escalate", "to": "sre"},
    )
    old, new = acme.escalate(agent_id="a"), acme.escalate(agent_id="b")
    deploy = acme.check("deploy")["escalation"]["id"]
    with scopes_disabled():
        Escalation.objects.filter(pk=old).update(expires_at=timezone.now() - timedelta(seconds=1))
    client = acme.api(acme.cfo)
    assert ids(client) == ids(client, mine="false") == [deploy, new, old]
    assert ids(client, status="expired") == ids(client, agent="a") == [old]
    assert ids(client, to="cfo") == ids(client, mine="true") == [new, old]
    assert ids(client, action="deploy") == ids(acme.api(acme.admin), mine="1") == [deploy]
    assert ids(client, status="pending", mine="true") == [new]


def test_numbers_in_payloads_stay_exact(acme):
    payload = {"amount": 10**40 + 1, "rate": Decimal("0.10000000000000000001")}
    answer = acme.api(acme.cfo).get(f"{LIST}/{acme.escalate(payload)}")
    assert exact_json.loads(answer.content)["payload"] == payload


def test_pages_cover_everything_in_a_fixed_number_of_queries(acme):
    asked = [acme.escalate({"amount": 80000 + n}) for n in range(6)]
    for escalation_id in asked:
        acme.vote(escalation_id, reason="Fine")
    client, counts = acme.api(acme.cfo), []
    for limit in (1, 5):
        with statements() as queries:
            page = client.get(LIST, {"limit": limit}).json()
        counts.append(len(queries))
    assert counts[0] == counts[1]
    last = client.get(page["next"]).json()
    assert [row["id"] for row in page["results"] + last["results"]] == asked[::-1]
    assert last["next"] is None


def test_only_the_key_that_asked_can_cancel(acme):
    asked = acme.escalate()
    url, agent = f"/v1/escalations/{asked}/cancel", acme.api()
    other = {"Authorization": f"Bearer {keys.create_key(acme.project, 'Other', OPERATOR)[1]}"}
    assert agent.post(url, {}, JSON, headers=other).status_code == 404
    assert acme.api(acme.admin).post(url, {}, JSON).status_code == 401
    assert agent.post(url, {"reason": "Not needed"}, JSON).json()["status"] == "cancelled"
    assert acme.entries(kind="escalation.cancelled")[0].contents == {"reason": "Not needed"}
    assert agent.post(url, "", JSON).status_code == 409


def test_bad_filters_are_refused(acme):
    client = acme.api(acme.cfo)
    cursor = base64.b64encode(b"p=%00").decode()
    for query in ["status=x", "to=%00", "action=%00", "agent=%00", "mine=2", f"cursor={cursor}"]:
        assert client.get(f"{LIST}?{query}").status_code == 400, query
    huge = base64.b64encode(b"p=" + b"9" * 40).decode()
    assert client.get(LIST, {"limit": "9" * 5000, "cursor": huge}).status_code == 200
    assert client.get(f"{LIST}/a%00").status_code == 404


@pytest.mark.parametrize(
    "body",
    ["null", "[]", "{", '{"decision": true}', '{"decision": "deny", "reason": "\\u0000"}'],
)
def test_a_bad_vote_decides_nothing(acme, body):
    asked, client = acme.escalate(), acme.api(acme.cfo)
    assert client.post(f"{LIST}/{asked}/votes", body, JSON).status_code == 400
    assert ids(client, status="pending") == [asked]


@pytest.mark.parametrize("limit", [2, 100])
def test_a_page_ends_at_four_mebibytes_and_the_next_goes_on_from_there(acme, limit):
    made = [acme.escalate({"amount": 80000 + n, "memo": "é" * 500_000}) for n in range(6)]
    client, url, pages = acme.api(acme.viewer), f"/v1/projects/acme/escalations?limit={limit}", []
    while url:
        page = client.get(url).json()
        pages.append([each["id"] for each in page["results"]])
        url = page["next"]
    assert [len(page) for page in pages] == ([4, 2] if limit == 100 else [2, 2, 2])
    assert sum(pages, []) == made[::-1]


def test_an_escalation_larger_than_a_page_gets_a_page_of_its_own(acme, monkeypatch):
    monkeypatch.setattr("escalations.api.PAGE_BYTES", 1)
    older, newer = acme.escalate(), acme.escalate({"amount": 90000})
    client = acme.api(acme.viewer)
    first = client.get("/v1/projects/acme/escalations").json()
    second = client.get(first["next"]).json()
    assert [each["id"] for each in first["results"]] == [newer]
    assert ([each["id"] for each in second["results"]], second["next"]) == ([older], None)
