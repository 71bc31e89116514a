/** Text as a run of code points. JavaScript's own length, order and search count UTF-16 units. */

const SURROGATE = /[\ud800-\udfff]/;
// The runtime's search takes the product of both lengths at worst.
const SHORT_NEEDLE = 32;

/** Something that can be indexed by code point. Most text already can. */
export function codePoints(text: string): ArrayLike<string> {
  return SURROGATE.test(text) ? Array.from(text) : text;
}

export function length(text: string): number {
  if (!SURROGATE.test(text)) return text.length;
  let count = text.length;
  for (let at = 1; at < text.length; at++) if (splitsPair(text, at)) count--;
  return count;
}

/** The first `count` code points. */
export function head(text: string, count: number): string {
  return Array.from(text.slice(0, 2 * count))
    .slice(0, count)
    .join("");
}

/** Negative, zero or positive, as `a` sorts before, with or after `b`. */
export function compareText(a: string, b: string): number {
  let at = 0;
  while (at < a.length && a.charCodeAt(at) === b.charCodeAt(at)) at++;
  if (splitsPair(a, at) || splitsPair(b, at)) at--;
  return (a.codePointAt(at) ?? -1) - (b.codePointAt(at) ?? -1);
}

export function startsWith(text: string, start: string): boolean {
  return text.startsWith(start) && !splitsPair(text, start.length);
}

export function endsWith(text: string, end: string): boolean {
  return text.endsWith(end) && !splitsPair(text, text.length - end.length);
}

export function includes(text: string, needle: string): boolean {
  if (needle.length > text.length) return false;
  if (needle.length <= SHORT_NEEDLE && !SURROGATE.test(needle)) return text.includes(needle);
  // Knuth-Morris-Pratt: borders[i] is how much is still matched when unit i + 1 fails.
  const borders = new Int32Array(needle.length);
  const step = (matched: number, unit: number): number => {
    let kept = matched;
    while (kept > 0 && needle.charCodeAt(kept) !== unit) kept = borders[kept - 1] ?? 0;
    return needle.charCodeAt(kept) === unit ? kept + 1 : 0;
  };
  for (let i = 1; i < needle.length; i++) {
    borders[i] = step(borders[i - 1] ?? 0, needle.charCodeAt(i));
  }
  for (let end = 1, matched = 0; end <= text.length; end++) {
    matched = step(matched, text.charCodeAt(end - 1));
    if (matched === needle.length && !splitsPair(text, end) && !splitsPair(text, end - matched)) {
      return true;
    }
  }
  return false;
}

/** The text without any of `chars` at its ends. */
export function stripChars(text: string, chars: string): string {
  let start = 0;
  let end = text.length;
  while (start < end && chars.includes(text.charAt(start))) start++;
  while (end > start && chars.includes(text.charAt(end - 1))) end--;
  return text.slice(start, end);
}

export const WHITE_SPACE =
  "\t\n\v\f\r \x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a" +
  "\u2028\u2029\u202f\u205f\u3000";

/** What Python strips and splits at, which is not what `String.prototype.trim` removes. */
export const BLANKS = `${WHITE_SPACE}\x1c\x1d\x1e\x1f`;

export function strip(text: string): string {
  return stripChars(text, BLANKS);
}

function splitsPair(text: string, at: number): boolean {
  return (text.codePointAt(at - 1) ?? 0) > 0xffff;
}
