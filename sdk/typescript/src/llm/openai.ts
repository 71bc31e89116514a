/** Chat Completions, from OpenAI and the providers that copy its shape. */

import { asText, type Proposal } from "./proposal.js";
import { freeText, readItem, readResponse, requireProse } from "./responses.js";
import {
  type Fields,
  fields,
  filled,
  listed,
  misfit,
  oneOf,
  refuseForeign,
  streamed,
  unreadable,
  word,
} from "./shapes.js";

const WANTED = "it is not an OpenAI response, choice, assistant message or tool call";
const CUT = ["length", "model_length", "max_tokens", "content_filter", "error"];

export function readOpenAI(response: unknown): Proposal[] {
  return Array.isArray(response) ? response.flatMap(readAny) : readAny(response, 0);
}

function readAny(value: unknown, place: number): Proposal[] {
  const found = fields(value);
  const kind = word(found.type) ?? "";
  if ("delta" in found || kind.startsWith("response.") || word(found.object)?.includes("chunk")) {
    throw streamed();
  }
  if ("choices" in found) {
    const choices = listed(found.choices, "choices");
    if (!choices.length) throw unreadable("a response with no choices");
    return choices.flatMap((each, at) => readChoice(fields(each), at));
  }
  if (oneOf(kind, "function", "custom") || (!kind && "function" in found)) return [toolCall(value)];
  if (kind === "message") return readMessage(found);
  if (kind) return readItem(value);
  if (Array.isArray(found.output)) return readResponse(found);
  if ("message" in found) return readChoice(found, place);
  if (found.role === "assistant" || "tool_calls" in found || "function_call" in found) {
    return readMessage(found);
  }
  if ("name" in found && "arguments" in found) return [legacyCall(value)];
  throw misfit(found, WANTED);
}

function readChoice(choice: Fields, place: number): Proposal[] {
  // Ollama's own API marks its pieces with `done`.
  if (filled(choice.delta) || choice.done === false) throw streamed();
  if (choice.message == null) {
    throw "delta" in choice ? streamed() : misfit(choice, "a choice has a message");
  }
  const calls = readMessage(fields(choice.message));
  const ending = word(choice.finish_reason || choice.done_reason);
  const last = calls.at(-1);
  if (!last && oneOf(ending, "tool_calls", "function_call")) {
    throw unreadable("a choice that ends in tool calls and holds none");
  }
  // Even if it parses: some providers close a broken-off object themselves.
  if (last && oneOf(ending, ...CUT)) last.problem = "cut_short";
  for (const call of calls) call.choice = place;
  return calls;
}

function readMessage(message: Fields): Proposal[] {
  refuseForeign(message, ["parts", "toolCalls", "functionCall", "tool_call"], WANTED);
  requireProse(message.content);
  const calls = listed(message.tool_calls, "tool_calls").map(toolCall);
  if (message.function_call != null) calls.push(legacyCall(message.function_call));
  return calls;
}

function toolCall(raw: unknown): Proposal {
  const call = fields(raw);
  const kind = word(call.type) || "function";
  if (!oneOf(kind, "function", "custom") || call[kind] == null) {
    throw misfit(call, "a tool call is a function or a custom tool");
  }
  const inner = fields(call[kind]);
  const args = kind === "custom" ? freeText(inner) : inner.arguments;
  return { raw, id: word(call.id), name: inner.name, args, encoded: true, answer: toolMessage };
}

function legacyCall(raw: unknown): Proposal {
  const { name, arguments: args } = fields(raw);
  return { raw, id: null, name, args, encoded: true, answer: functionMessage };
}

function toolMessage(call: Proposal, output: unknown): Fields {
  return { role: "tool", tool_call_id: call.id, content: asText(output) };
}

function functionMessage(call: Proposal, output: unknown): Fields {
  return { role: "function", name: call.name, content: asText(output) };
}
