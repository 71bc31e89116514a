/** From bytes, text or values to JSON text. */

import { pointer } from "./findings.js";
import { parseStrictly, Refusal, TOO_DEEP } from "./strict-json.js";

// Node and browsers both have these, and this layer sees the types of neither.
declare const TextEncoder: new () => { encode(text: string): Uint8Array };
declare const TextDecoder: new (
  label: string,
  options: { fatal: boolean },
) => { decode(bytes: Uint8Array): string };

/** A file's bytes, JSON text, or values that are already parsed. */
export type HandoffSource = Uint8Array | ArrayBuffer | string | object;

export const MAX_BYTES = 10_000_000;
const TOO_LARGE = 'It is over the limit of 10 MB. Refer to bulky content from "resources" instead.';
const NOT_UTF8 = "It is not UTF-8. Save it as UTF-8.";

export function read(source: HandoffSource): unknown {
  const bytes = toBytes(source);
  if (bytes.length > MAX_BYTES) throw new Refusal(TOO_LARGE);
  if (["255,254", "254,255"].includes(bytes.subarray(0, 2).join())) {
    throw new Refusal("It is saved as UTF-16. Save it as UTF-8.");
  }
  let text: string;
  try {
    text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new Refusal(NOT_UTF8);
  }
  return parseStrictly(unfenced(text));
}

function toBytes(source: HandoffSource): Uint8Array {
  if (source instanceof ArrayBuffer) return new Uint8Array(source);
  if (ArrayBuffer.isView(source)) {
    return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
  }
  const text = typeof source === "string" ? source : written(source);
  if (text.length > MAX_BYTES) throw new Refusal(TOO_LARGE);
  // The encoder would quietly replace half of a pair.
  if (/\p{Surrogate}/u.test(text)) throw new Refusal(NOT_UTF8);
  return new TextEncoder().encode(text);
}

/** As `JSON.stringify` writes it, except that NaN does not become null. */
function written(source: object): string {
  const paths = new Map<unknown, string>();
  function checked(this: unknown, name: string, value: unknown): unknown {
    const path = () => (paths.has(this) ? paths.get(this) + pointer([name]) : "");
    if (typeof value === "object" && value !== null) paths.set(value, path());
    if (typeof value === "number" && !Number.isFinite(value)) {
      throw new Refusal(`${value} is not JSON. Write it as a string.`, path());
    }
    return value;
  }
  try {
    return JSON.stringify(source, checked) ?? "";
  } catch (error) {
    if (error instanceof RangeError) throw new Refusal(TOO_DEEP);
    if (!(error instanceof TypeError)) throw error;
    throw new Refusal(`It is not made of JSON values: ${error.message.split("\n")[0]}.`);
  }
}

/** Without a Markdown code fence. Line numbers stay as they were. */
function unfenced(text: string): string {
  const opening = /^([ \t\r\n]*)(```+|~~~+)([^\r\n`]*)/.exec(text);
  if (!opening || !/[\r\n]/.test(text.charAt(opening[0].length))) return text;
  const [line, before = "", fence = ""] = opening;
  const body = withoutTrailing(text.slice(line.length), " \t\r\n");
  if (!body.endsWith(fence)) {
    throw new Refusal("Its code fence is not closed at the end. Keep only the JSON and its fence.");
  }
  return before.replace(/[^\n]+/g, "") + withoutTrailing(body, fence.charAt(0));
}

/** A pattern anchored at the end would take quadratic time. */
function withoutTrailing(text: string, characters: string): string {
  let end = text.length;
  while (end > 0 && characters.includes(text.charAt(end - 1))) end--;
  return text.slice(0, end);
}
