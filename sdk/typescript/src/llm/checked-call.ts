import { links, type Verdict, type WaitOptions } from "../client/verdict.js";
import { ConfigurationError } from "../errors.js";
import { advice } from "../integrations/advice.js";
import type { JsonObject } from "../json.js";
import type { MalformedCode, Proposal } from "./proposal.js";

/** A call's name and arguments once they have been read, or why they could not be. */
export interface Reading {
  name: string;
  args: JsonObject | null;
  malformed: MalformedCode | null;
}

/**
 * One proposed call and its verdict.
 *
 * Like every object it is truthy, even for a stop. Test `call.allowed`, never `if (call)`.
 */
export class CheckedCall {
  readonly #proposal: Proposal;
  readonly name: string;
  /** What was judged: run the tool with this. It is null for a malformed call. */
  readonly args: JsonObject | null;
  readonly id: string | null;
  readonly verdict: Verdict;
  readonly malformed: MalformedCode | null;
  readonly namespace: string | null;
  /** The position of the call's choice or candidate. */
  readonly choice: number;

  constructor(proposal: Proposal, { name, args, malformed }: Reading, verdict: Verdict) {
    this.#proposal = proposal;
    this.name = name;
    this.args = args;
    this.id = proposal.id;
    this.verdict = verdict;
    this.malformed = malformed;
    this.namespace = proposal.namespace ?? null;
    this.choice = proposal.choice ?? 0;
    Object.freeze(this);
  }

  get allowed(): boolean {
    return this.verdict.allowed;
  }

  get stopped(): boolean {
    return this.verdict.stopped;
  }

  get escalated(): boolean {
    return this.verdict.escalated;
  }

  /** The provider's own call, as it was passed in. */
  get raw(): unknown {
    return this.#proposal.raw;
  }

  /** The verdict in words that a model can act on. */
  get message(): string {
    // A malformed call may be sent again, so it gets no advice against trying.
    return this.allowed || this.malformed ? `${this.verdict}` : advice(this.verdict);
  }

  /**
   * The provider's tool result: the tool's output, or with none, why the call did not run. Its type
   * is that of the place where it is put, such as the provider's list of messages.
   */
  toolResult<Result = Record<string, unknown>>(
    ...given: [output?: unknown, options?: { isError?: boolean }]
  ): Result {
    const [output, options] = given;
    // Counted, because a tool that returns nothing has the output `undefined`.
    if (this.allowed && given.length === 0 && !this.#proposal.runsElsewhere) {
      throw new ConfigurationError(
        `${this.name} is allowed: run it, and pass its output to toolResult.`,
      );
    }
    const shown = output == null && !this.allowed ? this.message : output;
    const isError = !this.allowed || Boolean(options?.isError);
    return this.#proposal.answer(this.#proposal, shown, isError) as Result;
  }

  /** Wait for the approvers, and return the call as it then stands. A stop is not thrown. */
  async wait(options: WaitOptions | number = {}): Promise<CheckedCall> {
    const wait = links.get(this.verdict)?.wait;
    if (!wait) return this;
    const verdict = await wait(typeof options === "object" ? options : { timeout: options });
    return new CheckedCall(this.#proposal, this, verdict);
  }
}
