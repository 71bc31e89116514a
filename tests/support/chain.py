"""A real chain for tests: the one that scripts/local-chain starts."""

from contextlib import ExitStack

import pytest


@pytest.fixture(scope="session")
def chain():
    """Shared by all tests, so take a wallet with no history from `new_account`."""
    from scripts.local_chain.chain import running
    from scripts.local_chain.tools import MissingTool

    with ExitStack() as stack:
        try:
            started = stack.enter_context(running())
        except MissingTool as missing:
            pytest.skip(str(missing))
        yield started


@pytest.fixture
def new_account(chain):
    """Makes a funded address that can send transactions but cannot sign messages."""
    import secrets

    from scripts.local_chain.chain import FUNDS, UNIT

    def make():
        address = "0x" + secrets.token_hex(20)
        chain.rpc("anvil_impersonateAccount", address)
        chain.rpc("anvil_setBalance", address, hex(UNIT))
        chain.mint(address, FUNDS)
        return address

    return make
