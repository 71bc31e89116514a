/** Lengths of time as policies write them: "45s", "30m", "24h", "7d". */

import { stripChars } from "./text.js";

export const DAY = 86400;
const SECONDS_IN: Record<string, number> = { s: 1, m: 60, h: 3600, d: DAY };
const MAX_DIGITS = 12;

/** The seconds in `text`, or a sentence that tells its author what is wrong. */
export function readDuration(text: string): number | string {
  const [, count, unit = ""] = /^(\d+)([smhd])$/i.exec(stripChars(text, " ")) ?? [];
  const seconds = SECONDS_IN[unit.toLowerCase()];
  if (!count || !seconds) {
    return 'Write a whole number and a unit (s, m, h or d), such as "30m" or "7d".';
  }
  if (count.length > MAX_DIGITS) return "This length of time is too long.";
  return Number(count) * seconds || "A length of time must be more than zero.";
}
