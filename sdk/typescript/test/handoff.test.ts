import assert from "node:assert/strict";
import { test } from "node:test";
import { SCHEMA } from "../src/handoff/schema.generated.js";
import { KEYWORDS } from "../src/handoff/structure.js";
import { CheckpointError, validateHandoff } from "../src/index.js";

const minimal = {
  opencheckpoint: "0.1",
  id: "urn:example:1",
  created_at: "2026-03-01T12:00:00Z",
  source: { producer: { name: "agent" } },
  task: { objective: "Pay.", status: "active" },
};

test("values, text and bytes are all read", () => {
  const text = JSON.stringify(minimal);
  const bytes = new TextEncoder().encode(text);
  const clean = { valid: true, outcome: "valid", errors: [], warnings: [] };
  for (const source of [minimal, text, `\ufeff${text}`, bytes, bytes.buffer, Buffer.from(text)]) {
    assert.deepEqual(validateHandoff(source), clean);
  }
});

test("what JSON cannot hold is a finding, not an exception", () => {
  const loop: any = {};
  loop.self = loop;
  for (const source of [loop, { n: 1n }, undefined, null, '"\ud800"']) {
    assert.equal(validateHandoff(source).outcome, "schema");
  }
  const { errors } = validateHandoff({ ...minimal, extensions: { "a.b/c": [Number.NaN] } });
  assert.equal(errors[0]?.path, "/extensions/a.b~1c/0");
});

test("__proto__ is a name like any other", () => {
  const { errors } = validateHandoff(`{"__proto__": ${JSON.stringify(minimal)}}`);
  assert.match(errors[0]!.message, /^Add "opencheckpoint"/);
  assert.match(errors[1]!.message, /^"__proto__" is not a member/);
});

test("a misspelt member gets a suggestion", () => {
  const { errors } = validateHandoff({ ...minimal, statments: [] });
  assert.match(errors[0]!.message, /Did you mean "statements"/);
});

test("a parent that is no hand-off throws", () => {
  assert.throws(() => validateHandoff(minimal, "{}"), CheckpointError);
});

test("the schema uses no keyword that the interpreter would pass over", () => {
  const passive = [
    "$schema",
    "$comment",
    "$defs",
    "title",
    "description",
    "format",
    "then",
    "else",
  ];
  function visit(part: any): void {
    for (const [name, value] of Object.entries<any>(part)) {
      assert.ok(name in KEYWORDS || passive.includes(name), name);
      if (name === "additionalProperties") assert.equal(value, false);
      if (["$defs", "properties", "allOf", "anyOf"].includes(name)) {
        Object.values(value).forEach(visit);
      } else if (typeof value === "object" && !Array.isArray(value)) visit(value);
    }
  }
  visit(SCHEMA);
});
