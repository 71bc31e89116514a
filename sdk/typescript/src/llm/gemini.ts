/** Gemini: generateContent, the Live API's tool calls and the Interactions API. */

import { asJson, asText, type Proposal, present } from "./proposal.js";
import {
  type Fields,
  fields,
  filled,
  listed,
  misfit,
  oneOf,
  quoted,
  refuseForeign,
  requireFinished,
  streamed,
  unreadable,
  word,
} from "./shapes.js";

const WANTED = "it is not a Gemini response, candidate, content, part or function call";
const FOREIGN = ["message", "delta", "tool_calls", "choices"];
const CALL = ["id", "name", "args", "partial_args", "will_continue"];
// Parts that hold words, media, or tools that Google runs.
const NOT_OURS = [
  "audio_transcription",
  "code_execution_result",
  "executable_code",
  "file_data",
  "function_response",
  "inline_data",
  "text",
  "tool_call",
  "tool_response",
];
const ABOUT_A_PART = ["thought", "thought_signature", "part_metadata"];
const STEPS_NOT_OURS = [
  "code_execution_call",
  "file_search_call",
  "google_maps_call",
  "google_search_call",
  "mcp_server_tool_call",
  "model_output",
  "processing_call",
  "retrieval_call",
  "system_input",
  "thought",
  "tool_search_call",
  "url_context_call",
  "user_input",
];
const WHOLE = [null, "STOP", "FINISH_REASON_UNSPECIFIED"];

export function readGemini(response: unknown): Proposal[] {
  return Array.isArray(response) ? response.flatMap(readAny) : readAny(response, 0);
}

/** Google's APIs write camelCase in some places and snake_case in others. */
function snakeFields(value: unknown): Fields {
  const given = present(fields(value));
  const found: Fields = Object.create(null);
  for (const [key, part] of Object.entries(given)) {
    const snake = key.replace(/[A-Z]/g, "_$&").toLowerCase();
    if (snake in found) throw misfit(given, "one field is spelled in two ways");
    found[snake] = part;
  }
  return found;
}

function onlyHas(found: Fields, keys: string[]): boolean {
  return Object.keys(found).every((key) => keys.includes(key));
}

function readAny(value: unknown, place: number): Proposal[] {
  const found = snakeFields(value);
  if ("event_type" in found) throw streamed();
  refuseForeign(found, FOREIGN, WANTED);
  if ("candidates" in found || "prompt_feedback" in found) {
    warnOfAutomaticCalls(found);
    return listed(found.candidates, "candidates").flatMap((each, at) => readCandidate(each, at));
  }
  if ("steps" in found) return readInteraction(found);
  if ("type" in found) return readStep(value);
  if ("content" in found || "finish_reason" in found) return readCandidate(value, place);
  if ("parts" in found) return readParts(found).flat();
  if ("function_calls" in found) return listed(found.function_calls, "functionCalls").map(readCall);
  if ("name" in found) return [readCall(value)];
  // In a Live message this holds calls for the caller. In a part it is one of Google's own.
  if ("tool_call" in found && "function_calls" in snakeFields(found.tool_call)) {
    return readAny(found.tool_call, place);
  }
  if (!filled(found)) throw misfit(found, WANTED);
  return readPart(value);
}

function warnOfAutomaticCalls({ automatic_function_calling_history: history }: Fields): void {
  if (Array.isArray(history) && history.length > 1) {
    process.emitWarning(
      "Gemini's automatic function calling is on, and the functions that it runs are not " +
        "checked here. Switch it off, or put guard on them.",
      "CheckpointWarning",
    );
  }
}

function readCandidate(raw: unknown, place: number): Proposal[] {
  const candidate = snakeFields(raw);
  refuseForeign(candidate, [...FOREIGN, "parts", "function_call"], WANTED);
  const parts = "content" in candidate ? readParts(snakeFields(candidate.content)) : [];
  const calls = parts.flat();
  const ending = word(candidate.finish_reason);
  const broken = ending === "MALFORMED_FUNCTION_CALL";
  const problem = broken ? "invalid_json" : "cut_short";
  const last = parts.at(-1)?.[0];
  if (last && !WHOLE.includes(ending)) last.problem = problem;
  // Google leaves the broken call out. It is still logged, and the model is still told.
  else if (broken) calls.push({ raw, id: null, name: null, args: null, problem, answer });
  for (const call of calls) call.choice = place;
  return calls;
}

function readParts(content: Fields): Proposal[][] {
  if (!onlyHas(content, ["parts", "role"])) throw misfit(content, WANTED);
  return listed(content.parts, "parts").map(readPart);
}

function readPart(raw: unknown): Proposal[] {
  const part = snakeFields(raw);
  if ("function_call" in part) return [readCall(part.function_call)];
  if (NOT_OURS.some((key) => key in part) || onlyHas(part, ABOUT_A_PART)) return [];
  throw misfit(part, WANTED);
}

function readCall(raw: unknown): Proposal {
  const call = snakeFields(raw);
  // Absent arguments mean none, so arguments under any other name must not go unseen.
  if (!onlyHas(call, CALL)) throw misfit(call, WANTED);
  if (call.will_continue || filled(call.partial_args)) throw streamed();
  return { raw, id: word(call.id), name: call.name, args: call.args ?? {}, answer };
}

function readInteraction(interaction: Fields): Proposal[] {
  const status = word(interaction.status);
  requireFinished(status);
  const steps = listed(interaction.steps, "steps");
  // A stored interaction lists its earlier turns too, whose calls must not run again.
  let calls: Proposal[] = [];
  for (const step of steps) {
    const { type, call_id } = snakeFields(step);
    if (type === "function_result") calls = calls.filter((call) => call.id !== word(call_id));
    calls.push(...readStep(step));
  }
  const last = calls.at(-1);
  if (last && last.raw === steps.at(-1) && oneOf(status, "incomplete", "budget_exceeded")) {
    last.problem = "cut_short";
  }
  return calls;
}

function readStep(raw: unknown): Proposal[] {
  const step = snakeFields(raw);
  const kind = word(step.type) ?? "";
  if (kind === "function_call" && !("call_id" in step)) {
    return [{ raw, id: word(step.id), name: step.name, args: step.arguments, answer: answerStep }];
  }
  if (STEPS_NOT_OURS.includes(kind) || kind.endsWith("_result")) return [];
  throw unreadable(`a step of type ${quoted(kind)} in a shape that is not Gemini's`);
}

function answer({ id, name }: Proposal, output: unknown, isError: boolean): Fields {
  if (!name) return { text: asText(output) };
  const response = { [isError ? "error" : "output"]: asJson(output) };
  return { functionResponse: present({ id, name, response }) };
}

function answerStep({ id, name }: Proposal, output: unknown, isError: boolean): Fields {
  const result = asText(output);
  return present({ type: "function_result", call_id: id, name, result, is_error: isError });
}
