/** Tells the server how an approved call ended, leaving its result or exception as it is. */

import { types } from "node:util";
import { typeName } from "./payloads.js";
import type { Report } from "./verdict.js";

const CLOSED = "The caller closed it before it finished.";

export async function reported(call: () => unknown, report: Report): Promise<unknown> {
  let result: unknown;
  try {
    result = await call();
  } catch (error) {
    // Only the type: a message may quote values that are masked, or that were never sent.
    await report(typeName(error));
    throw error;
  }
  // With a generator the work has not begun yet.
  if (types.isGeneratorObject(result)) {
    return Symbol.asyncIterator in result
      ? streamed(result as unknown as AsyncGenerator, report)
      : iterated(result, report);
  }
  await report(null);
  return result;
}

async function* streamed(items: AsyncGenerator, report: Report): AsyncGenerator {
  let failure: string | null = CLOSED;
  try {
    const result = yield* items;
    failure = null;
    return result;
  } catch (error) {
    failure = typeName(error);
    throw error;
  } finally {
    await report(failure);
  }
}

function* iterated(items: Generator, report: Report): Generator {
  let failure: string | null = CLOSED;
  try {
    const result = yield* items;
    failure = null;
    return result;
  } catch (error) {
    failure = typeName(error);
    throw error;
  } finally {
    // Nothing can be awaited here. The request keeps the process alive until it is answered.
    void report(failure);
  }
}
