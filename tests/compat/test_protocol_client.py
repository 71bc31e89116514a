"""PyPI's checkpoint-protocol 0.1.0, unchanged, against the real server."""

import json
from urllib.parse import urlsplit

import pytest

from tests.support.environments import environment

LARGE = {"amount": 80000, "recipient": "acct-42"}
AGENT = """
import dataclasses, importlib.metadata, json, os, sys
import checkpoint as cp

assert cp.__file__.startswith(sys.prefix)
assert importlib.metadata.version("checkpoint-protocol") == "0.1.0"
cp.configure(base_url=os.environ["CHECKPOINT_BASE_URL"], agent_id="published-client")
try:
    verdict, raised = cp.check(sys.argv[1], json.loads(sys.argv[2])), False
except cp.CheckpointStopped as error:
    verdict, raised = error.verdict, True
print(json.dumps(dataclasses.asdict(verdict) | {"raised": raised}))
"""


@pytest.fixture(scope="module")
def client():
    return environment("checkpoint-protocol")


@pytest.fixture(scope="module")
def project(client, live):
    return live.bootstrap()


@pytest.fixture
def check(client, project):
    # Left to itself, this client sends the key and the payload to a public host.
    url = project.server.url
    assert urlsplit(url).hostname == "127.0.0.1"

    def call(action, payload, key=project.api_key):
        variables = {"CHECKPOINT_BASE_URL": url, "CHECKPOINT_API_KEY": key}
        return json.loads(
            client.run("python", "-c", AGENT, action, json.dumps(payload), **variables)
        )

    return call


def pending_id(project, payload):
    """This client drops the escalation from the answer, but the identical check names it."""
    answer = project.check("transfer_funds", payload, agent_id="published-client").json()
    return answer["escalation"]["id"]


@pytest.mark.parametrize(
    ("action", "payload", "verdict", "rule"),
    [
        ("transfer_funds", {"amount": 1200}, "allow", None),
        ("export_records", {"pii_rows": 45000}, "stop", "Bulk export of personal data"),
        ("transfer_funds", {"amount": 30000}, "escalate", "Large transfers"),
    ],
)
def test_it_gets_each_verdict(check, action, payload, verdict, rule):
    answer = check(action, payload)
    assert (answer["verdict"], answer["rule"]) == (verdict, rule)
    assert answer["raised"] is (verdict == "stop")
    assert answer["agent_id"] == "published-client"
    assert answer["log_id"]


def test_it_finishes_an_approval_by_retrying_and_runs_once(check, project):
    assert check("transfer_funds", LARGE)["verdict"] == "escalate"
    assert check("transfer_funds", LARGE)["verdict"] == "escalate"
    assert project.vote(pending_id(project, LARGE)).is_success
    assert check("transfer_funds", LARGE)["verdict"] == "allow"
    assert check("transfer_funds", LARGE)["verdict"] == "escalate"


def test_a_denial_stops_its_retry_with_the_approvers_reason(check, project):
    payload = LARGE | {"recipient": "acct-7"}
    assert check("transfer_funds", payload)["verdict"] == "escalate"
    assert project.vote(pending_id(project, payload), "deny", reason="Unknown payee").is_success
    answer = check("transfer_funds", payload)
    assert answer["raised"]
    assert "Unknown payee" in answer["reason"]


def test_a_refused_key_is_never_read_as_allow(check):
    answer = check("transfer_funds", {"amount": 1}, key="cp_live_unknown")
    assert (answer["verdict"], answer["raised"], answer["log_id"]) == ("stop", True, None)
