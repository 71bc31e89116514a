"""Billing in process against the test chain."""

from datetime import datetime, timezone

import pytest
from django_scopes import scope

from billing import claims
from billing.models import Claim, Payment, Wallet
from projects.access import Actor
from tests.support.relay import Relay


@pytest.fixture
def on_chain(billing_on, chain):
    """Call it to change a setting, as with `billing_on`."""
    billing_on(token=chain.token, rpc_url=chain.url)
    return billing_on


@pytest.fixture
def payer(on_chain, acme, new_account):
    """A wallet with no history, linked to acme."""
    return link(acme, new_account())


@pytest.fixture
def relay(on_chain, chain):
    with Relay(chain) as started:
        on_chain(rpc_url=started.url)
        yield started


def link(world, address, **fields):
    with scope(project=world.project):
        Wallet.objects.create(project=world.project, address=address, **fields)
    return address


def unlink(world, at):
    with scope(project=world.project):
        Wallet.objects.filter(unlinked_at=None).update(unlinked_at=at)


def paste(world, tx_hash):
    return claims.submit(world.project, tx_hash, Actor.person(world.admin, "web"))


def claim_of(world):
    with scope(project=world.project):
        return Claim.objects.get()


def paid(world):
    with scope(project=world.project):
        return list(Payment.objects.order_by("pk").values_list("amount", "kind"))


def block_of(chain, tx_hash):
    return int(chain.rpc("eth_getTransactionReceipt", tx_hash)["blockNumber"], 16)


def time_of(chain, tx_hash):
    block = chain.rpc("eth_getBlockByNumber", hex(block_of(chain, tx_hash)), False)
    return datetime.fromtimestamp(int(block["timestamp"], 16), timezone.utc)
