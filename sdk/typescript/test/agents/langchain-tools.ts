import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { RunnableLambda } from "@langchain/core/runnables";
import { DynamicStructuredTool, Tool, tool } from "@langchain/core/tools";
import { convertToOpenAITool } from "@langchain/core/utils/function_calling";
import { z } from "zod";
import { CheckpointStopped, wrapLangChainTool } from "../../src/index.js";
import { description, name, schema, TransferTool } from "./frameworks.js";
import { runAgent } from "./langchain.js";
import { localClient, logged } from "./local.js";

const fields = { name, description, schema };
const send = async ({ amount }: { amount: number }) => `Sent ${amount}.`;
const transfer = tool(send, fields);
const args = (amount: number) => ({ amount, recipient: "acme" });
const toolCall = (amount: number): any => ({
  type: "tool_call",
  id: "c1",
  name,
  args: args(amount),
});

async function last(stream: AsyncIterable<unknown>) {
  let item: unknown;
  for await (item of stream);
  return item;
}

const WAYS: Record<string, (gated: any, amount: number) => Promise<unknown>> = {
  invoke: (gated, amount) => gated.invoke(args(amount)),
  "a tool call": (gated, amount) => gated.invoke(toolCall(amount)),
  batch: (gated, amount) => gated.batch([args(amount)]),
  stream: async (gated, amount) => last(await gated.stream(args(amount))),
  streamEvents: (gated, amount) => last(gated.streamEvents(args(amount), { version: "v2" })),
  pipe: (gated, amount) => RunnableLambda.from(args).pipe(gated).invoke(amount),
  call: (gated, amount) => gated.call(args(amount)),
  func: (gated, amount) => gated.func(args(amount)),
  withConfig: (gated, amount) => gated.withConfig({ tags: ["x"] }).invoke(args(amount)),
};

describe("wrapLangChainTool", () => {
  for (const [way, use] of Object.entries(WAYS)) {
    test(`${way} is checked, once`, async () => {
      let runs = 0;
      const client = localClient();
      const gated = wrapLangChainTool(
        tool(async () => `${++runs}`, fields),
        { client },
      );
      await assert.rejects(use(gated, 500_000), CheckpointStopped);
      await use(gated, 5);
      assert.equal(runs, 1);
      assert.deepEqual((await logged(client)).sort(), [`${name} allow`, `${name} stop`]);
    });
  }

  test("keeps the tool's class, type and definition, and leaves the original", async () => {
    const others = [new TransferTool(send), RunnableLambda.from(send).asTool(fields)];
    for (const original of [transfer, ...others] as (typeof transfer)[]) {
      const gated = wrapLangChainTool(original, { client: localClient() });
      assert.equal(gated.constructor, original.constructor);
      assert.deepEqual(convertToOpenAITool(gated), convertToOpenAITool(original));
      const sent: string = await original.invoke(args(500_000));
      assert.equal(sent, "Sent 500000.");
      await assert.rejects(gated.invoke(args(500_000)), CheckpointStopped);
    }
    // @ts-expect-error The input has no such field.
    wrapLangChainTool(transfer, { payloadFrom: (input) => ({ amount: input.cents }) });
  });

  test("action renames the check, and payloadFrom gets the run's config", async () => {
    const gated = wrapLangChainTool(tool(send, { ...fields, name: "pay" }), {
      action: name,
      client: localClient(),
      payloadFrom: ({ amount }, config) => ({
        amount: amount * Number(config?.configurable?.rate),
      }),
    });
    assert.equal(gated.name, "pay");
    assert.equal(await gated.invoke(args(5), { configurable: { rate: 1 } }), "Sent 5.");
    await assert.rejects(gated.invoke(args(5), { configurable: { rate: 1e6 } }), /Too much/);
  });

  test("a tool that takes one string is checked as input", async () => {
    class Search extends Tool {
      name = "search";
      description = "Search.";
      protected async _call(query: string) {
        return query;
      }
    }
    for (const search of [new Search(), tool((query: string) => query, { name: "search" })]) {
      const gated = wrapLangChainTool(search as Search, { client: localClient() });
      assert.equal(await gated.invoke("weather"), "weather");
      await assert.rejects(gated.invoke("salaries"), CheckpointStopped);
    }
  });

  test("rules see a value after the schema has transformed it", async () => {
    const inThousands = z.object({ amount: z.number().transform((each) => each * 1000) });
    const gated = wrapLangChainTool(tool(send, { name, schema: inThousands }), {
      client: localClient(),
    });
    assert.equal(await gated.invoke({ amount: 2 }), "Sent 2000.");
    await assert.rejects(gated.invoke({ amount: 200 }), CheckpointStopped);
  });

  test("a JSON Schema tool with an artifact, as MCP adapters make, gets the sentence", async () => {
    const remote = new DynamicStructuredTool({
      ...fields,
      schema: { type: "object", properties: { amount: { type: "number" } } },
      responseFormat: "content_and_artifact",
      func: async () => ["Sent.", { receipt: 1 }],
    });
    const gated = wrapLangChainTool(remote, { client: localClient() });
    const message: any = await gated.invoke(toolCall(5));
    assert.deepEqual(message.artifact, { receipt: 1 });
    assert.match(`${await runAgent([gated], [[name, args(80_000)]])}`, /^\w+ has not run/);
  });

  test("a generator tool keeps its events and its result", async () => {
    async function* progress() {
      yield "Sending.";
      return "Sent.";
    }
    const events: unknown[] = [];
    const callbacks = [{ handleToolEvent: (event: unknown) => events.push(event) }];
    const gated = wrapLangChainTool(tool(progress, fields), { client: localClient() });
    assert.equal(await gated.invoke(args(5), { callbacks }), "Sent.");
    await assert.rejects(gated.invoke(args(500_000), { callbacks }), CheckpointStopped);
    assert.deepEqual(events, ["Sending."]);
  });

  test("whatever could not be gated is refused when it is wrapped", () => {
    const others = [null, send, {}, [transfer], fields, RunnableLambda.from(send), TransferTool];
    for (const other of others as any[]) {
      const message = /takes one LangChain tool/;
      assert.throws(() => wrapLangChainTool(other), { name: "ConfigurationError", message });
    }
    for (const method of ["invoke", "call", "batch"]) {
      class Shortcut extends TransferTool {}
      Object.assign(Shortcut.prototype, { [method]: send });
      const patched = Object.assign(new TransferTool(send), { [method]: send });
      for (const own of [new Shortcut(send), patched]) {
        assert.throws(() => wrapLangChainTool(own), new RegExp(`has its own ${method}`));
      }
    }
  });
});
