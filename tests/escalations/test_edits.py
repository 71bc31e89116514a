import pytest

from projects.errors import Conflict, Forbidden, Invalid
from tests.support.world import LARGE

TO_CFO = {"action": "transfer_funds", "when": "amount > 25000", "verdict": "escalate", "to": "cfo"}


def amount(value):
    return [{"path": ["amount"], "value": value}]


def again(world, payload=LARGE, **options):
    return world.check("transfer_funds", payload, **options)


def test_only_a_client_that_accepts_edits_spends_a_changed_approval(acme):
    asked = acme.escalate()
    body = {"decision": "approve", "edits": amount(20000.5)}
    url = f"/v1/projects/acme/escalations/{asked}/votes"
    assert acme.api(acme.cfo).post(url, body, "application/json").json()["edits"] == body["edits"]
    told = again(acme)
    assert told["verdict"] == "stop" and "amount = 20000.5" in told["reason"]
    spent = again(acme, accepts_edits=True)
    assert (spent["verdict"], spent["edits"]) == ("allow", amount(20000.5))
    assert acme.entries(verdict="allow")[0].contents["payload"] == LARGE | {"amount": 20000.5}
    assert not any(b"20000.5" in bytes(entry.body) for entry in acme.entries())
    assert acme.escalate(accepts_edits=True) != asked


def test_a_pending_edit_that_the_policy_would_allow_allows_nothing_yet(acme):
    deputy = acme.add_member("deputy", "approver")
    acme.name_approvers("cfo", acme.cfo, deputy)
    acme.publish(TO_CFO | {"quorum": 2})
    asked = acme.escalate()
    acme.vote(asked, by=deputy)
    assert acme.vote(asked, edits=amount(100)).status == "pending"
    assert acme.escalate(accepts_edits=True) == asked
    with pytest.raises(Conflict, match="changed since"):
        acme.vote(asked, by=deputy)
    with pytest.raises(Invalid, match="original"):
        acme.vote(asked, by=deputy, revision=1, edits=amount(80000))
    assert acme.vote(asked, by=deputy, revision=1).status == "approved"


def test_edited_values_face_the_policy_when_made_and_when_used(acme):
    cap = {"action": "transfer_funds", "when": "amount > 100000", "verdict": "stop"}
    acme.publish(cap, TO_CFO)
    asked = acme.escalate()
    with pytest.raises(Conflict, match="stops these values"):
        acme.vote(asked, edits=amount(200000))
    acme.vote(asked, edits=amount(95000))
    acme.publish(cap | {"when": "amount > 90000"}, TO_CFO)
    assert again(acme, accepts_edits=True)["verdict"] == "stop"


def test_an_edit_that_needs_other_approvers_goes_to_them(acme):
    acme.name_approvers("board", acme.admin)
    acme.publish(TO_CFO | {"when": "amount > 100000", "to": "board"}, TO_CFO)
    asked = acme.escalate()
    assert acme.vote(asked, edits=amount(200000)).status == "pending"
    with pytest.raises(Forbidden):
        acme.vote(asked, revision=1)
    assert acme.escalate(accepts_edits=True) == asked
    acme.vote(asked, by=acme.admin, revision=1)
    assert again(acme, accepts_edits=True)["edits"] == amount(200000)


def test_a_running_limit_counts_the_edited_amount(acme):
    acme.publish(TO_CFO | {"when": 'total(amount, "1h") > 25000'})
    acme.vote(acme.escalate(), edits=amount(20000))
    again(acme, accepts_edits=True)
    assert [again(acme, {"amount": n})["verdict"] for n in (5000, 1)] == ["allow", "escalate"]


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (["password"], "x"),
        (["new"], 1),
        (["amount"], "20000"),
        (["amount"], True),
        (["amount"], float("nan")),
        (["recipient"], "\ud800"),
        (["tags"], []),
        (["tags", False], "b"),
        ([["amount"]], 1),
        ([], {}),
    ],
)
def test_only_unmasked_leaves_can_change_and_they_keep_their_type(acme, path, value):
    asked = acme.escalate(LARGE | {"password": "hunter2-hunter2", "tags": ["a"]})
    with pytest.raises(Invalid):
        acme.vote(asked, edits=[{"path": path, "value": value}])
