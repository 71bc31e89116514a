import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connections
from django_scopes import scope, scopes_disabled

from billing import claims, node, orders, scanning
from billing.models import Claim
from projects import tiers
from projects.access import Actor
from projects.errors import Busy, Forbidden, Invalid
from scripts.local_chain.chain import FUNDS, UNIT, calldata
from tests.support import paying
from tests.support.paying import claim_of, link, paid, paste

on_chain, payer, relay = paying.on_chain, paying.payer, paying.relay
UNKNOWN = "0x" + "ab" * 32


def refusal(chain, world, tx_hash):
    chain.mine()
    claim = paste(world, tx_hash)
    assert (claim.status, paid(world)) == ("refused", [])
    return claim.message


@pytest.mark.parametrize("kind", ["burn", "treasury"])
def test_the_asked_transaction_buys_the_tier_once_it_is_safe(chain, acme, payer, on_chain, kind):
    on_chain(treasury=chain.treasury if kind == "treasury" else None)
    admin = Actor.person(acme.admin, "web")
    order = orders.quote(acme.project, "silver", 1, admin)
    orders.confirm(acme.project, order.id, admin)
    claim = paste(acme, chain.transact(payer, **node.transaction_for(order.due)))
    assert claim.status == "confirming" and "close this page" in claim.message

    chain.mine(3)
    claims.advance()
    assert paid(acme) == []
    chain.mine(1)
    claims.advance()
    assert paid(acme) == [(100 * UNIT, kind)]
    assert claim_of(acme).status == "credited" and "100 TEST" in claim_of(acme).message
    acme.project.refresh_from_db()
    assert tiers.standing(acme.project).tier == "silver"


def test_a_direct_burn_counts_with_a_treasury_set(chain, acme, payer, on_chain):
    on_chain(treasury=chain.treasury)
    sent = [chain.burn(payer, 70_000 * UNIT + 1), chain.transfer(payer, node.DEAD, 2)]
    chain.mine()
    assert [paste(acme, one).status for one in sent] == ["credited", "credited"]
    assert paid(acme) == [(70_000 * UNIT + 1, "burn"), (2, "burn")]


def test_the_treasury_burning_what_it_was_paid_is_no_payment(chain, acme, payer, on_chain):
    on_chain(treasury=payer)
    assert "treasury's own tokens" in refusal(chain, acme, chain.burn(payer, UNIT))


def test_another_token_is_refused(chain, acme, payer):
    other = chain.deploy("Token")
    chain.send(payer, other, "mint(address,uint256)", payer, UNIT)
    sent = chain.send(payer, other, "burn(uint256)", UNIT)
    assert "different token" in refusal(chain, acme, sent)


def test_an_nft_is_refused_even_from_the_tokens_address(chain, acme, payer, on_chain):
    collection = chain.deploy("Collectible")
    on_chain(token=collection)
    chain.send(payer, collection, "mint(address,uint256)", payer, UNIT)
    assert "an NFT" in refusal(chain, acme, chain.send(payer, collection, "burn(uint256)", UNIT))


@pytest.mark.parametrize("with_treasury", [False, True])
def test_what_pays_nothing_is_refused_with_its_reason(chain, acme, payer, on_chain, with_treasury):
    on_chain(treasury=chain.treasury if with_treasury else None)
    friend = chain.accounts[1]
    for sent, reason in [
        (chain.burn(payer, FUNDS + 1), "failed on the network, so no tokens left"),
        (chain.burn(payer, 0), "zero tokens"),
        (chain.transfer(payer, friend, UNIT), f"to someone else ({friend})"),
        (chain.mint(chain.treasury, UNIT), "created tokens"),
        (chain.transact(payer, to=friend, value="0x1"), "moved no tokens"),
    ]:
        assert reason in refusal(chain, acme, sent)


def test_a_payment_on_another_chain_is_explained_and_given_up_after_a_day(acme, payer):
    claim = paste(acme, UNKNOWN)
    assert claim.status == "seen" and "another network" in claim.message
    with scope(project=acme.project):
        Claim.objects.update(created_at=claim.created_at - timedelta(hours=25))
    claims.advance()
    assert claim_of(acme).status == "refused" and "not appeared on Base" in claim_of(acme).message
    assert paste(acme, UNKNOWN).status == "seen"


def test_claiming_anothers_burn_first_gains_and_blocks_nothing(chain, acme, rival, payer):
    sent = chain.burn(payer, UNIT)
    assert "another project" in paste(rival, sent).message
    assert "another project" in refusal(chain, rival, sent)
    assert paste(acme, sent).status == "credited"
    assert paid(acme) == [(UNIT, "burn")]


def test_an_unlinked_wallets_burn_waits_for_its_link(chain, acme, payer, new_account):
    stranger = new_account()
    sent = chain.burn(stranger, UNIT)
    assert f"{stranger}, which is not linked" in refusal(chain, acme, sent)
    link(acme, stranger)
    scanning.scan()
    assert (claim_of(acme).status, paid(acme)) == ("credited", [(UNIT, "burn")])


def test_a_hash_counts_once_however_it_is_written(chain, acme, rival, payer):
    sent = chain.burn(payer, UNIT)
    chain.mine()
    for written in (sent, sent.upper(), f" {sent[2:]}\n", f"https://explorer.example/tx/{sent}#x"):
        assert "counts only once" in paste(acme, written).message
    assert "counts only once" in refusal(chain, rival, sent.upper())
    assert (claim_of(acme).tx_hash, paid(acme)) == (sent, [(UNIT, "burn")])


@pytest.mark.django_db(transaction=True)
def test_a_hash_claimed_at_the_same_instant_counts_once(chain, acme, rival, payer):
    sent = chain.burn(payer, UNIT)
    chain.mine()
    attempts = [lambda w=w: paste(w, sent) for w in (acme, acme, rival, rival)] + [scanning.scan]
    together = threading.Barrier(len(attempts))

    def run(attempt):
        together.wait()
        try:
            attempt()
        finally:
            connections.close_all()

    with ThreadPoolExecutor(len(attempts)) as pool:
        list(pool.map(run, attempts))
    assert (paid(acme), paid(rival)) == ([(UNIT, "burn")], [])
    assert (claim_of(acme).status, claim_of(rival).status) == ("credited", "refused")
    assert len(acme.entries(kind="payment.credited")) == 1


def test_a_contract_wallets_transfers_are_summed_for_each_payer(
    chain, acme, rival, on_chain, new_account
):
    on_chain(treasury=chain.treasury)
    relayer = link(rival, new_account())
    wallet = link(acme, chain.contract_wallet(relayer))
    chain.mint(wallet, 1000)
    chain.send(relayer, chain.token, "approve(address,uint256)", wallet, 7)
    calls = [
        calldata("burn(uint256)", 1),
        calldata("transfer(address,uint256)", chain.treasury, 20),
        calldata("transfer(address,uint256)", relayer, 300),
        calldata("burnFrom(address,uint256)", relayer, 7),
    ]
    sent = chain.send(relayer, wallet, "execute(address,bytes[])", chain.token, calls)
    chain.mine()
    assert paste(acme, sent).status == paste(rival, sent).status == "credited"
    assert (paid(acme), paid(rival)) == ([(21, "treasury")], [(7, "burn")])


def test_a_burn_through_a_contract_wallet_is_not_its_senders(chain, acme, payer):
    wallet = chain.contract_wallet(payer)
    chain.mint(wallet, UNIT)
    calls = [calldata("burn(uint256)", UNIT)]
    sent = chain.send(payer, wallet, "execute(address,bytes[])", chain.token, calls)
    assert wallet in refusal(chain, acme, sent)
    link(acme, wallet)
    assert (paste(acme, sent).status, paid(acme)) == ("credited", [(UNIT, "burn")])


def test_a_reorg_before_safe_credits_only_what_comes_back(chain, acme, on_chain):
    wallet = link(acme, chain.accounts[7])
    sent = chain.burn(wallet, UNIT)
    raw = chain.rpc("eth_getRawTransactionByHash", sent)
    assert paste(acme, sent).status == "confirming"
    chain.rpc("anvil_reorg", 1, [])
    chain.mine()
    claims.advance()
    assert (claim_of(acme).status, paid(acme)) == ("seen", [])
    assert "not in a block" in claim_of(acme).message

    assert chain.rpc("eth_sendRawTransactionSync", raw)["transactionHash"] == sent
    chain.mine()
    claims.advance()
    assert paid(acme) == [(UNIT, "burn")]


def test_a_receipt_from_a_replaced_block_is_not_believed(chain, acme, payer, relay):
    sent = chain.burn(payer, UNIT)
    chain.mine()
    stale = chain.rpc("eth_getTransactionReceipt", sent) | {"blockHash": UNKNOWN}
    relay.fail("eth_getTransactionReceipt", {"result": stale})
    assert (paste(acme, sent).status, paid(acme)) == ("seen", [])


def test_pages_hear_of_each_change_and_of_nothing_else(chain, acme, payer, monkeypatch):
    heard = []
    monkeypatch.setattr(claims, "announce", lambda project, topic, data: heard.append(topic))
    paste(acme, chain.burn(payer, UNIT))
    claims.advance()
    assert heard == ["billing.changed"] * 2
    chain.mine()
    claims.advance()
    assert heard == ["billing.changed"] * 3


def test_only_an_admin_claims_only_hashes_and_only_so_many(acme, payer, monkeypatch):
    with pytest.raises(Forbidden):
        claims.submit(acme.project, UNKNOWN, Actor.person(acme.viewer, "web"))
    for text in ("", payer, UNKNOWN + "0", "0x" + "g" * 64):
        with pytest.raises(Invalid, match="not a transaction hash"):
            paste(acme, text)
    monkeypatch.setattr(claims, "MAX_PENDING", 1)
    assert paste(acme, UNKNOWN).pk == paste(acme, UNKNOWN).pk
    with pytest.raises(Busy):
        paste(acme, "cd" * 32)
    with scopes_disabled():
        assert Claim.objects.count() == 1
