import logging
import subprocess
import sys
import traceback

import pytest

from billing import claims, node, scanning
from scripts.local_chain.chain import FUNDS, UNIT, calldata
from tests.support import paying
from tests.support.fixtures import running
from tests.support.live import ROOT, eventually, free_port
from tests.support.paying import claim_of, paid, paste
from tests.support.relay import KEY

on_chain, payer, relay = paying.on_chain, paying.payer, paying.relay
RECEIPT = "eth_getTransactionReceipt"


def closed_port():
    return f"http://127.0.0.1:{free_port()}/{KEY}"


@pytest.mark.parametrize(
    ("method", "answer", "explanation"),
    [
        (RECEIPT, {"error": {"code": -32016, "message": "over rate limit"}}, "is busy"),
        (RECEIPT, 429, "is busy"),
        (RECEIPT, 401, "HTTP 401"),
        (RECEIPT, {"error": {"code": -32000, "message": f"bad key {KEY}"}}, "an error"),
        (RECEIPT, {"result": {"status": "yes"}}, "could not read"),
        (RECEIPT, {"result": None}, "keep looking"),
        ("eth_getBlockByNumber", {"result": None}, "catching up"),
        ("eth_chainId", {"result": "0x1"}, "chain 1 instead of chain 8453"),
    ],
)
def test_a_failing_node_only_delays_a_payment(
    chain, acme, payer, relay, caplog, method, answer, explanation
):
    caplog.set_level(logging.DEBUG)
    sent = chain.burn(payer, UNIT)
    chain.mine()
    relay.fail(method, answer)
    paste(acme, sent)
    claims.advance()
    claim = claim_of(acme)
    assert (claim.status, paid(acme)) == ("seen", [])
    assert explanation in claim.message
    assert KEY not in claim.message + caplog.text
    relay.mend()
    claims.advance()
    assert paid(acme) == [(UNIT, "burn")]


def test_a_node_that_is_down_loses_nothing_and_is_never_named(chain, acme, payer, on_chain, caplog):
    caplog.set_level(logging.DEBUG)
    sent = chain.burn(payer, UNIT)
    chain.mine()
    on_chain(rpc_url=closed_port())
    assert "cannot reach the network just now. Nothing is lost" in paste(acme, sent).message
    scanning.scan()
    with pytest.raises(node.NodeUnavailable) as raised:
        node.token_facts()
    assert KEY not in "".join(traceback.format_exception(raised.value)) + caplog.text

    on_chain(rpc_url=chain.url)
    claims.advance()
    assert paid(acme) == [(UNIT, "burn")]
    on_chain(rpc_url=closed_port())
    assert node.token_facts() == (18, "TEST")


def test_an_address_that_is_no_token_is_named_as_such(chain, db, on_chain):
    for address in (chain.factory, chain.accounts[0]):
        on_chain(token=address)
        with pytest.raises(node.NodeUnavailable, match="not an ERC-20"):
            node.token_facts()


def test_the_server_starts_and_answers_checks_while_the_node_is_down(chain, tmp_path):
    with running(tmp_path, **chain.settings | {"CHECKPOINT_RPC_URL": closed_port()}) as server:
        answer = server.bootstrap().check("read_file", {"path": "notes.txt"})
        assert answer.status_code == 200 and answer.json()["verdict"]
        assert KEY not in server.output


def test_one_command_starts_a_chain_funds_a_wallet_and_stops(chain):
    wallet = "0x" + "5a" * 20
    command = [sys.executable, "-m", "scripts.local_chain", "--port", "0", "--fund", wallet]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        try:
            printed = {}
            while (line := process.stdout.readline()) and "Ctrl-C" not in line:
                if line.startswith("export "):
                    printed.update([line.split()[1].split("=", 1)])
            assert printed.keys() == chain.settings.keys()
            local = node.Node(printed["CHECKPOINT_RPC_URL"])
            question = "0x" + calldata("balanceOf(address)", wallet).hex()
            assert (
                int.from_bytes(local.call(printed["CHECKPOINT_TOKEN_ADDRESS"], question)) == FUNDS
            )
            first = local.block("safe").number
            eventually(lambda: local.block("safe").number > first, 30)
        finally:
            process.terminate()
    assert process.returncode == 0
    with pytest.raises(node.NodeUnavailable):
        local.block("latest")
