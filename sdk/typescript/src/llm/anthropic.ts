/** Anthropic's Messages API. */

import { asText, type MalformedCode, type Proposal, present } from "./proposal.js";
import {
  type Fields,
  fields,
  listed,
  misfit,
  oneOf,
  quoted,
  refuseForeign,
  streamed,
  unreadable,
  word,
} from "./shapes.js";

const WANTED = "it is not an Anthropic message or content block";
// Words, bookkeeping, and tools that Anthropic has already run.
const NOT_OURS = [
  "compaction",
  "container_upload",
  "fallback",
  "mcp_tool_listing",
  "mcp_tool_use",
  "redacted_thinking",
  "server_tool_use",
  "text",
  "thinking",
];
const WHOLE = [null, "tool_use", "end_turn", "stop_sequence", "pause_turn"];
// After these Anthropic says to discard the whole response.
const DISCARDED = new Map<string | null, MalformedCode>([
  ["refusal", "cut_short"],
  ["schema_enforcement_failed", "unusable_arguments"],
]);

export function readAnthropic(response: unknown): Proposal[] {
  if (Array.isArray(response)) return response.flatMap(readBlock);
  const found = fields(response);
  if (!oneOf(found.type, null, "message")) return readBlock(response);
  if (found.content == null || !oneOf(found.role, null, "assistant")) throw misfit(found, WANTED);
  return readMessage(found);
}

function readMessage(message: Fields): Proposal[] {
  refuseForeign(message, ["tool_calls", "toolCalls", "function_call", "parts"], WANTED);
  // A stream's snapshot has a null here, and inputs that look whole although they are not.
  if (message.stop_reason === null) throw streamed();
  const { content } = message;
  const ending = word(message.stop_reason);
  const blocks = typeof content === "string" ? [] : listed(content, "content").map(readBlock);
  const calls = blocks.flat();
  if (ending === "tool_use" && !calls.length) {
    throw unreadable("a message that ends in tool use and holds none");
  }
  const discarded = DISCARDED.get(ending);
  if (discarded) {
    for (const call of calls) call.problem = discarded;
  } else if (!WHOLE.includes(ending)) {
    for (const call of blocks.at(-1) ?? []) call.problem = "cut_short";
  }
  return calls;
}

function readBlock(raw: unknown): Proposal[] {
  const block = fields(raw);
  const kind = word(block.type);
  if (kind === null) throw misfit(block, WANTED);
  if (kind === "tool_use") {
    const namespace = word(block.toolset_name);
    return [{ raw, id: word(block.id), name: block.name, args: block.input, namespace, answer }];
  }
  if (/^(message_|content_block_|input_json)/.test(kind) || "snapshot" in block) throw streamed();
  if (NOT_OURS.includes(kind) || kind.endsWith("_tool_result")) return [];
  throw unreadable(`a block of type ${quoted(kind)}, which is not one of Anthropic's known types`);
}

function answer(call: Proposal, output: unknown, isError: boolean): Fields {
  return present({
    type: "tool_result",
    tool_use_id: call.id,
    content: asText(output),
    is_error: isError,
    toolset_name: call.namespace,
  });
}
