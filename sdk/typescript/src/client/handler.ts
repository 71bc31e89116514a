/** Asks the escalation handler, and reads its answer strictly: truthy is not true. */

import { typeName } from "./payloads.js";
import type { Settings } from "./settings.js";
import { unlessAborted } from "./time.js";
import type { Verdict } from "./verdict.js";

export interface Ruling {
  verdict: "allow" | "stop";
  reason: string;
}

const stop = (reason: string): Ruling => ({ verdict: "stop", reason });

/** Null if there is no handler, or it leaves the escalation open. */
export async function askHandler(
  { escalationHandler, logger }: Settings,
  escalation: Verdict,
  requester: string | null,
  signal: AbortSignal | undefined,
): Promise<Ruling | null> {
  if (!escalationHandler || !escalation.escalated) return null;
  const quorum = escalation.quorum ?? 1;
  let answer: unknown;
  try {
    answer = await unlessAborted<unknown>(Promise.resolve(escalationHandler(escalation)), signal);
  } catch (error) {
    signal?.throwIfAborted();
    const why = error instanceof Error ? error.stack : typeName(error);
    logger.warn(`The escalation handler failed, so ${escalation.action} is stopped. ${why}`);
    // Only the type: an entry's reason cannot be erased, and a message may hold values.
    return stop(`The escalation handler threw ${typeName(error)}.`);
  }
  if (answer === undefined || answer === null) return null;
  if (answer === false) return stop("Denied by the escalation handler.");
  if (quorum > 1) return countApprovers(answer, quorum, requester);
  if (answer === true) return { verdict: "allow", reason: "Approved by the escalation handler." };
  return stop(
    `The escalation handler returned a value of type ${typeName(answer)}, not true, false or nothing.`,
  );
}

/** One `true` is one approval, so a quorum is met only by naming enough different people. */
function countApprovers(answer: unknown, quorum: number, requester: string | null): Ruling {
  const needs = `The rule needs ${quorum} different approvers`;
  const listed = Array.isArray(answer) || answer instanceof Set ? [...answer] : null;
  if (!listed?.every((each) => typeof each === "string" && !/[\p{C}\p{Zl}\p{Zp}]/u.test(each))) {
    return stop(`${needs}, so the escalation handler must return a list of their names.`);
  }
  const names = new Set(listed.map((each: string) => each.trim().toLowerCase()));
  const people = [...names].filter((each) => each && each !== requester).sort();
  if (people.length < quorum) {
    const besides = requester ? " besides the requester" : "";
    return stop(`${needs}${besides}, and the escalation handler named ${people.length}.`);
  }
  const reason = `Approved by ${people.join(", ")}, according to the escalation handler.`;
  return { verdict: "allow", reason };
}
