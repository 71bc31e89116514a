# ruff: noqa: F811
import re
from datetime import timedelta
from unittest import mock

import pytest
from django.utils import timezone
from django_scopes import scopes_disabled
from eth_abi import encode
from eth_account import Account
from eth_account.messages import encode_defunct

from billing import claims, orders, scanning, signatures, wallets
from billing.models import Wallet, WalletChallenge
from billing.node import ZERO, NodeUnavailable
from ledger import clock
from projects.access import OPERATOR, Actor
from projects.errors import Conflict, Forbidden, Invalid, NotFound
from scripts.local_chain.chain import UNIT, calldata
from tests.billing.relay import DECLINED, KEY, THROTTLED, relay  # noqa: F401

pytestmark = pytest.mark.usefixtures("relay")


@pytest.fixture
def owner():
    return Account.create()


def admin(world):
    return Actor.person(world.admin, "web")


def sign(account, message):
    return account.sign_message(encode_defunct(text=message)).signature.to_0x_hex()


def ask(world, address):
    return wallets.challenge(world.project, address, admin(world))


def answer(world, asked, signature):
    return wallets.link(world.project, asked.id, signature, admin(world))


def link(world, account, address=None):
    asked = ask(world, address or account.address)
    return answer(world, asked, sign(account, asked.message))


def linked():
    with scopes_disabled():
        return list(Wallet.objects.filter(unlinked_at=None).values_list("project__slug", "address"))


def undeployed(chain, owner, signature):
    deployment = calldata("deploy(address,uint256)", owner.address, 0)
    parts = [chain.factory, deployment, bytes.fromhex(signature[2:])]
    return "0x" + encode(["address", "bytes", "bytes"], parts).hex() + "6492" * 16


@pytest.mark.parametrize(
    ("site", "domain"),
    [
        ("https://pay.example.com", "pay.example.com"),
        ("http://localhost:81", "http://localhost:81"),
    ],
)
def test_the_message_follows_eip_4361(acme, owner, settings, site, domain):
    settings.PUBLIC_URL = site
    asked = ask(acme, f" {owner.address.lower()} ")
    assert re.fullmatch(
        f"{domain} wants you to sign in with your Ethereum account:\n{owner.address}\n\n"
        f"[\\w ,.']+'acme'[\\w ,.']+\n\nURI: {site}\nVersion: 1\nChain ID: 8453\n"
        f"Nonce: {asked.id}\nIssued At: [-\\d]+T[:\\d]+Z\n"
        f"Expiration Time: {asked.expires_at:%Y-%m-%dT%H:%M:%SZ}",
        asked.message,
    )


def test_a_key_links_without_the_node_and_is_logged(acme, owner, relay):
    link(acme, owner)
    assert linked() == [("acme", owner.address.lower())]
    assert relay.asked == []
    link(acme, owner)
    (entry,) = acme.entries(kind="wallet.linked")
    assert entry.actor == "user:admin@acme.example"


def test_a_hardware_wallets_last_byte_is_understood(acme, owner):
    asked = ask(acme, owner.address)
    signature = sign(owner, asked.message)
    answer(acme, asked, f"{signature[:-2]}{int(signature[-2:], 16) - 27:02x}")
    assert linked()


@pytest.mark.parametrize("deployed", [True, False])
@pytest.mark.parametrize("wrapped", [True, False])
def test_a_contract_wallet_links_by_its_owner_alone(acme, chain, owner, relay, deployed, wrapped):
    address = chain.contract_wallet(owner.address, deployed=deployed)
    asked = ask(acme, address)

    def attempt(signer):
        signature = sign(signer, asked.message)
        answer(acme, asked, undeployed(chain, signer, signature) if wrapped else signature)

    with pytest.raises(Invalid, match="did not sign"):
        attempt(Account.create())
    if deployed or wrapped:
        attempt(owner)
        assert linked() == [("acme", address)]
    else:
        with pytest.raises(Invalid):
            attempt(owner)
    assert (chain.rpc("eth_getCode", address, "latest") != "0x") == deployed
    assert {method for method, _ in relay.asked} == {"eth_chainId", "eth_call"}


@pytest.mark.parametrize(
    "code",
    ["0x", "0x00", "0x5f5ffd", "0xfe", "0x365f5f37365ff3", "0x631626ba7e60e01b5f5260205ffd"],
    ids=["no code", "silent", "reverts", "uses all gas", "echoes", "reverts with a yes"],
)
def test_only_a_clear_yes_from_a_contract_counts(acme, chain, owner, code):
    address = Account.create().address
    chain.rpc("anvil_setCode", address, code)
    with pytest.raises(Invalid):
        link(acme, owner, address)


def test_a_multisig_that_approved_on_the_chain_needs_no_signature(acme, chain, owner):
    chain.rpc("anvil_setCode", owner.address, "0x631626ba7e60e01b5f5260205ff3")
    answer(acme, ask(acme, owner.address), "0x")
    assert linked()


def test_malformed_signatures_are_refused_and_the_challenge_survives(acme, owner):
    asked = ask(acme, owner.address)
    odd = ["", "0x", "0x1", "0xzz", "0x" + "00" * 65, "0x" + "ff" * 64 + "1b", "0x" + "6492" * 16]
    odd += ["0x" + "00" * 32 + "ff" * 96 + "6492" * 16, "0x" + "00" * 32 + "7f" * 32 + "1c"]
    odd += ["0x" + "11" * size for size in (signatures.MAX_BYTES, signatures.MAX_BYTES + 1)]
    for signature in odd:
        with pytest.raises(Invalid):
            answer(acme, asked, signature)
    assert answer(acme, asked, sign(owner, asked.message))


@pytest.mark.parametrize("address", ["", "acme.eth", "0x123", ZERO, "0x" + "dEaD".zfill(40)])
def test_an_address_must_be_one(acme, address):
    with pytest.raises(Invalid, match="address"):
        ask(acme, address)


def test_a_signature_works_once(acme, owner):
    asked = ask(acme, owner.address)
    signature = sign(owner, asked.message)
    answer(acme, asked, signature)
    wallets.unlink(acme.project, owner.address, admin(acme))
    with pytest.raises(Conflict, match="already been used"):
        answer(acme, asked, signature)
    with pytest.raises(Invalid):
        answer(acme, ask(acme, owner.address), signature)
    assert linked() == []


def test_an_expired_signature_is_refused(acme, owner):
    asked = ask(acme, owner.address)
    with scopes_disabled():
        WalletChallenge.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    with pytest.raises(Conflict, match="expired"):
        answer(acme, asked, sign(owner, asked.message))


def test_a_signature_serves_only_its_project_and_its_person(acme, rival, owner):
    asked = ask(acme, owner.address)
    signature = sign(owner, asked.message)
    with pytest.raises(NotFound):
        answer(rival, asked, signature)
    with pytest.raises(Invalid):
        answer(rival, ask(rival, owner.address), signature)
    colleague = Actor.person(acme.add_member("second", "admin"), "web")
    with pytest.raises(NotFound):
        wallets.link(acme.project, asked.id, signature, colleague)
    assert linked() == []


@pytest.mark.parametrize(
    "fault",
    [
        ("*", 503),
        ("eth_call", THROTTLED),
        ("eth_call", DECLINED),
        ("eth_call", {"result": "0x"}),
        ("eth_chainId", {"result": "0x1"}),
    ],
)
def test_a_troubled_node_means_try_again(acme, chain, owner, relay, fault):
    asked = ask(acme, chain.contract_wallet(owner.address))
    relay.fail(*fault)
    with pytest.raises(NodeUnavailable, match="try again") as raised:
        answer(acme, asked, sign(owner, asked.message))
    assert KEY not in raised.value.message
    relay.fail("*", None)
    assert answer(acme, asked, sign(owner, asked.message))


def test_a_wallet_pays_for_one_project_at_a_time(acme, rival, owner):
    link(acme, owner)
    with pytest.raises(Conflict, match="another project") as raised:
        link(rival, owner)
    assert "acme" not in raised.value.message.lower()
    with pytest.raises(NotFound):
        wallets.unlink(rival.project, owner.address, admin(rival))
    wallets.unlink(acme.project, owner.address, admin(acme))
    link(rival, owner)
    assert linked() == [("rival", owner.address.lower())]
    assert len(acme.entries(kind="wallet.unlinked")) == 1


def test_a_project_has_a_bounded_number_of_wallets(acme, owner, monkeypatch):
    monkeypatch.setattr(wallets, "MAX_WALLETS", 1)
    asked = ask(acme, owner.address)
    link(acme, Account.create())
    with pytest.raises(Conflict, match="Unlink one"):
        answer(acme, asked, sign(owner, asked.message))


def test_only_admins_link_and_unlink(acme, owner):
    link(acme, owner)
    asked, cfo = ask(acme, owner.address), Actor.person(acme.cfo, "web")
    for attempt in (
        lambda: wallets.challenge(acme.project, owner.address, cfo),
        lambda: wallets.challenge(acme.project, owner.address, OPERATOR),
        lambda: wallets.link(acme.project, asked.id, sign(owner, asked.message), cfo),
        lambda: wallets.unlink(acme.project, owner.address, cfo),
    ):
        with pytest.raises(Forbidden):
            attempt()


@pytest.fixture
def payer(chain, owner):
    address = owner.address.lower()
    chain.rpc("anvil_impersonateAccount", address)
    chain.rpc("anvil_setBalance", address, hex(UNIT))
    chain.mint(address, 100)
    return address


def test_a_payment_made_before_a_wallet_moves_stays_with_its_project(
    acme, rival, chain, owner, payer
):
    link(acme, owner)
    sent = chain.burn(payer, 7)
    # Tests mine faster than the clock runs, so the block's time can be ahead of it, or behind.
    paid_at = int(chain.rpc("eth_getBlockByNumber", "latest", False)["timestamp"], 16)
    with mock.patch("ledger.clock.now_us", return_value=max((paid_at + 1) * 10**6, clock.now_us())):
        wallets.unlink(acme.project, payer, admin(acme))
        link(rival, owner)
    chain.mine()
    assert claims.submit(rival.project, sent, admin(rival)).status == "refused"
    assert (orders.balance(acme.project), orders.balance(rival.project)) == (7, 0)


def test_a_payment_mined_just_after_unlinking_is_still_credited(acme, rival, chain, owner, payer):
    link(acme, owner)
    orders.confirm(acme.project, orders.quote(acme.project, "gold", 1, admin(acme)).id, admin(acme))
    wallets.unlink(acme.project, payer, admin(acme))
    assert linked() == []
    chain.burn(payer, 7)
    chain.mine()
    scanning.scan()
    assert orders.balance(acme.project) == 7
    assert claims.owner_of(payer, timezone.now() + wallets.IN_FLIGHT) is None
    link(rival, owner)
    assert claims.owner_of(payer, timezone.now()) == rival.project
