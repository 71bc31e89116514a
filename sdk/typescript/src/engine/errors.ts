/** The base of every Checkpoint error. */
export class CheckpointError extends Error {
  override name = "CheckpointError";
}

/** One fault in a policy. `rule` counts from 0, and `column` counts code points from 1. */
export class Problem {
  constructor(
    readonly rule: number | null,
    readonly field: string | null,
    readonly message: string,
    readonly column: number | null = null,
  ) {}

  toString(): string {
    const place = [
      this.rule === null ? null : `rule ${this.rule + 1}`,
      this.field,
      this.column === null ? null : `column ${this.column}`,
    ];
    const prefix = place.filter(Boolean).join(", ");
    return prefix ? `${prefix}: ${this.message}` : this.message;
  }
}

/** A policy or rule was refused. `problems` lists everything wrong with it. */
export class PolicyError extends CheckpointError {
  override name = "PolicyError";
  readonly problems: readonly Problem[];

  constructor(problems: readonly Problem[] | string) {
    const all = typeof problems === "string" ? [new Problem(null, null, problems)] : [...problems];
    super(all.join("\n"));
    this.problems = all;
  }
}
