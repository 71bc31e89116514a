import assert from "node:assert/strict";
import { appendFileSync, readFileSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { Policy, rule } from "../src/index.js";
import { folder, local, stopped } from "./client/support.js";

async function written(t: TestContext) {
  const auditFile = join(folder(t), "audit.jsonl");
  const client = local({ auditFile });
  for (const amount of [11, 22, 33]) await client.check("pay", { amount });
  const lines = readFileSync(auditFile, "utf8").split(/(?<=\n)/) as [string, string, string];
  return { auditFile, client, lines };
}

test("verification finds an edited, removed or reordered entry", async (t) => {
  const { auditFile, lines } = await written(t);
  const [a, b, c] = lines;
  assert.equal(statSync(auditFile).mode & 0o777, 0o600);
  const edits = [b.replace(":22}", ":23}"), b.replace("allow", "stop"), "", c + b, "junk\n"];
  for (const middle of edits) {
    writeFileSync(auditFile, a + middle + c);
    const { ok, firstBad } = await local({ auditFile }).auditLog.verify();
    assert.deepEqual([ok, firstBad], [false, 2]);
  }
  writeFileSync(auditFile, `\uFEFF${lines.join("").replaceAll("\n", "\r\n")}`);
  assert.equal((await local({ auditFile }).auditLog.verify()).entries, 3);
});

test("the writer notices a cut tail, and stops", async (t) => {
  const { auditFile, client, lines } = await written(t);
  writeFileSync(auditFile, lines[0]);
  assert.equal((await client.auditLog.verify()).firstBad, 2);
  await stopped(client.check("any"), /removed from the end/);
});

test("a crash's torn line and abandoned lock are cleared", async (t) => {
  const { auditFile, client } = await written(t);
  appendFileSync(auditFile, '{"entry":"{\\"v');
  writeFileSync(`${auditFile}.lock`, "gone");
  utimesSync(`${auditFile}.lock`, 0, 0);
  await client.check("last");
  assert.equal((await client.auditLog.verify()).entries, 4);
  const latest = await client.auditLog.entries({ limit: 2, order: "desc" });
  const numbers = latest.map((entry) => entry.number);
  assert.deepEqual(numbers, [4, 3]);
});

test("a file that is not a log is left alone, and the check is stopped", async (t) => {
  const auditFile = join(folder(t), "notes.txt");
  writeFileSync(auditFile, "my notes");
  await stopped(local({ auditFile }).check("any"), /could not be written/);
  assert.equal(readFileSync(auditFile, "utf8"), "my notes");
});

test("clients that share a file share one chain and one cap", async (t) => {
  const auditFile = join(folder(t), "audit.jsonl");
  const policy = new Policy([rule("pay", { when: 'count("1h") > 7', verdict: "stop" })]);
  const clients = [1, 2, 3].map(() => local({ auditFile, policy }));
  const calls = clients.flatMap((client) => [1, 2, 3, 4, 5].map(() => client.isAllowed("pay")));
  assert.equal((await Promise.all(calls)).filter(Boolean).length, 7);
  const { ok, entries } = await clients[0]!.auditLog.verify();
  assert.deepEqual([ok, entries], [true, 15]);
});
