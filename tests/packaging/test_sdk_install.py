"""The SDK, installed and run outside the checkout."""

import pytest

AGENT = """
import sys
import checkpoint as cp
from checkpoint.integrations import guard

assert cp.__file__.startswith(sys.prefix)
cp.set_policy(cp.Policy([cp.rule("pay", when="amount > 100", verdict="stop")]))

@guard("pay")
def pay(amount):
    print("paid", amount)

pay(5)
try:
    pay(500)
except cp.CheckpointStopped:
    print("stopped")
print([entry["verdict"] for entry in cp.audit_log.entries()], bool(cp.audit_log.verify()))
"""


@pytest.fixture(scope="module")
def installed(install):
    return install("sdk/python")


def test_it_guards_a_function_and_logs_it(installed):
    printed = installed.run("python", "-c", AGENT).splitlines()
    assert printed == ["paid 5", "stopped", "['allow', 'stop'] True"]


def test_it_is_typed_and_brings_nothing_else(installed):
    (packages,) = installed.folder.glob("lib/*/site-packages")
    names = [path.name.partition("-")[0] for path in packages.glob("*.dist-info")]
    assert names == ["checkpoint_sdk"]
    assert (packages / "checkpoint" / "py.typed").exists()
