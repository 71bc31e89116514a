"""The SDK's node:test files, and the check that keeps the engine apart from the client."""

import re
import shutil
from pathlib import Path

import pytest

from tests.typescript.toolchain import SDK, attempt, require_node, run_typescript

# Every file runs, here unless a neighbour names it because it needs some set-up.
WRAPPERS = "".join(each.read_text() for each in Path(__file__).parent.glob("*.py"))
SUITES = sorted(each.name for each in SDK.glob("test/*.test.ts") if each.name not in WRAPPERS)


@pytest.mark.parametrize("name", SUITES)
def test_node_suite_passes(name):
    printed = run_typescript(f"test/{name}")
    assert re.search(r"\bpass [1-9]", printed), printed


def test_the_layer_check_refuses_an_engine_that_uses_the_client_or_node(tmp_path):
    require_node()
    shutil.copytree(SDK / "src", tmp_path / "src")
    for name in ("package.json", "tsconfig.json", "tsconfig.engine.json"):
        shutil.copy(SDK / name, tmp_path)
    (tmp_path / "src/outside.ts").write_text("export const outside = 1;")
    tsc = ("node", SDK / "node_modules/typescript/bin/tsc", "-p", "tsconfig.engine.json")
    for line, named in [
        ('export { outside } from "../outside.js";', "outside.ts"),
        ('export { readFileSync } from "node:fs";', "node:fs"),
    ]:
        (tmp_path / "src/engine/stray.ts").write_text(line)
        done = attempt(*tsc, cwd=tmp_path)
        assert done.returncode and named in done.stdout, done.stdout
