/** I-JSON. `JSON.parse` would hide repeated members, rounded integers and lone surrogates. */

import { pointer, quoted } from "./findings.js";

const MAX_DEPTH = 64;
// Past the limit, reading goes on, as a fault of syntax comes first; but not to the stack's end.
const GIVE_UP_DEPTH = 900;
export const TOO_DEEP = `It is nested more than ${MAX_DEPTH} levels deep. Flatten it.`;
const WORD = /true|false|null|NaN|-?Infinity|-?(?:0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?/y;
const LITERALS = ["true", "false", "null"];

export class Refusal {
  constructor(
    readonly message: string,
    readonly path = "",
  ) {}
}

/** Objects come without a prototype, so `__proto__` and `constructor` are ordinary names. */
export function parseStrictly(text: string): unknown {
  const steps: (string | number)[] = [];
  let at = 0;
  let fault: Refusal | undefined;

  function note(message: string): void {
    fault ??= new Refusal(message, pointer(steps));
  }

  function fail(advice: string): never {
    const lines = text.slice(0, at).split("\n");
    const place = `line ${lines.length}, column ${[...(lines.at(-1) ?? "")].length + 1}`;
    throw new Refusal(`It is not JSON. Mend ${place}: ${advice}.`);
  }

  function peek(): string | undefined {
    while (text[at] === " " || text[at] === "\n" || text[at] === "\r" || text[at] === "\t") at++;
    return text[at];
  }

  function take(mark: string): boolean {
    if (peek() !== mark) return false;
    at++;
    return true;
  }

  function string(): string {
    const start = at++;
    for (; text[at] !== '"'; at++) {
      if (at >= text.length) fail("the text ends inside a string");
      if (text.charCodeAt(at) < 0x20) fail("close the string, or escape this control character");
      if (text[at] !== "\\") continue;
      if (!/^(["\\/bfnrt]|u[0-9a-fA-F]{4})/.test(text.slice(at + 1, at + 6))) {
        fail("this is no escape, so double the backslash");
      }
      at++;
    }
    const found: string = JSON.parse(text.slice(start, ++at));
    if (/\p{Surrogate}/u.test(found))
      note("It holds half of a surrogate pair. Remove that escape.");
    return found;
  }

  function word(): unknown {
    WORD.lastIndex = at;
    const [found, fraction, exponent] = WORD.exec(text) ?? fail("a value is expected");
    at += found.length;
    if (LITERALS.includes(found)) return JSON.parse(found);
    const double = Number(found);
    const exact = fraction || exponent || Number.isSafeInteger(double);
    if (found === "NaN" || found.endsWith("Infinity")) {
      note(`${found} is not JSON. Write it as a string.`);
    } else if (!Number.isFinite(double) || !(exact || BigInt(double) === BigInt(found))) {
      note("This number is beyond double precision. Write it as a string.");
    }
    return double;
  }

  function inside(step: string | number): unknown {
    steps.push(step);
    const found = value();
    steps.pop();
    return found;
  }

  function array(): unknown[] {
    const items: unknown[] = [];
    if (take("]")) return items;
    do items.push(inside(items.length));
    while (take(","));
    return take("]") ? items : fail("a comma or ] is expected");
  }

  function object(first: boolean): object {
    const members: Record<string, unknown> = Object.create(null);
    let repeated: string | undefined;
    if (take("}")) return members;
    do {
      if (peek() !== '"') fail("a name in double quotes is expected");
      const name = string();
      if (name in members) repeated ??= name;
      if (!take(":")) fail("a colon is expected");
      members[name] = inside(name);
    } while (take(","));
    // An object's own fault comes before any fault inside it.
    if (first && repeated !== undefined) {
      fault = undefined;
      note(`The member ${quoted(repeated)} is there twice. Keep one.`);
    }
    return take("}") ? members : fail("a comma or } is expected");
  }

  function value(): unknown {
    const mark = peek();
    if (mark === '"') return string();
    if (mark !== "[" && mark !== "{") return word();
    const first = !fault;
    if (steps.length >= GIVE_UP_DEPTH) throw new Refusal(TOO_DEEP);
    if (steps.length >= MAX_DEPTH) fault ??= new Refusal(TOO_DEEP);
    at++;
    return mark === "[" ? array() : object(first);
  }

  const whole = value();
  if (peek() !== undefined) fail("remove what follows the document");
  if (fault) throw fault;
  return whole;
}
