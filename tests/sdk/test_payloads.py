import dataclasses
import enum
import json
import uuid
from datetime import date, datetime, timezone
from decimal import Decimal

import checkpoint as cp
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st


class Currency(enum.Enum):
    USD = "usd"


@dataclasses.dataclass
class Payment:
    amount: Decimal
    currency: Currency


def nested(levels):
    payload = {}
    for _ in range(levels - 1):
        payload = {"a": payload}
    return payload


def test_rich_values_become_the_same_json_in_both_modes(stand_in):
    payload = {
        "payment": Payment(Decimal("25000.000000000000000001"), Currency.USD),
        "day": date(2030, 1, 2),
        "at": datetime(2030, 1, 2, tzinfo=timezone.utc),
        "id": uuid.UUID(int=1),
        "tags": {"b", "a"},
        "wei": 10**30,
        7: (float("nan"), float("-inf"), Decimal("sNaN"), 0.1),
    }
    expected = {
        "payment": {"amount": Decimal("25000.000000000000000001"), "currency": "usd"},
        "day": "2030-01-02",
        "at": "2030-01-02T00:00:00+00:00",
        "id": "00000000-0000-0000-0000-000000000001",
        "tags": ["a", "b"],
        "wei": 10**30,
        "7": ["NaN", "-Infinity", "NaN", 0.1],
    }
    local = cp.Client(local=True)
    assert local.check("a", payload).payload == cp.check("a", payload).payload == expected
    assert local.audit_log.entries()[0]["payload"] == expected
    assert b'"amount":25000.000000000000000001,' in stand_in.requests[0].body


def test_a_pydantic_model_keeps_numbers_and_hides_secrets():
    pydantic = pytest.importorskip("pydantic")

    class Order(pydantic.BaseModel):
        amount: Decimal
        hook: pydantic.HttpUrl
        token: pydantic.SecretStr

    payload = cp.check("a", Order(amount="1.10", hook="https://example.com/", token="x")).payload
    assert payload == {"amount": Decimal("1.1"), "hook": "https://example.com/", "token": "*" * 10}


@pytest.mark.parametrize(
    "amount", [float("nan"), float("-inf"), Decimal("NaN"), Decimal("25000.0000000000000001")]
)
def test_odd_amounts_do_not_slip_under_a_limit(starter, amount):
    assert cp.check("transfer_funds", {"amount": amount}, raise_on_stop=False).escalated


def test_the_caller_and_the_record_do_not_share_objects():
    payload = {"items": [{"price": Currency.USD}]}
    verdict = cp.check("buy", payload)
    assert payload == {"items": [{"price": Currency.USD}]}
    payload["items"][0]["price"] = 0
    assert verdict.payload == cp.audit_log.entries()[0]["payload"] == {"items": [{"price": "usd"}]}


def refused():
    loop = []
    loop.append(loop)
    bomb = ["x" * 100]
    for _ in range(40):
        bomb = [bomb, bomb]
    return [
        ("a", {"rows": [1, object()]}, r"payload\['rows'\]\[1\] is of type object"),
        ("a", {"file": b"x"}, "of type bytes"),
        ("a", [1], "named fields"),
        ("a", {1: "x", "1": "y"}, "two keys"),
        ("a", {"x": "\ud800"}, "surrogate"),
        ("a", {"x": "é" * 600_000}, "1 MiB"),
        ("a", {"x": bomb}, "1 MiB"),
        ("a", {"x": loop}, "contains itself"),
        ("a", nested(65), "64 levels"),
        ("", None, "1 to 256"),
        (" ", None, "blank"),
        ("a" * 257, None, "1 to 256"),
        ("a\x00", None, "control character"),
        (None, None, "must be text"),
    ]


@pytest.mark.parametrize("case", range(len(refused())))
def test_both_modes_refuse_the_same_input_and_say_why(stand_in, case):
    action, payload, words = refused()[case]
    for client in (cp.default_client, cp.Client(local=True)):
        with pytest.raises(cp.PayloadError, match=words):
            client.check(action, payload, raise_on_stop=False)
    assert stand_in.requests == []


def test_on_behalf_of_is_an_email_address_in_local_mode_too():
    with pytest.raises(cp.PayloadError, match="email address"):
        cp.check("a", on_behalf_of="ops")


def test_input_at_the_limits_is_accepted():
    assert cp.check("a" * 256, nested(64))
    assert cp.check("a", {"x": "y" * (2**20 - len('{"action":"a","payload":{"x":""}}'))})


leaves = st.none() | st.booleans() | st.integers() | st.text()
values = st.recursive(
    leaves | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=10,
)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.dictionaries(st.text(), values, max_size=4))
def test_any_json_payload_is_logged_as_given(payload):
    client = cp.Client(local=True)
    client.check("a", payload)
    assert json.dumps(client.audit_log.entries()[0]["payload"]) == json.dumps(payload)
    assert client.audit_log.verify()


def test_a_duration_and_a_url_are_values_that_rules_can_read():
    import datetime

    pydantic = pytest.importorskip("pydantic")
    payload = {"for": datetime.timedelta(minutes=2), "to": pydantic.HttpUrl("https://a.example/x")}
    assert cp.check("fetch", payload).payload == {"for": 120, "to": "https://a.example/x"}
