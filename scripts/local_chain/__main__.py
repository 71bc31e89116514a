"""Start a local chain with a test token, and print the settings that point a server at it."""

import argparse
import re
import signal
import sys
import time
from contextlib import suppress

from scripts.local_chain.chain import FUNDS, UNIT, Chain, running
from scripts.local_chain.tools import ChainError

# Not Base's id, so that a wallet cannot mistake this chain for one where money is real.
CHAIN_ID = 31337


def address(text: str) -> str:
    if not re.fullmatch(r"0x[0-9a-fA-F]{40}", text) or not int(text, 16):
        raise argparse.ArgumentTypeError("a wallet's address is 0x and 40 hexadecimal digits")
    return text.lower()


def instructions(chain: Chain, funded: list[str], treasury: bool) -> str:
    settings = chain.settings | (
        {"CHECKPOINT_TREASURY_ADDRESS": chain.treasury} if treasury else {}
    )
    lines = ["# Start the server with these settings and an empty data folder:"]
    lines += [f"export {name}={value}" for name, value in settings.items()]
    lines += ["", f"# Add a network to your wallet: {chain.url}, chain id {chain.chain_id}."]
    lines += [f"# {wallet} holds {FUNDS // UNIT:,} TEST and ether for fees." for wallet in funded]
    if not funded:
        lines += [
            f"# Import this key, which holds {FUNDS // UNIT:,} TEST. It is public: never send it"
            " anything real.",
            f"#   {chain.keys[chain.accounts[0]]}",
        ]
    return "\n".join([*lines, "# Ctrl-C stops the chain and forgets it."])


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/local-chain", description=__doc__)
    parser.add_argument("--port", type=int, default=8545)
    parser.add_argument(
        "--fund", type=address, action="append", default=[], help="a wallet to give tokens to"
    )
    parser.add_argument("--treasury", action="store_true", help="pay a treasury instead of burning")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt), running(options.port, CHAIN_ID) as chain:
            for wallet in options.fund:
                chain.rpc("anvil_setBalance", wallet, hex(100 * UNIT))
                chain.mint(wallet, FUNDS)
            chain.rpc("evm_setIntervalMining", 2)
            print(instructions(chain, options.fund, options.treasury), flush=True)
            while True:
                time.sleep(60)
    except ChainError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
