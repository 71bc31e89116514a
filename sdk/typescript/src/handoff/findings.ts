/** What validation says of a hand-off. */

/** `code` is null for a fault of encoding or schema. `path` is a JSON pointer. */
export interface HandoffFinding {
  code: string | null;
  path: string;
  message: string;
}

export interface HandoffReport {
  /** Well formed. It says nothing of whether the content is true, safe or authorised. */
  valid: boolean;
  outcome: "valid" | "schema" | "semantic";
  errors: HandoffFinding[];
  warnings: HandoffFinding[];
}

// biome-ignore lint/suspicious/noExplicitAny: the schema, not the compiler, vouches for its shape.
export type Data = any;

const QUOTED = 80;

export function pointer(steps: readonly (string | number)[]): string {
  return steps.map((step) => `/${`${step}`.replaceAll("~", "~0").replaceAll("/", "~1")}`).join("");
}

export function quoted(text: string): string {
  const start = [...text.slice(0, 2 * QUOTED + 1)];
  const shown = start.length <= QUOTED ? text : `${start.slice(0, QUOTED).join("")}...`;
  const escaped = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(shown).replace(/[^ -~]/g, escaped);
}
