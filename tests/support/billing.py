"""Billing switched on in process, with a made-up token and no node behind it."""

from dataclasses import replace
from decimal import Decimal

import pytest

from checkpoint_site.billing_settings import Billing


@pytest.fixture
def billing_on(settings):
    """Bronze is free. Call the fixture to change a setting: `billing_on(treasury="0x…")`."""
    prices = {"bronze": Decimal(0), "silver": Decimal(100), "gold": Decimal(1000)}
    settings.BILLING = Billing(token="0x" + "c0" * 20, rpc_url="", prices=prices)

    def change(**changes):
        settings.BILLING = replace(settings.BILLING, **changes)
        return settings.BILLING

    return change
