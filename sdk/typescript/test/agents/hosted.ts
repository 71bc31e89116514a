/** Approvals by a person on a real server, which tests/typescript/test_adapters.py starts. */

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Client, checkAnthropicToolCalls, checkOpenAIToolCalls } from "../../src/index.js";
import { FRAMEWORKS, paymentAgent } from "./frameworks.js";

const { baseUrl, apiKey, project, token } = JSON.parse(process.env.LIVE ?? "{}");
const skip = !baseUrl && "needs a server: run pytest tests/typescript/test_adapters.py";

async function asCfo(path: string, body?: unknown): Promise<any> {
  const response = await fetch(`${baseUrl}/v1/projects/${project}/${path}`, {
    headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
    ...(body ? { method: "POST", body: JSON.stringify(body) } : {}),
  });
  assert.ok(response.ok, await response.clone().text());
  return response.json();
}

let agents = 0;

/** A client with an agent id of its own, and a vote on the latest thing that it asked for. */
function hosted() {
  const asked: string[] = [];
  const client = new Client({
    baseUrl,
    apiKey,
    agentId: `agent-${++agents}`,
    logger: { ...console, warn() {} },
    escalationHandler: (verdict) => void asked.push(verdict.escalationId!),
  });
  async function vote(decision: string, more = {}) {
    for (let tries = 0; !asked.length && tries < 1000; tries++) await sleep(10);
    await asCfo(`escalations/${asked.at(-1)}/votes`, { decision, ...more });
  }
  return { client, vote };
}

for (const framework of Object.keys(FRAMEWORKS)) {
  describe(`${framework} with a server`, { skip }, () => {
    test("allows, stops, escalates, and runs once for one approval", async () => {
      const { client, vote } = hosted();
      const { pay, ran } = paymentAgent(framework, { client });
      assert.equal(await pay(5), "Sent 5.");
      assert.match(await pay(500_000), /was stopped/);
      assert.match(await pay(80_000), /approval at http.*again with exactly the same arguments/);
      assert.equal(ran.length, 1);
      await vote("approve");
      assert.equal(await pay(80_000), "Sent 80000.");
      assert.match(await pay(80_000), /has not run/);
      assert.equal(ran.length, 2);
    });

    test("waits if asked to, and runs what the approver changed the call to", async () => {
      const { client, vote } = hosted();
      const { pay, ran } = paymentAgent(framework, { client, timeout: 30 });
      const edits = [{ path: ["amount"], value: 20_000 }];
      const [told] = await Promise.all([pay(80_000), vote("approve", { edits })]);
      assert.deepEqual([told, ran.length], ["Sent 20000.", 1]);
    });
  });
}

for (const framework of ["AI SDK generateText", "LangChain tool()"]) {
  describe(`${framework} with an approver`, { skip }, () => {
    test("an approval covers the input that payloadFrom leaves out", async () => {
      const { client, vote } = hosted();
      const payloadFrom = ({ amount }: any) => ({ amount });
      const { pay } = paymentAgent(framework, { client, payloadFrom });
      await pay(80_000, "acme");
      await vote("approve");
      assert.match(await pay(80_000, "other"), /has not run/);
      assert.equal(await pay(80_000, "acme"), "Sent 80000.");
    });

    test("the model hears of a wait that timed out, and of a denial", async () => {
      const { client, vote } = hosted();
      const { pay, ran } = paymentAgent(framework, { client, timeout: 0.05 });
      assert.match(await pay(80_000), /Tell the user that it is waiting for approval/);
      await vote("deny", { reason: "Wrong vendor" });
      assert.match(await pay(80_000), /Wrong vendor/);
      assert.deepEqual(ran, []);
    });
  });
}

describe("the model helpers with a server", { skip }, () => {
  test("an approval is spent once, and only by the tool that asked", async () => {
    const { client, vote } = hosted();
    const nameMap = { pay: "transfer_funds", refund: "transfer_funds" };
    const check = async (name: string) => {
      const block = { type: "tool_use", id: "a", name, input: { amount: 80_000 } };
      return (await checkAnthropicToolCalls([block], { client, nameMap }))[0]!;
    };
    const call = await check("pay");
    assert.ok((await call.wait(0)).escalated);
    await vote("approve");
    assert.ok((await check("refund")).escalated);
    assert.ok((await call.wait(30)).allowed);
    const again = await check("pay");
    assert.ok(again.escalated);
    await vote("deny");
    assert.ok((await again.wait(30)).stopped);
  });

  test("a malformed call is a stop in the server's log", async () => {
    const { client } = hosted();
    const broken = { id: "a", function: { name: "lookup", arguments: '{"q": ' } };
    const [call] = await checkOpenAIToolCalls([broken], { client });
    const [entry] = await client.auditLog.entries({ limit: 1, order: "desc" });
    assert.deepEqual(
      [entry!.logId, entry!.verdict, entry!.rule],
      [call!.verdict.logId, "stop", "Malformed call"],
    );
  });
});
