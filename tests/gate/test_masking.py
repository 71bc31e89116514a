import copy

import pytest
from django.db import connection

from gate import masks
from gate.masking import Masks
from projects import review
from projects.access import OPERATOR, Actor, logged
from projects.errors import Invalid
from projects.models import Project
from tests.support.world import LARGE

SECRET = "hunter2-hunter2"


def everything_stored():
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f'SELECT * FROM "{table}"')
            yield from map(repr, cursor.fetchall())


@pytest.mark.parametrize(
    ("path", "payload", "shown"),
    [
        ("api_key", {"a": [{"API-Key": "x", "b": 1}]}, {"a": [{"API-Key": "••••", "b": 1}]}),
        ("card.number", {"card": {"number": 42424242}}, {"card": {"number": "••••4242"}}),
        ("card.number", {"order": {"number": 7}, "number": 1}, None),
        ("cards[0].pin", {"cards": [{"pin": "1234"}] * 2}, {"cards": [{"pin": "••••"}] * 2}),
        ('headers["x.y"]', {"headers": {"X.Y": ["a"]}}, {"headers": {"X.Y": "••••"}}),
        ("env.*.value", {"env": {"a": {"value": 1}}}, {"env": {"a": {"value": "••••"}}}),
        ("env.*", {"env": {"a": "long enough"}}, {"env": "••••"}),
    ],
)
def test_a_path_masks_its_fields_in_a_copy(path, payload, shown):
    original, masking = copy.deepcopy(payload), Masks([{"path": path, "keep_last": True}])
    for _ in range(2):
        assert masking.apply(payload, None)["payload"] == (shown or original)
    assert payload == original


def test_a_masked_value_is_decided_on_and_bound_but_never_stored(acme):
    rule = {"action": "transfer_funds", "when": "len(password) > 10", "verdict": "escalate"}
    acme.publish(rule | {"to": "cfo"})
    payload = LARGE | {"password": SECRET}
    asked = acme.escalate(payload, context=f"I signed in with {SECRET}.", idempotency_key="k")
    card = acme.browser(acme.cfo).get(f"/p/acme/inbox/{asked}/").text
    assert "Masked" in card and "I signed in with ••••." in card
    acme.vote(asked)
    assert acme.escalate(LARGE | {"password": SECRET + "x"}) != asked
    assert acme.check("transfer_funds", payload)["verdict"] == "allow"
    assert acme.entries(kind="check")[0].contents["masked"] == [["password"]]
    stored = "".join(everything_stored())
    assert "acct-42" in stored and SECRET not in stored


def test_a_change_of_masks_applies_to_the_next_check_and_is_logged(acme):
    acme.check("pay", {"iban": "DE0012345678"})
    admin = acme.browser(acme.admin)
    admin.post("/p/acme/settings/masking/", {"path": "iban", "keep_last": "on"})
    admin.post("/p/acme/settings/masking/remove/", {"path": "token"})
    acme.check("pay", {"iban": "DE0012345678", "token": "USDC"})
    assert acme.entries(kind="check")[1].contents["payload"] == {
        "iban": "••••5678",
        "token": "USDC",
    }
    assert len(acme.entries(kind="masks.changed")) == 2
    refused = acme.browser(acme.cfo).post("/p/acme/settings/masking/", {"path": "amount"})
    assert refused.status_code == 403


def test_the_api_replaces_the_list(acme):
    api, url = acme.api(acme.admin), "/v1/projects/acme/masks"
    put = api.put(url, {"masks": [{"path": "pin"}]}, "application/json")
    assert put.json() == api.get(url).json() == {"masks": [{"path": "pin", "keep_last": False}]}


@pytest.mark.parametrize("path", ["", "*", "a..b", "a[", "[0]", "-"])
def test_a_path_that_names_no_field_is_refused(acme, path):
    with pytest.raises(Invalid):
        masks.set_masks(acme.project, [{"path": path}], OPERATOR)


def test_a_payload_cannot_blow_up_the_list_of_masked_places(acme):
    with pytest.raises(Invalid, match="256 KiB"):
        acme.check("x", {"k" * 100_000: [{"token": 1}] * 1000})


def test_hiding_a_field_from_approvers_waits_for_a_second_admin(acme):
    second = acme.add_member("second", "admin")
    Project.objects.update(second_admin=True)
    acme.browser(acme.admin).post("/p/acme/settings/masking/", {"path": "recipient"})
    acme.check("pay", LARGE)
    with logged(acme.project):
        proposal = review.pending().get()
    review.approve(acme.project, proposal.pk, Actor.person(second, "web"))
    acme.check("pay", LARGE)
    stored = [entry.contents["payload"]["recipient"] for entry in acme.entries(kind="check")]
    assert stored == ["acct-42", "••••"]
