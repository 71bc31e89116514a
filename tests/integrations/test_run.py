import json
import signal
import subprocess
import sys

import pytest
from checkpoint.cli import main

from tests.integrations import commands
from tests.integrations.commands import Agent, finish, policy_file, started
from tests.support.live import free_port

LARGE = ("transfer_funds", "amount=80000")


@pytest.fixture
def run(tmp_path, monkeypatch):
    """In this process. Gives the exit code, and whether the command ran."""
    for name in ("BASE_URL", "API_KEY", "AGENT_ID", "AUDIT_FILE"):
        monkeypatch.delenv(f"CHECKPOINT_{name}", raising=False)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.chdir(tmp_path)
    policy_file(tmp_path)

    def call(*words, command=("touch", "ran"), local=True, **variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        (tmp_path / "ran").unlink(missing_ok=True)
        policy = ["--policy", "policy.json"] if local else []
        return main(["run", *policy, *words, "--", *command]), (tmp_path / "ran").exists()

    return call


@pytest.fixture
def agent(live, request):
    return Agent(live, request.node.name)


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ("amount=100", (0, True)),
        ("amount:=25000.0", (0, True)),
        ("amount:=25000.000000000000000001", (77, False)),
        ("amount=200000", (77, False)),
        ("amount=$80k", (77, False)),
        ("other=1", (77, False)),
    ],
)
def test_the_command_runs_only_when_allowed(run, field, expected):
    assert run("transfer_funds", field) == expected


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["a", "b"], "not key=value"),
        (["a", "x=1", "x=2"], "twice"),
        (["a", "command=ls"], "command line itself"),
        (["a", "x:={"], "not valid JSON"),
        (["env=prod"], "name the action"),
        (["a", "--timeout", "nan"], "number of seconds"),
        (["a", "--policy", "missing.json"], "missing.json"),
        (["a", "--policy", ""], "name of a file"),
    ],
)
def test_bad_arguments_are_named_and_nothing_runs(run, capsys, words, message):
    assert run(*words) == (125, False)
    assert message in capsys.readouterr().err


def test_with_no_server_and_no_policy_nothing_runs(run, capsys):
    assert run("anything", local=False) == (125, False)
    assert "--policy FILE" in capsys.readouterr().err


def test_an_unreachable_server_stops_the_command(run):
    server = {"CHECKPOINT_BASE_URL": f"http://127.0.0.1:{free_port()}", "CHECKPOINT_API_KEY": "k"}
    assert run("anything", local=False, **server) == (77, False)


def test_rules_see_the_fields_and_the_command_line(run, tmp_path):
    when = """command == "touch ran -- 'a b'" and version == "1.20" and ok and len(hosts) == 2"""
    rules = [{"action": "deploy", "when": when, "verdict": "allow"}]
    policy_file(tmp_path, {"default": "stop", "rules": rules})
    words = ("deploy", "version=1.20", "--timeout", "1", "ok=true", 'hosts:=["a", "b"]')
    assert run(*words, command=("touch", "ran", "--", "a b")) == (0, True)
    assert run(*words) == (77, False)


def test_running_limits_need_a_file_and_then_hold_across_runs(run, tmp_path):
    policy_file(
        tmp_path, {"rules": [{"action": "a", "when": 'count("1h") > 1', "verdict": "stop"}]}
    )
    assert run("a") == (125, False)
    assert run("a", CHECKPOINT_AUDIT_FILE="log.jsonl") == (0, True)
    assert run("a") == (77, False)


def test_the_exit_code_is_the_commands(run):
    assert run("a", command=("sh", "-c", "exit 9"))[0] == 9
    assert run("a", command=("sh", "-c", "kill -9 $$"))[0] == 137
    assert run("a", command=("./policy.json",))[0] == 126
    assert run("a", command=("no-such-program",))[0] == 127
    assert run("a", command=())[0] == 125


def test_the_command_has_the_streams_and_not_the_key(agent):
    key = agent.project.api_key
    more = {"ALIAS": f"Bearer {key}", "KEPT": "yes", **agent.variables}
    done = finish("run", "look", "--", "sh", "-c", "cat; env", stdin="hello\n", **more)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("hello\n") and "KEPT=yes" in done.stdout
    assert key not in done.stdout


def test_an_approval_buys_one_run_of_that_command_line(run, agent):
    def again(**options):
        return run(*LARGE, "--timeout", "0", local=False, **options, **agent.variables)

    assert again() == (75, False)
    request = agent.decide()
    assert request["payload"] == {"amount": "80000", "command": "touch ran"}
    assert again(command=("touch", "ran", "more")) == (75, False)
    assert again() == (0, True)
    assert "succeeded" in json.dumps(agent.outcome(request))
    assert again() == (75, False)


def test_it_waits_then_forwards_signals_and_reports_the_failure(agent):
    script = "trap 'exit 5' TERM; echo up; while :; do sleep 0.05; done"
    with started("run", *LARGE, "--", "sh", "-c", script, **agent.variables) as process:
        assert agent.pending()["id"] in process.stderr.readline()
        request = agent.decide()
        assert process.stdout.readline() == "up\n"
        process.terminate()
        assert process.wait(30) == 5
    assert "failed" in json.dumps(agent.outcome(request))


def test_a_signal_during_the_wait_withdraws_the_request(agent):
    with started("run", *LARGE, "--", "echo", "ran", **agent.variables) as process:
        assert "waiting for approval" in process.stderr.readline()
        process.terminate()
        assert (process.wait(30), process.stdout.read()) == (128 + signal.SIGTERM, "")
    assert len(agent.requests("cancelled")) == 1


def test_ctrl_c_reaches_the_command_once(tmp_path):
    counter = (
        "import os, signal, time; r, w = os.pipe(); os.set_blocking(w, False);"
        "signal.set_wakeup_fd(w); signal.signal(2, lambda *_: None); print('up', flush=True);"
        "os.read(r, 1); time.sleep(0.3); os.write(w, b'.'); os._exit(len(os.read(r, 9)))"
    )
    terminal = (
        "import os, pty, sys\npid, fd = pty.fork()\n"
        "if not pid: os.execv(sys.argv[1], sys.argv[1:])\n"
        "os.read(fd, 99); os.write(fd, b'\\x03')\n"
        "sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))"
    )
    words = ["run", "--policy", policy_file(tmp_path), "a", "--", sys.executable, "-c", counter]
    command = [sys.executable, "-c", terminal, *commands.COMMAND, *words]
    done = subprocess.run(command, env=commands.variables(), capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (1, b"")


def test_the_quick_start_runs(agent, tmp_path):
    (script := tmp_path / "deploy.sh").write_text('#!/bin/sh\necho "deploying $1"\n')
    script.chmod(0o755)
    printed = subprocess.check_output(
        ["sh", "-c", commands.quick_start(commands.DOCS / "shell.md")],
        env=commands.variables(PATH=commands.on_path(tmp_path), **agent.variables),
        cwd=tmp_path,
    )
    assert printed == b"deploying production\n"
