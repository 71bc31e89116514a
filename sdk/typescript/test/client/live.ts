// Run by tests/typescript/test_client.py, which starts the real server and names it in LIVE.
import assert from "node:assert/strict";
import { test } from "node:test";
import { CheckpointEscalated, type ClientOptions, guard, Verdict } from "../../src/index.js";
import { clientWith, stopped } from "./support.js";

const { baseUrl, apiKey, project, token, limitedKeys } = JSON.parse(process.env.LIVE!);
const hosted = (options: ClientOptions = {}) => clientWith({ baseUrl, apiKey, ...options });
const large = (recipient: string) => ({ amount: 80000, recipient });
const APPROVE = { decision: "approve" };
const LOWER = { ...APPROVE, edits: [{ path: ["amount"], value: 20000 }] };

async function asCfo(path: string, body?: object): Promise<any> {
  const response = await fetch(`${baseUrl}/v1/projects/${project}/escalations/${path}`, {
    method: body ? "POST" : "GET",
    headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
    body: JSON.stringify(body),
  });
  assert.ok(response.ok, await response.clone().text());
  return response.json();
}

/** A client whose escalations get this vote while it waits. */
const votedOn = (vote: object) =>
  hosted({ escalationHandler: (verdict) => void asCfo(`${verdict.escalationId}/votes`, vote) });

test("verdicts reach the audit log with exact numbers", async () => {
  const client = hosted({ agentId: "bot" });
  const allowed = await client.check("read", { wei_sent: 2n ** 70n }, { context: "why" });
  await stopped(client.check("drop"), /./);
  const refused = await client.refuse("pay", "cut_short");
  assert.equal(refused.reason, (await clientWith({}).refuse("pay", "cut_short")).reason);
  const [last, , first] = await client.auditLog.entries({ limit: 3, order: "desc" });
  assert.deepEqual([last?.logId, last?.rule], [refused.logId, "Malformed call"]);
  assert.deepEqual(
    [first?.logId, first?.agentId, first?.payload, first?.notes],
    [allowed.logId, "bot", { wei_sent: 2n ** 70n }, { context: "why" }],
  );
  assert.equal((await client.auditLog.verify()).ok, true);
});

test("one approval is one run", async () => {
  const client = hosted({ onEscalate: "return" });
  const asked = await Promise.all([1, 2].map(() => client.check("pay", large("once"))));
  await assert.rejects(asked[0]!.wait(0.05), CheckpointEscalated);
  const waits = Promise.allSettled(asked.map((verdict) => verdict.wait(30)));
  await asCfo(`${asked[0]!.escalationId}/votes`, APPROVE);
  assert.deepEqual((await waits).map((each) => each.status).sort(), ["fulfilled", "rejected"]);
  assert.equal(await client.isAllowed("pay", large("once")), false);
});

test("a denial quotes the approver", async () => {
  const client = votedOn({ decision: "deny", reason: "Unknown supplier" });
  await stopped(client.check("pay", large("denied")), /Unknown supplier\. Do not retry/);
});

test("a handler can withdraw but not allow", async () => {
  const yes = hosted({ escalationHandler: () => true });
  assert.equal(await yes.isAllowed("pay", large("handler")), false);
  const no = hosted({ escalationHandler: () => false });
  const { escalationId } = await stopped(no.check("pay", large("handler")), /handler/);
  assert.equal((await asCfo(escalationId!)).status, "cancelled");
});

test("an aborted wait leaves the request pending", async () => {
  const verdict = await hosted().check("pay", large("aborted"), { raiseOnStop: false });
  await assert.rejects(verdict.wait({ signal: AbortSignal.timeout(100) }), {
    name: "TimeoutError",
  });
  assert.equal((await asCfo(verdict.escalationId!)).status, "pending");
  assert.equal(await verdict.cancel("No longer needed"), true);
  await stopped(verdict.wait(), /withdrawn/);
});

test("a guard runs with the edits and reports the outcome", async () => {
  const client = votedOn(LOWER);
  const pay = guard("pay", (order: { amount: bigint }) => order.amount, { client, wait: true });
  assert.equal(await pay({ amount: 80000n }), 20000n);
  const [entry] = await client.auditLog.entries({ limit: 1, order: "desc" });
  assert.match(JSON.stringify(await asCfo(entry!.escalationId!)), /succeeded/);
  await stopped(client.check("pay", large("edited")), /20,?000/);
});

test("an approval is bound to the real arguments", async () => {
  const payloadFrom = () => large("bound");
  const pay = guard("pay", (account: string) => account, { client: hosted(), payloadFrom });
  await asCfo(`${((await pay("ours")) as Verdict).escalationId}/votes`, APPROVE);
  assert.ok((await pay("theirs")) instanceof Verdict);
  assert.equal(await pay("ours"), "ours");
  assert.ok((await pay("ours")) instanceof Verdict);
});

test("a wrong key is stopped even with failClosed off", async () => {
  await stopped(hosted({ apiKey: "cp_live_wrong", failClosed: false }).check("read"), /401/);
});

test("a rate limit slows checks, and stops one that cannot wait", async () => {
  const client = hosted({ apiKey: limitedKeys.briefly });
  const began = performance.now();
  await Promise.all([client.check("read"), client.check("read")]);
  assert.ok(performance.now() - began > 900);
  const hasty = hosted({ apiKey: limitedKeys.long, failClosed: false });
  await hasty.check("read");
  await stopped(hasty.check("read"), /limited to 1 check a minute/);
});
