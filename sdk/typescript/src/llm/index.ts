/**
 * Check the tool calls in a model's response, for agents that run their own loop.
 *
 * Each function takes a whole response, a message or a list of calls, and gives a CheckedCall for
 * every call that is yours to run, in order. None of them runs a tool, waits for an approver or
 * throws on a stop. No provider's package is imported.
 */

import { readAnthropic } from "./anthropic.js";
import type { CheckedCall } from "./checked-call.js";
import { checkAll, type ToolCallOptions } from "./checking.js";
import { readGemini } from "./gemini.js";
import { readOpenAI } from "./openai.js";

export { CheckedCall } from "./checked-call.js";
export type { ToolCallOptions } from "./checking.js";
export type { MalformedCode } from "./proposal.js";
export { ResponseError } from "./shapes.js";

/** Check the calls from Chat Completions, the Responses API or a compatible provider. */
export async function checkOpenAIToolCalls(
  response: object,
  options: ToolCallOptions = {},
): Promise<CheckedCall[]> {
  return checkAll(readOpenAI(response), options);
}

/** Check the `tool_use` blocks from Anthropic's Messages API. */
export async function checkAnthropicToolCalls(
  response: object,
  options: ToolCallOptions = {},
): Promise<CheckedCall[]> {
  return checkAll(readAnthropic(response), options);
}

/** Check the function calls from Gemini's generateContent, Live or Interactions API. */
export async function checkGeminiFunctionCalls(
  response: object,
  options: ToolCallOptions = {},
): Promise<CheckedCall[]> {
  return checkAll(readGemini(response), options);
}
