import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { describe, test } from "node:test";
import {
  Client,
  checkAnthropicToolCalls,
  checkGeminiFunctionCalls,
  checkOpenAIToolCalls,
  Policy,
  parseExact,
  rule,
  stringifyExact,
} from "../src/index.js";

const file = new URL("../../conformance/tool_calls.json", import.meta.url);
const shared: any = parseExact(readFileSync(file, "utf8"));
const HELPERS: Record<string, typeof checkOpenAIToolCalls> = {
  openai: checkOpenAIToolCalls,
  anthropic: checkAnthropicToolCalls,
  gemini: checkGeminiFunctionCalls,
};

const logger = { ...console, warn() {} };
const newClient = (policy = shared.policy) => new Client({ policy, logger });
const chatCall = (name: string, args: unknown) => ({
  id: "a",
  type: "function",
  function: { name, arguments: typeof args === "string" ? args : JSON.stringify(args) },
});
async function checkOne(name: string, args: unknown, options = {}) {
  return (
    await checkOpenAIToolCalls(chatCall(name, args), { client: newClient(), ...options })
  )[0]!;
}

describe("the cases that every SDK must pass", () => {
  for (const each of shared.cases) {
    test(`${each.provider}: ${each.name}`, async () => {
      const [client, before] = [newClient(), stringifyExact(each.response)];
      const checking = HELPERS[each.provider]!(each.response, { client, nameMap: each.name_map });
      if (each.error) {
        const message = each.error === "stream" ? /^This is a stream/ : /cannot be read from/;
        await assert.rejects(checking, { name: "ResponseError", message });
        assert.deepEqual(await client.auditLog.entries(), []);
        return;
      }
      const calls = await checking;
      const entries = await client.auditLog.entries();
      assert.deepEqual([calls.length, entries.length], [each.calls.length, each.calls.length]);
      for (const [at, call] of calls.entries()) {
        const { result, ...expected } = each.calls[at];
        const { id, name, args, choice, namespace, malformed } = call;
        const { verdict, action } = call.verdict;
        assert.deepEqual(
          { id, name, args, choice, namespace, malformed, verdict, action },
          { action: expected.name, choice: 0, namespace: null, malformed: null, ...expected },
        );
        assert.deepEqual(
          [call.allowed, call.stopped, call.escalated],
          ["allow", "stop", "escalate"].map((outcome) => outcome === expected.verdict),
        );
        assert.deepEqual([entries[at]!.action, entries[at]!.verdict], [action, verdict]);
        if (malformed) {
          assert.equal(call.verdict.rule, shared.malformed.rule);
          assert.equal(call.verdict.reason, shared.malformed.reasons[malformed]);
        }
        if (result) {
          const filled = JSON.stringify(result, (_, v) => (v === "$message" ? call.message : v));
          const made = call.allowed ? call.toolResult("done") : call.toolResult();
          assert.deepEqual(made, JSON.parse(filled));
        }
      }
      assert.equal(stringifyExact(each.response), before);
    });
  }
});

test("payloadFrom chooses what is checked, and cannot change what will run", async () => {
  const inCents = (args: any) => Object.assign(args, { amount: args.cents / 100 });
  for (const payloadFrom of [inCents, { pay: inCents }]) {
    const nameMap = { pay: "transfer_funds" };
    const call = await checkOne("pay", { cents: 8_000_000 }, { payloadFrom, nameMap });
    assert.deepEqual([call.escalated, call.args], [true, { cents: 8_000_000 }]);
  }
  assert.ok((await checkOne("toString", {}, { payloadFrom: { pay: inCents } })).allowed);
});

test("a payloadFrom that fails stops the call", async () => {
  const faults = [(args: any) => args.no.such, () => undefined, () => 5, () => Promise.reject(1)];
  for (const payloadFrom of faults) {
    const call = await checkOne("lookup", {}, { payloadFrom });
    assert.deepEqual([call.stopped, call.malformed, call.args], [true, "payload_failed", null]);
  }
});

test("a mistake in the options is thrown before anything is checked", async () => {
  const client = newClient();
  const mistakes: any[] = [
    { name_map: {} },
    { nameMap: new Map() },
    { nameMap: { pay: "" } },
    { payloadFrom: async () => ({}) },
    { payloadFrom: { pay: "amount" } },
    { client: {} },
    { onBehalfOf: "nobody" },
  ];
  for (const mistake of mistakes) {
    const checking = checkOpenAIToolCalls([chatCall("lookup", {})], { client, ...mistake });
    await assert.rejects(checking, { name: /ConfigurationError|PayloadError/ });
  }
  assert.deepEqual(await client.auditLog.entries(), []);
});

test("an integer beyond a double is judged and handed on exactly", async () => {
  const client = newClient(
    new Policy([rule("mint", { when: "wei > 9007199254740992", verdict: "stop" })]),
  );
  const call = await checkOne("mint", '{"wei": 9007199254740993}', { client });
  assert.deepEqual([call.stopped, call.args], [true, { wei: 9007199254740993n }]);
});

test("the calls of one response count towards a running limit in order", async () => {
  const client = newClient(
    new Policy([rule("pay", { when: 'total(amount, "1h") > 100', verdict: "stop" })]),
  );
  const proposed = [60, 60, 40].map((amount) => chatCall("pay", { amount }));
  const calls = await checkOpenAIToolCalls(proposed, { client });
  assert.deepEqual(
    calls.map((call) => call.allowed),
    [true, false, true],
  );
});

test("arguments that are huge, endlessly nested or circular are stopped", async () => {
  const circular: any = {};
  circular.self = circular;
  const block = { type: "tool_use", id: "a", name: "lookup", input: circular };
  const calls = [
    await checkOne("lookup", { text: "x".repeat(2 ** 20) }),
    await checkOne("lookup", "[".repeat(100_000)),
    ...(await checkAnthropicToolCalls(block, { client: newClient() })),
  ];
  for (const call of calls) assert.equal(call.malformed, "unusable_arguments");
});

test("a client's own class is read by its data, and args is a copy", async () => {
  const functionCall = { name: "transfer_funds", args: { amount: 5 }, id: undefined };
  class GenerateContentResponse {
    candidates = [{ content: { role: "model", parts: [{ functionCall }] } }];
    get text(): string {
      throw new Error("There is no text.");
    }
  }
  const client = newClient();
  const [call] = await checkGeminiFunctionCalls(new GenerateContentResponse(), { client });
  functionCall.args.amount = 80_000;
  assert.deepEqual([call!.allowed, call!.args, call!.raw], [true, { amount: 5 }, functionCall]);
});

test("a promise, a stream, a Map or an HTTP response is an error, not an empty list", async () => {
  for (const helper of Object.values(HELPERS)) {
    await assert.rejects(helper(Promise.resolve({})), /await the model's response/);
    await assert.rejects(helper((async function* () {})()), /is a stream/);
    for (const other of [new Map([["choices", []]]), new Response("{}"), undefined, [[]]]) {
      await assert.rejects(helper(other as object), { name: "ResponseError" });
    }
  }
});

test("toolResult takes whatever a tool returned, and needs it when the call is allowed", async () => {
  const call = await checkOne("lookup", {});
  assert.throws(() => call.toolResult(), /run it, and pass its output/);
  assert.equal(call.toolResult(undefined).content, "null");
  assert.equal(call.toolResult({ wei: 5n, ids: new Set([1]) }).content, '{"wei":"5","ids":[1]}');
  const messages: { role: "tool"; content: string }[] = [call.toolResult("done")];
  assert.equal(messages[0]!.content, "done");
});

test("wait gives a local escalation back as it is", async () => {
  assert.ok((await (await checkOne("transfer_funds", { amount: 80_000 })).wait(1)).escalated);
});

test("an MCP approval needs no output, and a null output never hides a stop's reason", async () => {
  const request = { type: "mcp_approval_request", id: "a", name: "lookup", arguments: "{}" };
  const [allowed] = await checkOpenAIToolCalls(request, { client: newClient() });
  assert.equal(allowed!.toolResult().approve, true);
  const stopped = await checkOne("export_records", { pii_rows: 45_000 });
  assert.equal(stopped.toolResult(null).content, stopped.message);
});
