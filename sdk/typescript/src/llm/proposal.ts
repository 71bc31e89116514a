/** A call as a model proposed it, and the parts that tool results are made of. */

import type { Fields } from "./shapes.js";

export type MalformedCode =
  | "invalid_json"
  | "not_an_object"
  | "duplicate_keys"
  | "cut_short"
  | "unusable_arguments"
  | "payload_failed"
  | "invalid_name";

export interface Proposal {
  raw: unknown;
  id: string | null;
  name: unknown;
  args: unknown;
  /** Builds the provider's tool result. */
  answer: (call: Proposal, output: unknown, isError: boolean) => Fields;
  /** Whether text in `args` is JSON that is still to be read. */
  encoded?: boolean;
  namespace?: string | null;
  /** The provider runs it once it is approved, so the caller has no output to give. */
  runsElsewhere?: boolean;
  choice?: number;
  problem?: MalformedCode;
}

export function asText(output: unknown): string {
  return typeof output === "string" ? output : written(output);
}

export function asJson(output: unknown): unknown {
  return JSON.parse(written(output));
}

/** The tool has run by now, so an odd value must not cost the model its result. */
function written(output: unknown): string {
  try {
    return JSON.stringify(output, simpler) ?? "null";
  } catch {
    return JSON.stringify("The tool's output has no JSON form.");
  }
}

function simpler(_key: string, value: unknown): unknown {
  if (typeof value === "bigint" || value instanceof Error) return `${value}`;
  if (value instanceof Map) return Object.fromEntries(value);
  return value instanceof Set ? [...value] : value;
}

export function present(values: Fields): Fields {
  return Object.fromEntries(Object.entries(values).filter(([, value]) => value != null));
}
