/** LangChain's own agent, with a model that makes the scripted calls and then stops. */

import { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { AIMessage, type BaseMessage } from "@langchain/core/messages";
import { createAgent } from "langchain";
import type { Call } from "./vercel.js";

for (const name of Object.keys(process.env)) {
  if (/^LANG(SMITH|CHAIN)_/.test(name)) delete process.env[name];
}

export class ScriptedModel extends BaseChatModel {
  /** The tools' results, as the model was given them in its last turn. */
  told: string[] = [];

  constructor(private readonly calls: Call[]) {
    super({});
  }

  _llmType() {
    return "scripted";
  }

  override bindTools() {
    return this;
  }

  async _generate(messages: BaseMessage[]) {
    this.told = messages.filter((each) => each.type === "tool").map((each) => each.text);
    const tool_calls = (this.told.length ? [] : this.calls).map(([name, args], index) => ({
      id: `call_${index}`,
      name,
      args: args as Record<string, unknown>,
    }));
    return { generations: [{ text: "", message: new AIMessage({ content: "", tool_calls }) }] };
  }
}

export async function runAgent(tools: any[], calls: Call[], signal?: AbortSignal) {
  const model = new ScriptedModel(calls);
  const messages = [{ role: "user", content: "Pay." }];
  await createAgent({ model, tools }).invoke({ messages }, { signal });
  return model.told;
}
