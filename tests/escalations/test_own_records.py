from django.test import Client

from audit.retention import erasure
from escalations import selectors
from projects.access import OPERATOR, logged
from projects.services import keys
from tests.support.world import LARGE


def compare(client, asked, payload=LARGE, **fields):
    body = {"action": "transfer_funds", "payload": payload, **fields}
    return client.post(f"/v1/escalations/{asked}/compare", body, "application/json")


def test_comparing_changes_nothing_and_outlives_the_approval(acme):
    asked = acme.escalate(binding="b")
    acme.vote(asked)
    before = len(acme.entries())
    assert compare(acme.api(), asked).json()["matches"] is False
    assert compare(acme.api(), asked, LARGE | {"amount": 80000.0}, binding="b").json()["matches"]
    assert len(acme.entries()) == before
    spent = acme.check("transfer_funds", LARGE, binding="b")
    after = compare(acme.api(), asked, binding="b").json()
    assert (after["status"], after["matches"], after["bound"]) == ("used", True, True)
    assert after["allowed_log_id"] == spent["log_id"]
    with logged(acme.project) as log:
        erasure.erase(log, acme.entries(subject=asked), OPERATOR, "request")
        assert selectors.get(asked).request_digest is None
    assert compare(acme.api(), asked, binding="b").json()["matches"] is None


def test_a_key_sees_only_its_own(acme):
    asked = acme.escalate()
    acme.escalate(agent_id="other")
    assert [each["id"] for each in acme.api().get("/v1/escalations").json()["results"]] == [asked]
    secret = keys.create_key(acme.project, "Other", OPERATOR)[1]
    other = Client(headers={"Authorization": f"Bearer {secret}"})
    assert other.get("/v1/escalations").json()["results"] == []
    assert other.get(f"/v1/escalations/{asked}/record").status_code == 404
    assert compare(other, asked).status_code == 404
