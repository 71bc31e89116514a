/** The AI SDK's own loop, with a model that makes the scripted calls and then stops. */

import { generateText, simulateReadableStream, stepCountIs, type ToolSet } from "ai";
import { MockLanguageModelV3 } from "ai/test";

export type Call = [name: string, args: unknown];

const usage = {
  inputTokens: { total: 1, noCache: 1, cacheRead: 0, cacheWrite: 0 },
  outputTokens: { total: 1, text: 1, reasoning: 0 },
};

export function scriptedModel(calls: Call[]): MockLanguageModelV3 {
  const turn = (prompt: { role: string }[]) => {
    const answered = prompt.at(-1)?.role === "tool";
    const content = (answered ? [] : calls).map(([toolName, args], index) => ({
      type: "tool-call" as const,
      toolCallId: `call_${index}`,
      toolName,
      input: JSON.stringify(args),
    }));
    const unified = answered ? ("stop" as const) : ("tool-calls" as const);
    return { content, finishReason: { unified, raw: undefined }, usage };
  };
  return new MockLanguageModelV3({
    doGenerate: async ({ prompt }) => ({ ...turn(prompt), warnings: [] }),
    doStream: async ({ prompt }) => {
      const { content, ...end } = turn(prompt);
      const chunks = [...content, { type: "finish" as const, ...end }];
      return { stream: simulateReadableStream({ chunks }) };
    },
  });
}

/** The tools' results, as the model was given them in its last turn. */
export function toldTo(model: MockLanguageModelV3): string[] {
  const last = [...model.doGenerateCalls, ...model.doStreamCalls].at(-1)!.prompt.at(-1)!;
  if (last.role !== "tool") return [];
  return last.content.map(({ output: { value } }: any) =>
    typeof value === "string" ? value : JSON.stringify(value),
  );
}

export async function runAgent(tools: ToolSet, calls: Call[], abortSignal?: AbortSignal) {
  const model = scriptedModel(calls);
  await generateText({ model, tools, prompt: "Pay.", stopWhen: stepCountIs(3), abortSignal });
  return toldTo(model);
}
