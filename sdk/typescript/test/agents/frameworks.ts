/** One payment tool, wrapped for each framework and put in that framework's agent loop. */

import { RunnableLambda } from "@langchain/core/runnables";
import { tool as langChainTool, StructuredTool } from "@langchain/core/tools";
import { stepCountIs, streamText, tool as vercelTool } from "ai";
import { z } from "zod";
import { type ToolOptions, wrapLangChainTool, wrapVercelTools } from "../../src/index.js";
import * as langchain from "./langchain.js";
import * as vercel from "./vercel.js";

export const schema = z.object({
  amount: z.number(),
  recipient: z.string(),
  currency: z.string().default("USD"),
});
export type Transfer = z.output<typeof schema>;
export const name = "transfer_funds";
export const description = "Send money.";

type Body = (input: Transfer) => Promise<string>;
/** Runs the agent once, and gives what the model was told. */
type Agent = (calls: vercel.Call[], signal?: AbortSignal) => Promise<string[]>;

const vercelTools = (execute: Body, options: ToolOptions) =>
  wrapVercelTools({ [name]: vercelTool({ description, inputSchema: schema, execute }) }, options);

function inLangChain(make: (body: Body) => any) {
  return (body: Body, options: ToolOptions): Agent => {
    const tools = [wrapLangChainTool(make(body), options)];
    return (calls, signal) => langchain.runAgent(tools, calls, signal);
  };
}

export class TransferTool extends StructuredTool {
  name = name;
  schema = schema;
  readonly #body: Body;
  readonly #description = description;

  constructor(body: Body) {
    super();
    this.#body = body;
  }

  get description() {
    return this.#description;
  }

  protected _call(input: Transfer) {
    return this.#body(input);
  }
}

export const FRAMEWORKS: Record<string, (body: Body, options: ToolOptions) => Agent> = {
  "AI SDK generateText": (body, options) => {
    const tools = vercelTools(body, options);
    return (calls, signal) => vercel.runAgent(tools, calls, signal);
  },
  "AI SDK streamText": (body, options) => {
    const tools = vercelTools(body, options);
    return async (calls, abortSignal) => {
      const model = vercel.scriptedModel(calls);
      const stopWhen = stepCountIs(3);
      await streamText({ model, tools, prompt: "Pay.", stopWhen, abortSignal }).consumeStream();
      return vercel.toldTo(model);
    };
  },
  "LangChain tool()": inLangChain((body) => langChainTool(body, { name, description, schema })),
  "LangChain subclass": inLangChain((body) => new TransferTool(body)),
  "LangChain asTool()": inLangChain((body) =>
    RunnableLambda.from<any, string>(body).asTool({ name, description, schema }),
  ),
};

/** An agent in one framework, and the calls that its tool has really run. */
export function paymentAgent(framework: string, options: ToolOptions) {
  const ran: Transfer[] = [];
  const agent = FRAMEWORKS[framework]!(async (input) => {
    ran.push(input);
    return `Sent ${input.amount}.`;
  }, options);
  const pay = async (amount: number, recipient = "acme", signal?: AbortSignal) =>
    (await agent([[name, { amount, recipient }]], signal))[0] ?? "";
  return { agent, pay, ran };
}
