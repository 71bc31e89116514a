/** Reading an audit file, which has one JSON line for each entry. */

import { isUtf8 } from "node:buffer";
import type { FileHandle } from "node:fs/promises";
import type { Stored } from "./entries.js";

export const NEWLINE = 0x0a;
const LINE_START = '{"entry":';
const CHUNK = 256 * 1024;

export async function readAt(file: FileHandle, start: number, end: number): Promise<Buffer> {
  const buffer = Buffer.alloc(end - start);
  const { bytesRead } = await file.read(buffer, 0, buffer.length, start);
  return buffer.subarray(0, bytesRead);
}

/** The lines between two offsets, each with its ending. A torn last line is left out. */
export async function* lines(file: FileHandle, start: number, end: number): AsyncGenerator<Buffer> {
  let rest: Buffer = Buffer.alloc(0);
  for (let at = start; at < end; at += CHUNK) {
    rest = Buffer.concat([rest, await readAt(file, at, Math.min(at + CHUNK, end))]);
    for (let cut = rest.indexOf(NEWLINE); cut >= 0; cut = rest.indexOf(NEWLINE)) {
      yield rest.subarray(0, cut + 1);
      rest = rest.subarray(cut + 1);
    }
  }
  if (rest.length && !isTorn(rest)) yield rest;
}

export async function lastLine(file: FileHandle, end: number): Promise<Buffer> {
  for (let span = 4096; ; span *= 8) {
    const data = await readAt(file, Math.max(end - span, 0), end);
    const cut = data.subarray(0, -1).lastIndexOf(NEWLINE);
    if (cut >= 0 || span >= end) return data.subarray(cut + 1);
  }
}

export function parseLine(line: Buffer): Stored | null {
  try {
    const { entry, hash, salt, content } = JSON.parse(line.toString().replace(/^\uFEFF/, ""));
    // Bad bytes and lone surrogates would both hash as U+FFFD, which could hide an edit.
    const sound = (value: unknown) => typeof value === "string" && !/\p{Surrogate}/u.test(value);
    const whole = isUtf8(line) && [entry, hash, salt, content].every(sound);
    return whole ? { entry, hash, salt, content } : null;
  } catch {
    return null;
  }
}

/** Whether a crash cut this line short. Its verdict was never given, so it can be dropped. */
export function isTorn(line: Buffer): boolean {
  if (line.length === 0 || line.at(-1) === NEWLINE) return false;
  if (!LINE_START.startsWith(line.toString("latin1", 0, LINE_START.length))) return false;
  try {
    JSON.parse(line.toString());
    return false;
  } catch {
    return true;
  }
}
