/** A digest of any values, in which key order and 1 against 1n make no difference. */

import { createHash } from "node:crypto";
import { types } from "node:util";
import { PayloadError } from "../errors.js";
import { Decimal, isPlainObject, stringifyExact } from "../json.js";
import { hasToJSON, inheritedMembers, isBytes, typeName } from "./payloads.js";

/** Live objects, such as a database client, count by type and fields, `levels` of them deep. */
export function fingerprint(value: unknown, levels = 3): string {
  try {
    return digest(value, levels, new Map());
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    throw new PayloadError("The arguments are nested too deeply to be checked.");
  }
}

// For each object, its digest at each level. It ends cycles, and visits a shared object once.
type Seen = Map<object, string[]>;

function digest(value: unknown, levels: number, seen: Seen): string {
  if (typeof value !== "object" || value === null) return hash(simple(value));
  const known = seen.get(value) ?? [];
  seen.set(value, known);
  const earlier = known[levels];
  if (earlier) return earlier;
  known[levels] = "cycle";
  const result = hash(describe(value, levels, seen));
  known[levels] = result;
  return result;
}

function simple(value: unknown): string {
  if (typeof value === "function") return `function ${value.name}`;
  return `${typeof value === "bigint" ? "number" : typeof value} ${String(value)}`;
}

function describe(value: object, levels: number, seen: Seen): string {
  const of = (item: unknown) => digest(item, levels, seen);
  if (value instanceof Decimal) return `number ${stringifyExact(value)}`;
  if (types.isDate(value)) return `date ${value.getTime()}`;
  if (types.isBoxedPrimitive(value)) return simple(value.valueOf());
  if (types.isRegExp(value)) return `pattern ${value}`;
  if (isBytes(value)) {
    const bytes = ArrayBuffer.isView(value)
      ? new Uint8Array(value.buffer, value.byteOffset, value.byteLength)
      : new Uint8Array(value);
    return `bytes ${createHash("sha256").update(bytes).digest("hex")}`;
  }
  if (Array.isArray(value)) return `list ${Array.from(value, of)}`;
  if (types.isSet(value)) return `set ${[...value].map(of).sort()}`;
  if (types.isMap(value))
    return `map ${[...value].map(([key, item]) => of(key) + of(item)).sort()}`;
  if (isPlainObject(value)) return `object ${fields(value, levels, seen)}`;
  const kind = `instance ${typeName(value)}`;
  if (hasToJSON(value)) return `${kind} ${of(value.toJSON())}`;
  if (value instanceof URLSearchParams || value instanceof Headers)
    return `${kind} ${of([...value])}`;
  // An object of a class without methods is only data.
  if (inheritedMembers(value).length === 0) return `${kind} ${fields(value, levels, seen)}`;
  return levels === 0 ? kind : `${kind} ${fields(value, levels - 1, seen, true)}`;
}

function fields(value: object, levels: number, seen: Seen, live = false): string {
  const all = Object.entries(value).filter(([, item]) => item !== undefined);
  const open = live ? all.filter(([key]) => !key.startsWith("_")) : all;
  return (open.length ? open : all)
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([key, item]) => hash(key) + digest(item, levels, seen))
    .join();
}

function hash(text: string): string {
  // As UTF-8, all lone surrogates would be the same.
  return createHash("sha256").update(text, "utf16le").digest("hex");
}
