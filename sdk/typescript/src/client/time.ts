/** Clocks and pauses, in seconds. */

// A longer delay overflows, and the timer fires at once.
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export function now(): number {
  return performance.now() / 1000;
}

export function after(seconds: number, action: () => void): NodeJS.Timeout {
  return setTimeout(action, Math.min(Math.max(Math.ceil(seconds * 1000), 0), LONGEST_TIMER_MS));
}

export async function sleep(seconds: number, signal?: AbortSignal): Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  const pause = new Promise<void>((done) => {
    timer = after(seconds, done);
  });
  await unlessAborted(pause, signal).finally(() => clearTimeout(timer));
}

/** Settle as the work does, or reject with the signal's reason as soon as it is aborted. */
export function unlessAborted<T>(work: Promise<T>, signal?: AbortSignal): Promise<T> {
  if (!signal) return work;
  return new Promise((done, fail) => {
    const abort = () => fail(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort, { once: true });
    work.then(done, fail).finally(() => signal.removeEventListener("abort", abort));
  });
}
