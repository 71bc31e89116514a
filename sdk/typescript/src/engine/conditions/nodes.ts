/** The syntax tree. Runs of one operator are flat, so only brackets make a tree deep. */

import type { Signature } from "./functions.js";
import { Ratio } from "./numbers.js";

/** The code points of the condition that a node was read from. */
interface Span {
  start: number;
  end: number;
}

export type Constant = boolean | Ratio | string | null;
export type Step = string | number;
export type ArithmeticSymbol = "+" | "-" | "*" | "/";
export type OrderSymbol = "<" | "<=" | ">" | ">=";
export type ComparisonSymbol = OrderSymbol | "==" | "!=" | "in" | "not in";

/** Operators of one precedence, applied from the left. */
export interface Run<S> {
  first: Node;
  rest: [symbol: S, operand: Node][];
}

/** `total(value, window, group)`, or `count(window, group)`, which has no value. */
export interface Running extends Span {
  kind: "running";
  name: string;
  value: Node | null;
  seconds: number;
  group: Node | null;
}

export type Node =
  | Running
  | (Span &
      (
        | { kind: "literal"; value: Constant }
        | { kind: "path"; steps: Step[] }
        | { kind: "variable"; name: "agentId" | "action" }
        | { kind: "list"; items: Node[] }
        | { kind: "has" | "negate" | "not"; operand: Node }
        | { kind: "call"; name: string; signature: Signature; items: Node[] }
        | ({ kind: "arithmetic" } & Run<ArithmeticSymbol>)
        | ({ kind: "comparison" } & Run<ComparisonSymbol>)
        | { kind: "and" | "or"; items: Node[] }
      ));

/** Whether the node can only be true, false or undecidable. */
export function isTest(node: Node): boolean {
  if (node.kind === "call") return node.signature.isTest;
  if (node.kind === "literal") return typeof node.value === "boolean";
  return ["has", "comparison", "and", "or", "not"].includes(node.kind);
}

/** Every `total` and `count` in the node, in the order written. */
export function runningIn(node: Node): Running[] {
  if (node.kind === "running") return [node];
  if ("items" in node) return node.items.flatMap(runningIn);
  if ("operand" in node) return runningIn(node.operand);
  if ("first" in node) return [node.first, ...node.rest.map(([, each]) => each)].flatMap(runningIn);
  return [];
}

/** Text that is the same for two expressions which differ only in spacing and quotes. */
export function shape(parts: readonly (Node | string | null)[]): string {
  return JSON.stringify(parts, (key, value) => {
    if (key === "start" || key === "end" || key === "signature") return undefined;
    return value instanceof Ratio ? [`${value}`] : value;
  });
}
