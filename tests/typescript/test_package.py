"""The package as a user gets it: packed, then installed outside the checkout."""

import json
import re
import shutil

import pytest

from tests.support.environments import ROOT
from tests.typescript.toolchain import SDK, require_node, run

SNIPPET = re.search(r"```ts\n(.*?)```", (SDK / "README.md").read_text(), re.DOTALL)[1]
IMPORT, BODY = SNIPPET.split("\n", 1)
REQUIRE = re.sub(r"import (.*) from (.*);", r"const \1 = require(\2);", IMPORT)
PROGRAM = f"""
async function pay(amount) {{
{BODY}
  return "paid";
}}
const both = [pay(25000), pay(25001).catch((error) => error.name)];
Promise.all(both).then((all) => console.log(...all));
"""
TYPED = """
import { type Decision, guard, CheckpointStopped, type Verdict } from "checkpoint-sdk";
export const verdict: Promise<Verdict> = check("read", { rows: 1n });
export const decision: Decision = new Policy([], { default: "stop" }).evaluate("read", {});
export const guarded = guard("read", async (input: { rows: number }) => input.rows);
export const why = (error: unknown) => error instanceof CheckpointStopped && error.verdict.reason;
// @ts-expect-error
export const misspelt = () => rule("read", { verdict: "deny" });
"""
BOTH = """
import assert from "node:assert/strict";
import { createRequire } from "node:module";
import * as esm from "checkpoint-sdk";

const cjs = createRequire(import.meta.url)("checkpoint-sdk");
assert.deepEqual(Object.keys(esm), Object.keys(cjs).sort());
for (const name of Object.keys(cjs)) assert.equal(esm[name], cjs[name], name);
cjs.setPolicy(new esm.Policy([cjs.rule("drop", { verdict: "stop" })]));
await assert.rejects(esm.check("drop"), cjs.CheckpointStopped);
console.log("shared");
"""


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    require_node()
    source, app = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("app")
    built = shutil.ignore_patterns("node_modules", "dist")
    shutil.copytree(SDK, source, ignore=built, dirs_exist_ok=True)
    (source / "node_modules").symlink_to(SDK / "node_modules")
    run("npm", "pack", "--pack-destination", app, cwd=source)
    (app / "package.json").write_text('{"private": true}')
    run("npm", "install", "--offline", "--no-audit", "--no-fund", *app.glob("*.tgz"), cwd=app)
    return app


@pytest.mark.parametrize(
    ("name", "first_line"), [("app.mjs", IMPORT), ("app.cjs", REQUIRE)], ids=["import", "require"]
)
def test_the_readme_snippet_allows_and_escalates(app, name, first_line):
    (app / name).write_text(first_line + PROGRAM)
    assert run("node", name, cwd=app) == "paid CheckpointEscalated\n"


def test_a_strict_consumer_compiles_without_the_types_of_node_or_any_framework(app):
    program = IMPORT + PROGRAM.replace("pay(amount)", "pay(amount: number)") + TYPED
    files = ["typed.mts", "typed.cts"]
    for name in files:
        (app / name).write_text(program)
    options = {
        "strict": True,
        "exactOptionalPropertyTypes": True,
        "skipLibCheck": False,
        "module": "node16",
        "target": "es2022",
        "types": [],
    }
    (app / "tsconfig.json").write_text(json.dumps({"compilerOptions": options, "files": files}))
    run("node", SDK / "node_modules/typescript/bin/tsc", cwd=app)
    for name in ("typed.mjs", "typed.cjs"):
        assert run("node", name, cwd=app) == "paid CheckpointEscalated\n"


def test_import_and_require_share_one_client_and_one_set_of_errors(app):
    (app / "both.mjs").write_text(BOTH)
    assert run("node", "both.mjs", cwd=app) == "shared\n"


def test_it_installs_alone_with_its_licence(app):
    assert [each.name for each in (app / "node_modules").glob("[!.]*")] == ["checkpoint-sdk"]
    installed = app / "node_modules/checkpoint-sdk"
    names = {each.name for each in installed.iterdir()}
    assert names == {"LICENSE", "README.md", "dist", "package.json"}
    assert (installed / "LICENSE").read_text() == (ROOT / "LICENSE").read_text()


def test_the_lock_file_names_no_registry():
    packages = json.loads((SDK / "package-lock.json").read_text())["packages"]
    assert packages and not [name for name, each in packages.items() if "resolved" in each]
