import json
import os
from pathlib import Path

import pytest
from opencheckpoint import load
from opencheckpoint.cli import main

from tests.support.handoffs import minimal

PAY = {"id": "pay", "kind": "action", "description": "Pay.", "status": "planned"}
BANK = {"id": "bank", "kind": "tool", "name": "bank", "necessity": "required"}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def command(line, **members):
        Path("a.json").write_text(json.dumps(minimal(**members)))
        status, (out, err) = main(line.split()), capsys.readouterr()
        return status, json.loads(out) if "--json" in line else out + err

    return command


def test_validate_prints_the_findings_as_json(run):
    assert run("validate a.json --json") == (0, {"valid": True, "errors": [], "warnings": []})
    status, report = run("validate a.json --json", id="")
    [error] = report["errors"]
    assert (status, report["valid"], error["code"], error["path"]) == (1, False, None, "/id")
    status, report = run("validate a.json --parent a.json --json")
    assert (status, report["errors"][0]["code"]) == (1, "OCP-T002")


@pytest.mark.parametrize("name", ["validate", "inspect", "render", "fork"])
def test_every_command_refuses_an_invalid_or_missing_file(run, name):
    status, said = run(f"{name} a.json", extensions={"\x1b[2J": [float("nan")]})
    assert status == 1 and "Not valid." in said and "\x1b" not in said
    assert run(f"{name} b.json") == (2, "opencheckpoint: b.json: No such file or directory\n")


def test_inspect_says_whether_this_environment_can_continue(run):
    def outcome(options):
        status, said = run(
            f"inspect a.json --json {options}", continuation={"requirements": [BANK]}
        )
        return status, said["verdict"]

    assert outcome("") == (0, "needs_checks")
    assert outcome("--have bank") == (0, "can_continue")
    assert outcome("--have shell") == (3, "cannot_continue")


def test_verifying_needs_a_configured_server(run):
    status, said = run("inspect a.json --verify")
    assert status == 2 and "CHECKPOINT_BASE_URL" in said


def test_fork_writes_branches_of_which_one_owns_the_action(run):
    status, said = run("fork a.json --count 3 --owner 2 --out out --json", operations=[PAY])
    branches = [load(each["file"], load("a.json")) for each in said["forks"]]
    assert (status, [each["owner"] for each in said["forks"]]) == (0, [False, True, False])
    assert [len(branch.warnings) for branch in branches] == [0, 1, 0]
    assert run("fork a.json --count 2 --owner 3")[0] == 2


def test_the_brief_the_skill_and_the_schema_are_printed(run):
    assert "Pay the freight invoice." in run("render a.json --json")[1]["brief"]
    assert run("skill")[1].startswith("---\nname: ")
    assert json.loads(run("schema")[1])["properties"]["opencheckpoint"] == {"const": "0.1"}


def test_a_reader_that_stops_early_does_not_change_the_status(monkeypatch):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe:
        monkeypatch.setattr("sys.stdout", pipe)
        assert main(["schema"]) == 0
