import type { Verdict } from "../client/verdict.js";

/** What a model is told about a call that was not allowed, with what to do next. */
export function advice(verdict: Verdict): string {
  const said = `${verdict}`.replace(/[^.!?]$/, "$&.");
  if (verdict.stopped) {
    return `${said} It did not run. Do not try to get the same effect another way.`;
  }
  if (verdict.escalationId === null) {
    return `${said} Tell the user that it needs approval. Do not try to work around this.`;
  }
  const where = verdict.url ? ` at ${verdict.url}` : "";
  return (
    `${said} Tell the user that it is waiting for approval${where}. Once it is approved, ` +
    "call this tool again with exactly the same arguments."
  );
}
