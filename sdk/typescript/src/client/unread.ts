/**
 * Catches `if (verdict)`. No object can be falsy, and the test itself cannot be observed, but code
 * that makes this mistake never reads what the verdict says.
 */

import type { Logger } from "./settings.js";
import { unread, type Verdict } from "./verdict.js";

const GRACE_MS = 5000;
const warned = new WeakSet<Logger>();
const watched = new Map<Verdict, Logger>();

/** Warn, once for each logger, if the caller is handed a refusal and does not look at it. */
export function expectRead(verdict: Verdict, logger: Logger): Verdict {
  if (verdict.allowed || warned.has(logger)) return verdict;
  if (watched.size === 0) process.on("exit", reviewAll);
  watched.set(verdict, logger);
  unread.add(verdict);
  setTimeout(review, GRACE_MS, verdict).unref();
  return verdict;
}

function reviewAll(): void {
  for (const verdict of watched.keys()) review(verdict);
}

function review(verdict: Verdict): void {
  const logger = watched.get(verdict);
  watched.delete(verdict);
  if (watched.size === 0) process.off("exit", reviewAll);
  if (!unread.delete(verdict) || !logger || warned.has(logger)) return;
  warned.add(logger);
  logger.warn(
    `${verdict.action} was not allowed, and nothing has read that verdict. ` +
      "Every object is truthy in JavaScript: test `verdict.allowed`, never `if (verdict)`.",
  );
}
