/** Verdicts that are given, and logged, in this process. */

import type { Policy } from "../engine/index.js";
import type { Draft } from "./entries.js";
import type { Ruling } from "./handler.js";
import { historyOf } from "./limits.js";
import type { Held, LocalLog } from "./log.js";
import { payloadOf, type Request } from "./request.js";
import { now } from "./time.js";
import { type Outcome, Verdict, type VerdictFields } from "./verdict.js";

export interface Published {
  policy: Policy;
  version: number;
}

export type Finding = Partial<VerdictFields> & {
  verdict: Outcome;
  reason: string;
  actor?: Draft["actor"];
  version?: number;
};

export class LocalCheck {
  readonly #log: LocalLog;
  readonly #request: Request;
  readonly #started: number;

  constructor(log: LocalLog, request: Request, started = now()) {
    this.#log = log;
    this.#request = request;
    this.#started = started;
  }

  decide(published: Published): Promise<Verdict> {
    return this.#logged((held) => this.#evaluate(held, published));
  }

  /** Log what the escalation handler said about an escalation from the policy of `version`. */
  settle(
    escalation: Verdict,
    ruling: Ruling,
    version: number,
    current: Published,
  ): Promise<Verdict> {
    const { rule, logId: escalationId } = escalation;
    return this.#logged(async (held) => {
      if (ruling.verdict === "allow" && current.policy.limits.length) {
        // Other calls may have used up a cap while the handler was thinking.
        const again = await this.#evaluate(held, current);
        if (again.verdict === "stop") return { ...again, escalationId };
      }
      return { ...ruling, actor: "handler", rule, escalationId, version };
    });
  }

  /** Log and return a verdict that does not come from the policy. */
  record(finding: Finding): Promise<Verdict> {
    return this.#logged(async () => finding);
  }

  async #evaluate(held: Held, { policy, version }: Published): Promise<Finding> {
    const { action, agentId, requester: onBehalfOf } = this.#request;
    const past = policy.limits.length ? { history: await historyOf(this.#log, held, policy) } : {};
    const payload = payloadOf(this.#request);
    const made = policy.evaluate(action, payload, { agentId, onBehalfOf, ...past });
    const { verdict, reason, to, label: rule } = made;
    const quorum = verdict === "escalate" ? made.quorum : null;
    return { verdict, reason, rule, to, quorum, payload, version };
  }

  async #logged(find: (held: Held) => Promise<Finding>): Promise<Verdict> {
    const { action, agentId, content } = this.#request;
    let found: Finding;
    try {
      found = await this.#log.held(async (held) => {
        const finding = await find(held);
        const { actor = "sdk", verdict, rule = null, version = 0 } = finding;
        const reason = finding.reason.replace(/\p{Surrogate}/gu, "?");
        const subject = finding.escalationId ?? null;
        const draft = { actor, agent: agentId, action, verdict, rule, reason, version, subject };
        return { ...finding, logId: await held.append({ ...draft, content }) };
      });
    } catch (error) {
      const reason = `The audit log could not be written: ${(error as Error).message}.`;
      found = { verdict: "stop", reason };
    }
    const payload = found.payload ?? payloadOf(this.#request);
    const latencyMs = (now() - this.#started) * 1000;
    return new Verdict({ ...found, action, agentId, payload, latencyMs });
  }
}
