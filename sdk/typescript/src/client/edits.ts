/**
 * Puts an approver's changes into an argument, in the argument's own types.
 *
 * Whatever holds a changed value is rebuilt, so the caller's objects stay as they were.
 */

import { types } from "node:util";
import { Decimal, isPlainObject, parseExact, stringifyExact } from "../json.js";
import { inheritedMembers, keyText, orderedMembers, typeName } from "./payloads.js";

/** A change that the argument cannot take. The message never quotes a value. */
export class Unfit extends Error {}

/** The changes inside one container: for each key or position, a value or further Changes. */
class Changes extends Map<unknown, unknown> {}

export function edited(argument: unknown, edits: unknown): unknown {
  return changed(argument, changesIn(edits));
}

function changesIn(edits: unknown): Changes {
  const root = new Changes();
  for (const edit of Array.isArray(edits) ? edits : [null]) {
    const { path, value } = isPlainObject(edit) ? edit : { path: null, value: null };
    const single = value !== undefined && !isPlainObject(value) && !Array.isArray(value);
    if (!Array.isArray(path) || path.length === 0 || !single) {
      throw new Unfit("a change is not a path with a single value");
    }
    let node = root;
    for (const step of path.slice(0, -1)) {
      if (!node.has(step)) node.set(step, new Changes());
      const inner = node.get(step);
      if (!(inner instanceof Changes)) throw new Unfit("two changes overlap");
      node = inner;
    }
    if (node.has(path.at(-1))) throw new Unfit("two changes overlap");
    node.set(path.at(-1), value);
  }
  return root;
}

function changed(old: unknown, change: unknown): unknown {
  if (!(change instanceof Changes)) return leaf(old, change);
  if (Array.isArray(old))
    return updated([...old.entries()], change, Number).map(([, item]) => item);
  if (types.isMap(old)) return new Map(updated([...old], change, keyText));
  if (types.isSet(old)) {
    const members = new Set(changed(orderedMembers(old), change) as unknown[]);
    if (members.size !== old.size) throw new Unfit("the Set would lose a member");
    return members;
  }
  // A copy would lack the private fields that a class's methods may rely on.
  if (typeof old !== "object" || !old || (!isPlainObject(old) && inheritedMembers(old).length)) {
    throw new Unfit(`the type ${typeName(old)} cannot be rebuilt`);
  }
  const fields = Object.fromEntries(updated(Object.entries(old), change, String));
  return Object.setPrototypeOf({ ...old, ...fields }, Object.getPrototypeOf(old));
}

function updated<Key>(
  items: [Key, unknown][],
  changes: Changes,
  stepOf: (key: Key) => unknown,
): [Key, unknown][] {
  const left = new Map(changes);
  const result = items.map(([key, item]): [Key, unknown] => {
    const step = stepOf(key);
    return [key, left.delete(step) ? changed(item, changes.get(step)) : item];
  });
  if (left.size) throw new Unfit("the argument has no such field");
  return result;
}

function leaf(old: unknown, value: unknown): unknown {
  const numeric =
    typeof value === "number" || typeof value === "bigint" || value instanceof Decimal;
  if (numeric) {
    const digits = stringifyExact(value);
    if (old instanceof Decimal) return new Decimal(digits);
    if (typeof old === "bigint" && /^-?\d+$/.test(digits)) return BigInt(digits);
    // The answer was read exactly, so it is a number only if a double holds it as written.
    if (typeof old === "number" && typeof parseExact(digits) === "number") return Number(digits);
  } else if (typeof value === "string" && old instanceof URL) {
    if (URL.canParse(value) && new URL(value).href === value) return new URL(value);
  } else if (typeof value === "string" && types.isDate(old)) {
    if (isMoment(value)) return new Date(value);
  } else if (old === null ? value === null : value !== null && typeof old === typeof value) {
    return value;
  }
  throw new Unfit(`the type ${typeName(old)} would not hold exactly what was approved`);
}

/** Date reads a time with no zone as local, and 30 February as a day in March. */
function isMoment(text: string): boolean {
  const day = /^(\d{4}-\d\d-\d\d)T\d\d:\d\d(:\d\d(\.\d{1,3}0*)?)?(Z|[+-]\d\d:\d\d)$/.exec(
    text,
  )?.[1];
  if (!day || Number.isNaN(Date.parse(text))) return false;
  return new Date(day).toISOString().startsWith(day);
}
