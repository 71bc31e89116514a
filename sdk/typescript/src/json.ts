/** JSON that keeps every digit. `JSON.parse` would round a token amount before a rule saw it. */

export type JsonValue =
  null | boolean | string | number | bigint | Decimal | JsonValue[] | JsonObject;
export type JsonObject = { [key: string]: JsonValue };

const NUMBER = /-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/y;
const PARTS = /^(-?)(\d+)(?:\.(\d+))?(?:[eE]([+-]?\d+))?$/;
const MAX_DEPTH = 256;
// Reading digits into a bigint takes more than linear time.
const MAX_INTEGER_DIGITS = 4300;

/** A number held as the text it was written in, such as `new Decimal("0.10000000000000000001")`. */
export class Decimal {
  readonly text: string;

  constructor(text: string) {
    if (typeof text !== "string" || numberAt(text, 0) !== text) {
      throw new TypeError('A Decimal is made from the text of a JSON number, such as "19.99".');
    }
    this.text = text;
    Object.freeze(this);
  }

  toString(): string {
    return this.text;
  }

  /** For `JSON.stringify`, which can keep the digits only as a string. */
  toJSON(): string {
    return this.text;
  }
}

/** `digits` times ten to the `exponent`. `digits` has no outer zeros, and is empty for zero. */
export interface DecimalParts {
  negative: boolean;
  digits: string;
  exponent: number;
}

/** Take apart the text of a finite number. Equal numbers give equal parts. */
export function decimalParts(text: string): DecimalParts {
  const match = PARTS.exec(text);
  if (!match) throw new TypeError("This is not the text of a finite number.");
  const [, sign, whole, places = "", power = "0"] = match;
  const all = whole + places;
  let start = 0;
  let end = all.length;
  while (all[start] === "0") start++;
  if (start === end) return { negative: false, digits: "", exponent: 0 };
  while (all[end - 1] === "0") end--;
  const exponent = Number(power) - places.length + all.length - end;
  return { negative: sign === "-", digits: all.slice(start, end), exponent };
}

/** Whether the value is an object literal or has no prototype, from this realm or another. */
export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== "object" || value === null) return false;
  const prototype = Object.getPrototypeOf(value);
  return (
    prototype === Object.prototype ||
    prototype === null ||
    (Object.getPrototypeOf(prototype) === null && Object.hasOwn(prototype, "isPrototypeOf"))
  );
}

/** `object[key] = value`, except that `__proto__` is a key like any other. */
export function setOwn<T>(object: Record<string, T>, key: string, value: T): void {
  if (key === "__proto__") {
    const property = { value, enumerable: true, writable: true, configurable: true };
    Object.defineProperty(object, key, property);
  } else {
    object[key] = value;
  }
}

/**
 * Read JSON, or throw SyntaxError. An integer beyond 2^53 becomes a bigint, and any other number
 * that a double would change becomes a Decimal. Of two equal keys the last wins, unless
 * `uniqueKeys` refuses them.
 */
export function parseExact(text: string, options: { uniqueKeys?: boolean } = {}): JsonValue {
  const reader = new Reader(text, options.uniqueKeys ?? false);
  const value = reader.value(0);
  if (reader.peek() !== undefined) throw reader.fault("Expected the end of the text");
  return value;
}

/** Write compact JSON, or throw TypeError. Nothing is dropped or turned into null. */
export function stringifyExact(value: unknown): string {
  return write(value, 0);
}

function write(value: unknown, depth: number): string {
  if (typeof value === "string") return JSON.stringify(value);
  if (value === null || typeof value === "boolean" || typeof value === "bigint") return `${value}`;
  if (typeof value === "number") {
    if (!Number.isFinite(value)) throw new TypeError(`${value} has no JSON form.`);
    return `${value}`;
  }
  if (value instanceof Decimal) return value.text;
  if (depth >= MAX_DEPTH) throw new TypeError("The value is nested too deeply, or holds itself.");
  if (Array.isArray(value)) return `[${Array.from(value, (item) => write(item, depth + 1))}]`;
  if (isPlainObject(value)) {
    const pair = (key: string) => `${JSON.stringify(key)}:${write(value[key], depth + 1)}`;
    return `{${Object.keys(value).map(pair)}}`;
  }
  throw new TypeError(`A value of type ${value?.constructor?.name ?? typeof value} is not JSON.`);
}

function numberAt(text: string, at: number): string | undefined {
  NUMBER.lastIndex = at;
  return NUMBER.exec(text)?.[0];
}

function exactNumber(text: string): number | bigint | Decimal {
  const near = Number(text);
  if (!/[.eE]/.test(text)) {
    if (Number.isSafeInteger(near)) return near;
    return text.length > MAX_INTEGER_DIGITS ? new Decimal(text) : BigInt(text);
  }
  if (`${near}` === text) return near;
  if (Number.isFinite(near)) {
    const [written, held] = [decimalParts(text), decimalParts(`${near}`)];
    if (written.digits === held.digits && written.exponent === held.exponent) return near;
  }
  return new Decimal(text);
}

const WORDS = [true, false, null];

class Reader {
  private at = 0;

  constructor(
    private readonly text: string,
    private readonly uniqueKeys: boolean,
  ) {}

  /** The next character that is not white space. */
  peek(): string | undefined {
    let char = this.text[this.at];
    while (char === " " || char === "\n" || char === "\r" || char === "\t") {
      char = this.text[++this.at];
    }
    return char;
  }

  fault(message: string, at = this.at): SyntaxError {
    const lines = this.text.slice(0, at).split("\n");
    const column = (lines.at(-1)?.length ?? 0) + 1;
    return new SyntaxError(`${message} (line ${lines.length}, column ${column}).`);
  }

  value(depth: number): JsonValue {
    const char = this.peek();
    if (char === '"') return this.string();
    if (char === "{" || char === "[") {
      if (depth >= MAX_DEPTH) throw this.fault("The text is nested too deeply");
      this.at++;
      return char === "{" ? this.object(depth + 1) : this.array(depth + 1);
    }
    const number = numberAt(this.text, this.at);
    if (number !== undefined) {
      this.at += number.length;
      return exactNumber(number);
    }
    const word = WORDS.find((each) => this.text.startsWith(`${each}`, this.at));
    if (word === undefined) throw this.fault("Expected a value");
    this.at += `${word}`.length;
    return word;
  }

  private take(char: string): boolean {
    if (this.peek() !== char) return false;
    this.at++;
    return true;
  }

  private array(depth: number): JsonValue[] {
    const items: JsonValue[] = [];
    if (this.take("]")) return items;
    do items.push(this.value(depth));
    while (this.take(","));
    if (!this.take("]")) throw this.fault('Expected "," or "]"');
    return items;
  }

  private object(depth: number): JsonObject {
    const object: JsonObject = {};
    if (this.take("}")) return object;
    do {
      if (this.peek() !== '"') throw this.fault("Expected a key in double quotes");
      const start = this.at;
      const key = this.string();
      if (this.uniqueKeys && Object.hasOwn(object, key)) {
        const shown = JSON.stringify(key.slice(0, 80));
        throw this.fault(`The key ${shown} appears twice in one object`, start);
      }
      if (!this.take(":")) throw this.fault('Expected ":"');
      setOwn(object, key, this.value(depth));
    } while (this.take(","));
    if (!this.take("}")) throw this.fault('Expected "," or "}"');
    return object;
  }

  private string(): string {
    const { text, at: start } = this;
    let end = start + 1;
    while (end < text.length && text[end] !== '"') end += text[end] === "\\" ? 2 : 1;
    if (end >= text.length) throw this.fault("This text has no closing quote");
    this.at = end + 1;
    try {
      return JSON.parse(text.slice(start, this.at));
    } catch {
      throw this.fault("This text holds a control character or an unknown escape", start);
    }
  }
}
