/** Running limits: what they count, and a history in memory. No clock, disk or network. */

import { ActionIndex } from "./action-index.js";
import type { Call, Evaluator } from "./conditions/combine.js";
import { type Condition, Undecidable } from "./conditions/index.js";
import { type Running, shape } from "./conditions/nodes.js";
import { Ratio } from "./conditions/numbers.js";
import type { Share } from "./conditions/running.js";

/** One `total` or `count` in a rule's condition. */
export interface Limit {
  /** What is counted. Limits that differ only in their window or their cap share one meter. */
  readonly meter: string;
  readonly action: string;
  readonly windowUs: number;
  readonly node: Running;
  readonly share: Evaluator<Share>;
}

export interface History {
  /** The sum of the group's shares that are younger than the limit's window. */
  used(limit: Limit, group: string): Ratio | Undecidable;
}

export function limitsIn(action: string, condition: Condition | null): Limit[] {
  return (condition?.running ?? []).map(({ node, share }) => {
    const meter = shape([action, node.value, node.group]);
    return { meter, action, windowUs: node.seconds * 1_000_000, node, share };
  });
}

/** The call as a rule with these limits must see it, so that its condition reads `history`. */
export function withHistory(call: Call, limits: readonly Limit[], history: History): Call {
  const limitAt = (node: Running) => limits.find((limit) => limit.node === node) as Limit;
  return { ...call, past: (node, group) => history.used(limitAt(node), group) };
}

interface Counted extends Share {
  timeUs: number;
}

class Window {
  readonly sums = new Map<string, Ratio>();
  private shares: Counted[] = [];
  private oldest = 0;

  constructor(readonly limit: Limit) {}

  live(): Counted[] {
    return this.shares.slice(this.oldest);
  }

  add(share: Counted): void {
    this.shares.push(share);
    this.change(share.group, share.amount);
  }

  expire(nowUs: number): void {
    const horizon = nowUs - this.limit.windowUs;
    let share = this.shares[this.oldest];
    while (share && share.timeUs <= horizon) {
      this.change(share.group, share.amount.negated());
      share = this.shares[++this.oldest];
    }
    // Dropping from the front moves the whole array, so it waits until half has expired.
    if (this.oldest * 2 > this.shares.length) {
      this.shares = this.live();
      this.oldest = 0;
    }
  }

  refill(shares: readonly Counted[]): void {
    this.shares = [];
    this.oldest = 0;
    this.sums.clear();
    for (const share of shares) this.add(share);
  }

  private change(group: string, amount: Ratio): void {
    const sum = (this.sums.get(group) ?? Ratio.ZERO).plus(amount);
    if (sum.isZero) this.sums.delete(group);
    else this.sums.set(group, sum);
  }
}

function windowKey(limit: Limit): string {
  return `${limit.windowUs} ${limit.meter}`;
}

/** The allowed calls within a policy's windows. The caller supplies the time. */
export class MemoryHistory implements History {
  private nowUs = 0;
  private readonly windows: Map<string, Window>;
  private readonly index: ActionIndex<Window>;

  constructor(policy: { readonly limits: readonly Limit[] }) {
    this.windows = new Map(policy.limits.map((limit) => [windowKey(limit), new Window(limit)]));
    this.index = new ActionIndex([...this.windows.values()], (window) => window.limit.action);
  }

  /** Move the clock, in microseconds. It never goes back. */
  advance(timeUs: number | bigint): void {
    if (timeUs > this.nowUs) this.nowUs = Number(timeUs);
  }

  /** Count a call that was allowed just now. */
  record(action: string, payload: unknown, agentId: string | null = null): void {
    const call = { action, payload: payload ?? {}, agentId };
    for (const window of this.index.lookup(action)) {
      const share = shareOf(window.limit, call);
      if (!share) continue;
      window.expire(this.nowUs);
      window.add({ ...share, timeUs: this.nowUs });
    }
  }

  used(limit: Limit, group: string): Ratio | Undecidable {
    const window = this.windows.get(windowKey(limit));
    if (!window) return new Undecidable(`the history of ${limit.node.name}() is not being counted`);
    window.expire(this.nowUs);
    return window.sums.get(group) ?? Ratio.ZERO;
  }

  /** Take an earlier policy's counts, for the time that they cover, in place of our own. */
  inherit(earlier: MemoryHistory): void {
    this.advance(earlier.nowUs);
    const bySpan = [...earlier.windows.values()].sort(
      (a, b) => a.limit.windowUs - b.limit.windowUs,
    );
    const widest = new Map(bySpan.map((window) => [window.limit.meter, window]));
    for (const window of this.windows.values()) {
      const old = widest.get(window.limit.meter);
      if (!old) continue;
      old.expire(this.nowUs);
      const horizon = this.nowUs - old.limit.windowUs;
      window.refill([...window.live().filter((share) => share.timeUs <= horizon), ...old.live()]);
    }
  }
}

function shareOf(limit: Limit, call: Call): Share | null {
  try {
    const share = limit.share(call);
    return share instanceof Undecidable || share.amount.isZero ? null : share;
  } catch {
    return null; // As in evaluation: nothing in a payload may throw.
  }
}
