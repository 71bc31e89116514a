/** An interpreter of the JSON Schema keywords that the hand-off's schema uses. */

import { type Data, type HandoffFinding, pointer, quoted } from "./findings.js";
import { SCHEMA } from "./schema.generated.js";

type Faults = Iterable<[path: string, message: string]>;
type Keyword = (wanted: Data, value: Data, path: string, part: Data) => Faults;

const MOST_FINDINGS = 200;
const NONE: Faults = [];
const TYPES: Record<string, [string, (value: unknown) => boolean]> = {
  object: ["an object", isObject],
  array: ["an array", Array.isArray],
  integer: ["a whole number", Number.isInteger],
  string: ["a string", (value) => typeof value === "string"],
};
const patterns = new Map<string, RegExp>();

export function structureFindings(data: unknown): HandoffFinding[] {
  const found = new Map<string, HandoffFinding>();
  let count = 0;
  for (const [path, message] of faults(SCHEMA, data, "")) {
    found.set(`${path} ${message}`, { code: null, path, message });
    if (++count === MOST_FINDINGS) break;
  }
  return [...found.values()];
}

function* faults(part: Data, value: unknown, path: string): Faults {
  for (const name in part) {
    const found = KEYWORDS[name]?.(part[name], value, path, part) ?? NONE;
    if (found !== NONE) yield* found;
  }
}

function passes(part: Data, value: unknown): boolean {
  for (const _ of faults(part, value, "")) return false;
  return true;
}

function isObject(value: unknown): boolean {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

function names(value: Data): string[] {
  return isObject(value) ? Object.keys(value) : [];
}

function codePoints(text: string): number {
  let count = 0;
  for (const _ of text) count++;
  return count;
}

function matches(pattern: string, text: string): boolean {
  const compiled = patterns.get(pattern) ?? new RegExp(pattern);
  patterns.set(pattern, compiled);
  try {
    return compiled.test(text);
  } catch {
    // Only a name of megabytes exhausts the engine's stack, and it is refused.
    return false;
  }
}

/** The known name that is most like this one, by their longest common subsequence. */
function nearest(name: string, known: string[]): string | undefined {
  const typed = name.slice(0, 40).toLowerCase();
  let best: [number, string | undefined] = [0.6, undefined];
  for (const candidate of known) {
    let row: number[] = [];
    for (const letter of typed) {
      const next = [0];
      for (let n = 0; n < candidate.length; n++) {
        const through = letter === candidate[n] ? (row[n] ?? 0) + 1 : 0;
        next.push(Math.max(through, row[n + 1] ?? 0, next[n] ?? 0));
      }
      row = next;
    }
    const likeness = (2 * (row.at(-1) ?? 0)) / (typed.length + candidate.length);
    if (likeness >= best[0]) best = [likeness, candidate];
  }
  return best[1];
}

/** A keyword that fails at most once, with the message that `judge` returns. */
function simple(judge: (wanted: Data, value: Data, part: Data) => string | false): Keyword {
  return (wanted, value, path, part) => {
    const message = judge(wanted, value, part);
    return message === false ? NONE : [[path, message]];
  };
}

/** @internal */
export const KEYWORDS: Record<string, Keyword> = {
  $ref: (wanted, value, path) => faults(SCHEMA.$defs[wanted.split("/").at(-1)], value, path),
  type: simple((wanted, value) => {
    const [name, holds] = TYPES[wanted] ?? [];
    const otherwise = value === null ? ", or leave the member out" : "";
    return !holds?.(value) && `Make this ${name}${otherwise}.`;
  }),
  const: simple(
    (wanted, value) =>
      value !== wanted && `Only version ${wanted} is supported. Write the string "${wanted}".`,
  ),
  enum: simple((wanted, value) => !wanted.includes(value) && `Use one of: ${wanted.join(", ")}.`),
  minLength: simple(
    (wanted, value) =>
      typeof value === "string" &&
      codePoints(value.slice(0, 2 * wanted)) < wanted &&
      "This cannot be empty. Write something.",
  ),
  maxLength: simple((wanted, value) => {
    const length = typeof value === "string" ? codePoints(value) : 0;
    if (length <= wanted) return false;
    const [most, has] = [wanted, length].map((count) => count.toLocaleString("en-US"));
    return `Shorten this to ${most} characters; it has ${has}.`;
  }),
  pattern: simple(
    (wanted, value, part) =>
      typeof value === "string" &&
      !matches(wanted, value) &&
      `${quoted(value)} will not do. ${part.description}`,
  ),
  minimum: simple(
    (wanted, value) =>
      typeof value === "number" && value < wanted && `Make this ${wanted} or more.`,
  ),
  minItems: simple(
    (wanted, value) =>
      Array.isArray(value) && value.length < wanted && "This cannot be empty. List at least one.",
  ),
  // Only ids need be unique, and any other item has already failed.
  uniqueItems: simple((_, value) => {
    const seen = new Set<unknown>();
    for (const item of Array.isArray(value) ? value : []) {
      if (seen.has(item)) return `${quoted(item)} is listed twice. Keep one.`;
      if (typeof item === "string") seen.add(item);
    }
    return false;
  }),
  minProperties: simple(
    (wanted, value, part) => isObject(value) && names(value).length < wanted && part.description,
  ),
  maxProperties: simple((wanted, value, part) => names(value).length > wanted && part.description),
  anyOf: simple(
    (wanted, value, part) => !wanted.some((each: Data) => passes(each, value)) && part.description,
  ),
  not: simple((wanted, value, part) => passes(wanted, value) && part.description),
  required(wanted: string[], value, path) {
    const missing = isObject(value) ? wanted.filter((name) => !(name in value)) : [];
    return missing.map(() => [path, `Add ${missing.map(quoted).join(" and ")}.`]);
  },
  *properties(wanted, value, path) {
    if (!isObject(value)) return;
    for (const name in wanted) {
      if (name in value) yield* faults(wanted[name], value[name], path + pointer([name]));
    }
  },
  *additionalProperties(_, value, path, { properties }) {
    for (const name of names(value)) {
      if (Object.hasOwn(properties, name)) continue;
      const near = nearest(name, Object.keys(properties));
      const otherwise = properties.extensions ? 'Move it under "extensions".' : "Remove it.";
      const remedy = near ? `Did you mean "${near}"?` : otherwise;
      yield [path, `${quoted(name)} is not a member of this object. ${remedy}`];
    }
  },
  *propertyNames(wanted, value, path) {
    for (const name of names(value)) yield* faults(wanted, name, path);
  },
  *items(wanted, value, path) {
    if (!Array.isArray(value)) return;
    for (const [n, item] of value.entries()) yield* faults(wanted, item, `${path}/${n}`);
  },
  *allOf(wanted, value, path) {
    for (const each of wanted) yield* faults(each, value, path);
  },
  *if(wanted, value, path, part) {
    const branch = passes(wanted, value) ? part.then : part.else;
    for (const [where] of faults(branch ?? {}, value, path)) yield [where, branch.description];
  },
};
