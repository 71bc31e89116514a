/** Patterns in which `*` is any run of characters and `?` is any one, matched in linear time. */

import { codePoints } from "./text.js";

type Chars = ArrayLike<string>;

export function isGlob(pattern: string): boolean {
  return pattern.includes("*") || pattern.includes("?");
}

/**
 * The first and last pieces between stars are pinned to the text's ends. Each other piece takes
 * its leftmost place, which never needs to be taken back.
 */
export class Glob {
  private readonly first: string[];
  private readonly last: string[] | undefined;
  private readonly middle: string[][];
  private readonly shortest: number;

  constructor(pattern: string) {
    const pieces = pattern.split("*").map((piece) => Array.from(piece));
    this.shortest = pieces.reduce((sum, piece) => sum + piece.length, 0);
    this.first = pieces.shift() ?? [];
    this.last = pieces.pop();
    this.middle = pieces.filter((piece) => piece.length);
  }

  matches(whole: string): boolean {
    const text = codePoints(whole);
    if (text.length < this.shortest || !fits(this.first, text, 0)) return false;
    if (!this.last) return text.length === this.shortest;
    const end = text.length - this.last.length;
    if (!fits(this.last, text, end)) return false;
    let start = this.first.length;
    for (const piece of this.middle) {
      start = endOfMatch(piece, text, start, end);
      if (start < 0) return false;
    }
    return true;
  }
}

function fits(piece: string[], text: Chars, at: number): boolean {
  return piece.every((wanted, i) => wanted === "?" || wanted === text[at + i]);
}

// Shift-and search: bit i of `state` says that the piece's first i + 1 characters end here, so
// the text is read once however many partial matches overlap.
function endOfMatch(piece: string[], text: Chars, start: number, end: number): number {
  const masks = new Map<string | undefined, bigint>();
  for (const [i, wanted] of piece.entries()) {
    masks.set(wanted, (masks.get(wanted) ?? 0n) | (1n << BigInt(i)));
  }
  const anything = masks.get("?") ?? 0n;
  for (const [wanted, mask] of masks) masks.set(wanted, mask | anything);
  const whole = 1n << BigInt(piece.length - 1);
  let state = 0n;
  for (let at = start; at < end; at++) {
    state = ((state << 1n) | 1n) & (masks.get(text[at]) ?? anything);
    if (state >= whole) return at + 1;
  }
  return -1;
}
