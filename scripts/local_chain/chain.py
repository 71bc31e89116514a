"""Start anvil as Base behaves, deploy the test token, and send transactions to it."""

import json
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx
from eth_abi import encode
from eth_hash.auto import keccak

from scripts.local_chain.tools import ChainError, prepare

UNIT = 10**18
FUNDS = 1_000_000 * UNIT
SAFE_DEPTH = 4


def calldata(signature: str, *arguments: object) -> bytes:
    types = [name for name in signature[signature.index("(") + 1 : -1].split(",") if name]
    return keccak(signature.encode())[:4] + encode(types, arguments)


class Chain:
    """Addresses are lower-case, amounts are base units, and anvil signs for `accounts`."""

    def __init__(self, http: httpx.Client, code: dict[str, str], keys: dict[str, str]) -> None:
        self.http, self.code, self.keys = http, code, keys
        self.url = str(http.base_url).rstrip("/")
        self.chain_id = int(self.rpc("eth_chainId"), 16)
        *self.accounts, self.treasury, self.deployer = keys
        self.token = self.deploy("Token")
        self.factory = self.deploy("Factory")
        for account in self.accounts:
            self.mint(account, FUNDS)
        self.mine(2 * SAFE_DEPTH)

    @property
    def settings(self) -> dict[str, str]:
        """A server's environment, without a treasury."""
        return {
            "CHECKPOINT_TOKEN_ADDRESS": self.token,
            "CHECKPOINT_RPC_URL": self.url,
            "CHECKPOINT_CHAIN_ID": str(self.chain_id),
            "CHECKPOINT_TIER_PRICES": "bronze=0,silver=100,gold=1000",
        }

    def rpc(self, method: str, *params: object) -> Any:
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        answer = self.http.post("/", json=body).json()
        if "error" in answer:
            raise ChainError(f"{method}: {answer['error']['message']}")
        return answer["result"]

    def mine(self, blocks: int = SAFE_DEPTH) -> None:
        """By default, enough to make everything so far safe."""
        self.rpc("anvil_mine", blocks, 0)

    def transact(self, sender: str, **fields: str) -> str:
        """Send a transaction and return its hash once it is in a block, reverted or not."""
        sent = self.rpc("eth_sendTransaction", {"from": sender, "gas": hex(5_000_000), **fields})
        deadline = time.monotonic() + 30
        while self.rpc("eth_getTransactionReceipt", sent) is None:
            if time.monotonic() > deadline:
                raise ChainError(f"{sent} was not mined.")
            time.sleep(0.005)
        return sent

    def send(self, sender: str, to: str, signature: str, *arguments: object) -> str:
        return self.transact(sender, to=to, data="0x" + calldata(signature, *arguments).hex())

    def call(self, to: str, signature: str, *arguments: object) -> str:
        message = {"to": to, "data": "0x" + calldata(signature, *arguments).hex()}
        return self.rpc("eth_call", message, "latest")

    def deploy(self, contract: str) -> str:
        sent = self.transact(self.deployer, data="0x" + self.code[contract])
        return self.rpc("eth_getTransactionReceipt", sent)["contractAddress"].lower()

    def mint(self, to: str, amount: int) -> str:
        return self.send(self.deployer, self.token, "mint(address,uint256)", to, amount)

    def burn(self, sender: str, amount: int) -> str:
        return self.send(sender, self.token, "burn(uint256)", amount)

    def transfer(self, sender: str, to: str, amount: int) -> str:
        return self.send(sender, self.token, "transfer(address,uint256)", to, amount)

    def contract_wallet(self, owner: str, salt: int = 0, *, deployed: bool = True) -> str:
        if deployed:
            self.send(self.deployer, self.factory, "deploy(address,uint256)", owner, salt)
        return "0x" + self.call(self.factory, "addressOf(address,uint256)", owner, salt)[-40:]


@contextmanager
def running(port: int = 0, chain_id: int = 8453) -> Iterator[Chain]:
    """A fresh chain on loopback, on any free port by default."""
    anvil, code = prepare()
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", port))
        except (OSError, OverflowError) as error:
            raise ChainError(f"Cannot listen on port {port}: {error}") from None
        port = probe.getsockname()[1]
    with (
        tempfile.TemporaryDirectory() as folder,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=30) as http,
    ):
        config = Path(folder) / "accounts.json"
        options = f"--host 127.0.0.1 --port {port} --chain-id {chain_id} --network optimism"
        options += f" --slots-in-an-epoch {SAFE_DEPTH} --quiet"
        process = subprocess.Popen(
            [str(anvil), *options.split(), "--config-out", str(config), "--cache-path", folder]
        )
        try:
            yield Chain(http, code, _keys_once_ready(process, http, config))
        finally:
            process.kill()
            process.wait()


def _keys_once_ready(process: subprocess.Popen, http: httpx.Client, config: Path) -> dict[str, str]:
    deadline = time.monotonic() + 60
    while process.poll() is None and time.monotonic() < deadline:
        try:
            found = json.loads(config.read_text())
            http.get("/")
        except (OSError, ValueError, httpx.TransportError):
            time.sleep(0.05)
        else:
            accounts = map(str.lower, found["available_accounts"])
            return dict(zip(accounts, found["private_keys"], strict=True))
    raise ChainError("anvil did not start.")
