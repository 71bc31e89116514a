import json
from pathlib import Path

import pytest
from checkpoint import Policy
from checkpoint._http import Response, Transport
from checkpoint.analysis import Case
from checkpoint.cli import main
from checkpoint.starters import STARTERS
from django_scopes import scopes_disabled

from policies.cases import add_case
from projects.access import OPERATOR
from tests.support.live import free_port

STOP = "rules:\n- {action: pay, verdict: stop}\n"


def policy(*words):
    return main(["policy", *words])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CHECKPOINT_BASE_URL", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("CHECKPOINT_PROJECT", "acme")
    monkeypatch.setenv("CHECKPOINT_TOKEN", "cp_user_test")
    Path("stop.yaml").write_text(STOP)


@pytest.fixture
def server(acme, monkeypatch):
    """Sends the command's requests to the real API, in this process."""
    client = acme.api(acme.admin)

    def request(self, method, path, headers, body, deadline):
        sent = {name: value for name, value in headers.items() if name == "If-Match"}
        answer = client.generic(method, path, body, "application/json", headers=sent)
        yield from ()
        received = {name.lower(): value for name, value in answer.items()}
        return Response(answer.status_code, received, answer.content)

    monkeypatch.setattr(Transport, "request", request)
    return acme


@pytest.mark.parametrize("name", STARTERS)
@pytest.mark.parametrize("file", ["policy.yaml", "policy.json"])
def test_starters_are_clean_and_pass_their_cases(name, file):
    assert [policy("init", name, file), policy("lint", file), policy("test", file)] == [0, 0, 0]
    assert Policy.from_file(file) == STARTERS[name].policy
    assert policy("init", name, file) == 2


def test_a_warning_fails_the_lint(capsys):
    Path("twice.yaml").write_text(STOP + "- {action: pay, verdict: allow}")
    assert policy("lint", "twice.yaml", "--json") == 1
    assert json.loads(capsys.readouterr().out)[0]["code"] == "hidden"
    assert policy("lint", "twice.yaml", "--ignore", "hidden") == 0
    assert policy("lint", "missing.yaml") == 2


def test_a_failing_case_says_why(capsys):
    Path("stop.cases.yaml").write_text("- {name: Pays, action: pay, verdict: allow}")
    assert policy("test", "stop.yaml") == 1
    assert "FAILED Pays: expected allow, got stop" in capsys.readouterr().out


def test_push_never_overwrites_an_unseen_version(server):
    assert policy("push", "stop.yaml", "--if-match", "7") == 1
    assert policy("push", "stop.yaml", "--base", "stop.yaml") == 1
    assert policy("push", "stop.yaml", "--dry-run") == 0
    assert server.check("pay")["verdict"] == "allow"
    assert policy("push", "stop.yaml", "--project", "nowhere") == 4


def test_a_failing_saved_case_needs_an_override(server, capsys):
    with scopes_disabled():
        case = Case("Pays", "pay", {}, None, "allow")
        add_case(server.project, case, Policy(), OPERATOR)
    assert policy("push", "stop.yaml") == 1
    assert "--override REASON" in capsys.readouterr().err
    assert policy("push", "stop.yaml", "--override", "Freeze & review") == 0
    assert server.check("pay")["verdict"] == "stop"


def test_a_push_can_wait_for_a_second_admin(server, capsys):
    server.add_member("second", "admin")
    url = "/v1/projects/acme/second-admin"
    server.api(server.admin).put(url, {"required": True}, "application/json")
    assert policy("push", "stop.yaml") == 3
    assert "waiting for a second admin. http" in capsys.readouterr().out
    assert server.check("pay")["verdict"] == "allow"


def test_no_server_and_a_wrong_credential(monkeypatch, capsys):
    assert policy("pull") == 4
    monkeypatch.setenv("CHECKPOINT_TOKEN", "cp_live_secret")
    assert policy("pull") == 2
    assert "secret" not in capsys.readouterr().err


def test_pull_and_push_with_a_real_server(live, monkeypatch, capsys):
    project = live.bootstrap()
    monkeypatch.setenv("CHECKPOINT_BASE_URL", live.url)
    monkeypatch.setenv("CHECKPOINT_PROJECT", project.slug)
    monkeypatch.setenv("CHECKPOINT_TOKEN", project.token("admin"))
    assert policy("pull", "old.yaml") == 0
    assert policy("push", "stop.yaml", "--base", "old.yaml", "--note", "Gel & dégel") == 0
    assert project.check("pay").json()["verdict"] == "stop"
    assert policy("push", "stop.yaml") == 0
    assert "Nothing to publish" in capsys.readouterr().out
