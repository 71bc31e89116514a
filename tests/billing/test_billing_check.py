# ruff: noqa: F811
from decimal import Decimal
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from tests.billing.relay import DECLINED, KEY, THROTTLED, relay  # noqa: F401


@pytest.fixture
def check(relay, caplog):
    def run():
        out = StringIO()
        try:
            call_command("billing_check", stdout=out)
        except CommandError as error:
            out.write(f"FAILED {error}")
        for secret in (KEY, "127.0.0.1"):
            assert secret not in out.getvalue() + caplog.text
        return out.getvalue()

    caplog.set_level("DEBUG")
    caplog.handler.addFilter(lambda record: not record.name.startswith("http"))
    return run


def test_good_settings_pass(check, chain, billing_on):
    said = check()
    assert "TEST: 18 decimals" in said and said.endswith("Billing is ready.\n")
    billing_on(treasury="0x" + "7e" * 20)
    said = check()
    assert "never been used" in said and said.endswith("Billing is ready.\n")


def test_billing_off_is_no_fault(check, settings):
    settings.BILLING = None
    assert check().startswith("Billing is off")


def test_each_wrong_setting_is_named(check, chain, billing_on, settings):
    good = settings.BILLING
    for change, words in [
        ({"chain_id": 84532}, "serves chain 8453 (Base), but CHECKPOINT_CHAIN_ID is 84532"),
        ({"token": chain.accounts[0]}, "no contract at"),
        ({"token": chain.deploy("Collectible")}, "not an ERC-20"),
        ({"prices": good.prices | {"gold": Decimal(10**40)}}, "gold exceeds the whole supply"),
        ({"prices": good.prices | {"silver": Decimal("1e-19")}}, "silver has more than"),
    ]:
        settings.BILLING = good
        billing_on(**change)
        said = check()
        assert words in said and "FAILED Found 1 problem" in said


def test_a_token_that_cannot_burn_needs_a_treasury(check, relay, chain, billing_on):
    reverted = {"error": {"code": 3, "message": "execution reverted"}}
    relay.fault = lambda method, params: reverted if "'0x42966c68" in str(params) else None
    assert "Set CHECKPOINT_TREASURY_ADDRESS.\n" in check()
    billing_on(treasury=chain.treasury)
    said = check()
    assert "unable to burn" in said and "FAILED" not in said


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (("*", 401), "HTTP 401"),
        (("*", THROTTLED), "throttling"),
        (("eth_getLogs", DECLINED), "eth_getLogs"),
        (("eth_call", DECLINED), "did not answer about the token"),
        (("eth_getBlockByNumber", {"result": None}), "safe blocks"),
    ],
)
def test_a_troubled_node_is_described_without_its_url(check, relay, fault, words):
    relay.fail(*fault)
    said = check()
    assert words in said and "FAILED" in said


def test_a_node_that_is_down_is_named(check, relay):
    relay.stop()
    assert "It is down" in check()
