import sys

import pytest

from gate import request
from projects.errors import Invalid


def test_loading_web3_leaves_deep_nesting_an_error_and_not_a_crash():
    import eth_account  # noqa: F401
    import web3  # noqa: F401

    assert sys.getrecursionlimit() < 10_000
    with pytest.raises(Invalid, match="nesting"):
        request.parse("", b'{"action":"a","payload":{"a":' + b"[" * 200_000)
