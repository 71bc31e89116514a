/** A call's arguments, read strictly: what parsers could read in two ways is not read at all. */

import { Decimal, isPlainObject, type JsonObject, type JsonValue, parseExact } from "../json.js";
import type { MalformedCode } from "./proposal.js";

const MAX_DEPTH = 256;

export class Malformed extends Error {
  constructor(readonly code: MalformedCode) {
    super(code);
  }
}

/** A private copy of the arguments. With `encoded`, text is JSON that is still to be read. */
export function parseArguments(args: unknown, encoded = false): JsonObject {
  const found = encoded && typeof args === "string" ? decode(args) : copy(args ?? null, 0);
  if (!isPlainObject(found)) throw new Malformed("not_an_object");
  return found as JsonObject;
}

function decode(text: string): JsonValue {
  try {
    return parseExact(text, { uniqueKeys: true });
  } catch (error) {
    const { message } = error as SyntaxError;
    if (message.startsWith("The key ")) throw new Malformed("duplicate_keys");
    throw new Malformed(message.includes("too deeply") ? "unusable_arguments" : "invalid_json");
  }
}

function copy(value: unknown, depth: number): JsonValue {
  if (typeof value === "number") {
    // `JSON.parse` reads 1e999 as Infinity.
    if (!Number.isFinite(value)) throw new Malformed("invalid_json");
    return value;
  }
  if (typeof value === "string" || typeof value === "boolean" || typeof value === "bigint") {
    return value;
  }
  if (value === null || value instanceof Decimal) return value;
  if (depth < MAX_DEPTH) {
    if (Array.isArray(value)) return Array.from(value, (part) => copy(part, depth + 1));
    if (isPlainObject(value)) {
      const given = Object.entries(value).filter(([, part]) => part !== undefined);
      return Object.fromEntries(given.map(([key, part]) => [key, copy(part, depth + 1)]));
    }
  }
  throw new Malformed("unusable_arguments");
}
