"""The gate that the framework wrappers share."""

import subprocess
import sys

import checkpoint as cp
import pytest
from checkpoint.integrations import wrap_crewai_tool, wrap_langchain_tool
from checkpoint.integrations._adapter import ToolGate

from tests.support.environments import ROOT

CALL = {"amount": 5, "recipient": "Acme"}


def payload_of(payload_from):
    client = cp.Client(local=True)
    client.set_policy(cp.Policy([]))
    gate = ToolGate("pay", payload_from=payload_from, client=client)
    assert gate.call(CALL, dict, extras={"desk": 7}) == CALL
    return client.audit_log.entries()[0]["payload"]


@pytest.mark.parametrize(
    ("payload_from", "payload"),
    [
        (None, CALL),
        (lambda amount: {"cents": amount * 100}, {"cents": 500}),
        (lambda desk, fee=1: {"desk": desk, "fee": fee}, {"desk": 7, "fee": 1}),
        (lambda *args, **given: given, CALL),
        (lambda arguments: {"to": arguments["recipient"]}, {"to": "Acme"}),
    ],
)
def test_payload_from_gets_what_it_asks_for(payload_from, payload):
    assert payload_of(payload_from) == payload


def test_a_faulty_payload_from_is_an_error():
    with pytest.raises(cp.ConfigurationError, match="asks for payee.*amount, recipient"):
        payload_of(lambda amount, payee: {})
    with pytest.raises(cp.PayloadError, match="returned None"):
        payload_of(lambda amount: None)


@pytest.mark.parametrize("option", [{"payload_from": "amount"}, {"timeout": -1}, {"client": "x"}])
def test_a_bad_option_is_refused_when_the_tool_is_wrapped(option):
    with pytest.raises(cp.ConfigurationError, match=next(iter(option))):
        ToolGate("pay", **option)


@pytest.mark.parametrize(
    ("wrapper", "package"), [(wrap_langchain_tool, "langchain-core"), (wrap_crewai_tool, "crewai")]
)
def test_a_missing_framework_is_named(wrapper, package):
    with pytest.raises(cp.ConfigurationError, match=f"needs the package {package}"):
        wrapper(object())


def test_importing_the_wrappers_needs_only_the_standard_library():
    command = [sys.executable, "-S", "-c", "import checkpoint.integrations"]
    subprocess.run(command, cwd=ROOT / "sdk" / "python", check=True)
