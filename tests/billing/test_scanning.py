import time
from datetime import timedelta

import pytest
from django_scopes import scope

from billing import claims, scanning
from billing.models import Claim, Wallet
from scripts.local_chain.chain import UNIT
from tests.support import paying
from tests.support.paying import block_of, claim_of, link, paid, paste, time_of, unlink

on_chain, payer, relay = paying.on_chain, paying.payer, paying.relay
FINAL = 8
SECOND = timedelta(seconds=1)


def position(world):
    with scope(project=world.project):
        return Wallet.objects.get().scanned_to


def burn_in_a_new_second(chain, wallet, amount):
    """Blocks are dated to the second. Moving the shared chain's clock would upset other tests."""
    latest = int(chain.rpc("eth_getBlockByNumber", "latest", False)["timestamp"], 16)
    while int(chain.rpc("eth_getBlockByNumber", "pending", False)["timestamp"], 16) <= latest:
        time.sleep(0.05)
    return chain.burn(wallet, amount)


def ranges(relay):
    queries = [params[0] for method, params in relay.asked if method == "eth_getLogs"]
    return [(int(query["fromBlock"], 16), int(query["toBlock"], 16)) for query in queries]


@pytest.mark.parametrize("kind", ["burn", "treasury"])
def test_a_payment_is_seen_at_once_and_credited_when_safe(chain, acme, payer, on_chain, kind):
    on_chain(treasury=chain.treasury if kind == "treasury" else None)
    chain.burn(payer, 0)
    chain.transfer(payer, chain.accounts[1], UNIT)
    chain.burn(payer, UNIT) if kind == "burn" else chain.transfer(payer, chain.treasury, UNIT)
    scanning.scan()
    assert claim_of(acme).status == "seen" and "seen your payment" in claim_of(acme).message
    claims.advance()
    assert (claim_of(acme).status, paid(acme)) == ("confirming", [])
    for _ in range(2):
        chain.mine()
        scanning.scan()
        assert (claim_of(acme).status, paid(acme)) == ("credited", [(UNIT, kind)])


def test_a_wallet_linked_after_the_scan_passed_gets_its_burn(
    chain, acme, rival, payer, new_account
):
    late = new_account()
    chain.burn(late, UNIT)
    chain.mine(FINAL)
    scanning.scan()
    link(rival, late)
    scanning.scan()
    assert (paid(acme), paid(rival)) == ([], [(UNIT, "burn")])


def test_a_wallet_that_moves_leaves_each_burn_where_it_was_made(
    chain, acme, rival, on_chain, new_account
):
    wallet = new_account()
    sent = []
    for amount in (1, 2, 3):
        sent.append(burn_in_a_new_second(chain, wallet, amount))
    during, between, after = (time_of(chain, one) for one in sent)
    link(acme, wallet, linked_at=during - SECOND, unlinked_at=during + SECOND / 2)
    link(rival, wallet, linked_at=between + SECOND / 2)
    assert during < between < after
    chain.mine(FINAL)
    assert "another project" in paste(rival, sent[0]).message
    assert "another project" in paste(acme, sent[2]).message
    scanning.scan()
    assert (paid(acme), sorted(paid(rival))) == ([(1, "burn")], [(2, "burn"), (3, "burn")])


def test_a_transaction_still_pending_when_the_wallet_moves_stays(chain, acme, rival, payer, relay):
    sent = chain.burn(payer, UNIT)
    mined = time_of(chain, sent)
    relay.fail("eth_getTransactionReceipt", {"result": None})
    paste(acme, sent)
    with scope(project=acme.project):
        Wallet.objects.update(linked_at=mined - 40 * SECOND, unlinked_at=mined - 20 * SECOND)
        Claim.objects.update(created_at=mined - 30 * SECOND)
    link(rival, payer, linked_at=mined - 10 * SECOND)
    relay.mend()
    chain.mine()
    scanning.scan()
    assert (paid(acme), paid(rival)) == ([(UNIT, "burn")], [])


def test_unlinking_keeps_what_is_on_its_way_and_takes_nothing_later(chain, acme, payer):
    unlink(acme, at=time_of(chain, chain.burn(payer, 1)) + SECOND / 2)
    burn_in_a_new_second(chain, payer, 2)
    chain.mine(FINAL)
    scanning.scan()
    assert paid(acme) == [(1, "burn")]


@pytest.mark.parametrize(
    ("method", "answer"),
    [
        ("eth_chainId", 503),
        ("eth_getLogs", {"error": {"code": -32016, "message": "over rate limit"}}),
        ("eth_getLogs", {"error": {"code": -32603, "message": "internal error"}}),
        ("eth_getLogs", {"result": None}),
        ("eth_getBlockByNumber", {"result": None}),
        ("eth_getTransactionReceipt", {"result": None}),
    ],
)
def test_no_block_is_skipped_while_the_node_fails(chain, acme, payer, relay, method, answer):
    scanning.scan()
    sent = chain.burn(payer, UNIT)
    chain.mine(FINAL)
    relay.fail(method, answer)
    scanning.scan()
    assert paid(acme) == [] and position(acme) < block_of(chain, sent)
    relay.mend()
    scanning.scan()
    assert paid(acme) == [(UNIT, "burn")] and position(acme) == block_of(chain, sent)


def test_a_safe_block_that_a_lagging_node_called_empty_is_read_again(chain, acme, payer, relay):
    chain.burn(payer, UNIT)
    chain.mine()
    relay.fail("eth_getLogs", {"result": []})
    scanning.scan()
    assert paid(acme) == []
    relay.mend()
    scanning.scan()
    assert paid(acme) == [(UNIT, "burn")]


def test_a_run_is_bounded_and_the_next_goes_on_from_there(chain, acme, payer, relay, monkeypatch):
    scanning.scan()
    start = position(acme)
    chain.mine(16)
    sent = chain.burn(payer, UNIT)
    chain.mine(FINAL)
    monkeypatch.setattr(scanning, "MAX_BLOCKS", 8)
    monkeypatch.setattr(scanning, "RANGES_PER_RUN", 3)
    monkeypatch.setattr(scanning, "MAX_PAYERS", 0)
    relay.asked.clear()
    scanning.scan()
    assert ranges(relay)[1:] == [(start + 1, start + 8), (start + 9, start + 16)]
    assert paid(acme) == []
    scanning.scan()
    assert paid(acme) == [(UNIT, "burn")] and position(acme) == block_of(chain, sent)


def test_ranges_shrink_to_what_the_provider_allows(chain, acme, payer, relay):
    scanning.scan()
    chain.burn(payer, UNIT)
    chain.mine(FINAL + 4)

    def narrow(method, params):
        wide = method == "eth_getLogs" and ranges(relay)[-1][1] - ranges(relay)[-1][0] >= 4
        return {"error": {"code": -32602, "message": "range too large"}} if wide else None

    relay.answer = narrow
    scanning.scan()
    assert paid(acme) == [(UNIT, "burn")]


def test_a_change_of_token_is_scanned_afresh(chain, acme, payer, on_chain):
    other = chain.deploy("Token")
    chain.send(payer, other, "mint(address,uint256)", payer, UNIT)
    chain.send(payer, other, "burn(uint256)", UNIT)
    chain.mine(FINAL)
    scanning.scan()
    assert paid(acme) == []
    on_chain(token=other)
    scanning.scan()
    assert paid(acme) == [(UNIT, "burn")]
