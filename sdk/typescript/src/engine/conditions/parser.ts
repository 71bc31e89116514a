/** Reads tokens into a syntax tree, with Python's precedence. */

import { DAY, readDuration } from "../durations.js";
import { didYouMean, printable } from "../wording.js";
import { FUNCTIONS } from "./functions.js";
import { ConditionError, Lexer, type Token } from "./lexer.js";
import type { ArithmeticSymbol, ComparisonSymbol, Node, Run, Step } from "./nodes.js";
import { isTest, runningIn } from "./nodes.js";

const MAX_NESTING = 32;
const MAX_WINDOW_DAYS = 366;

const CONSTANTS = new Map(
  Object.entries({ true: true, True: true, false: false, False: false, null: null, None: null }),
);
const KEYWORDS = ["and", "or", "not", "in"];
const COMPARISONS = ["==", "!=", "<", "<=", ">", ">=", "in", "not"];
const VARIABLES = ["$agent", "$action", "$payload"];
const RUNNING = new Map([
  ["total", 'a value, a window and perhaps a group: total(amount, "24h", recipient)'],
  ["count", 'a window and perhaps a group: count("1h", $agent)'],
]);
const HINTS = new Map([
  ["is", ' Compare with "==" or "!=".'],
  [",", " Numbers take no commas, and lists go in [brackets]."],
  ["(", " Call a function like lower(name)."],
]);
for (const word of KEYWORDS) HINTS.set(word.toUpperCase(), ` Write "${word}" in lower case.`);
for (const name of ["like", "starts_with", "ends_with"]) {
  HINTS.set(name, ` Write ${name}(field, ...).`);
}

export function parse(source: string): Node {
  return new Parser(source).condition();
}

function yesOrNo(node: Node): Node {
  if (isTest(node) || (node.kind === "path" && node.steps.length)) return node;
  throw new ConditionError("This is a value, not a test. Compare it with something.", node.start);
}

function windowSeconds(node: Node): number {
  if (node.kind !== "literal" || typeof node.value !== "string") {
    throw new ConditionError('Write the window in quotes, such as "24h".', node.start);
  }
  const seconds = readDuration(node.value);
  if (typeof seconds === "string") throw new ConditionError(seconds, node.start);
  if (seconds > MAX_WINDOW_DAYS * DAY) {
    throw new ConditionError(`A window is at most ${MAX_WINDOW_DAYS} days long.`, node.start);
  }
  return seconds;
}

function unknown(what: string, name: string, known: string[], start: number): ConditionError {
  const hint = didYouMean(name, known) || ` There are ${known.join(", ")}.`;
  return new ConditionError(`Unknown ${what} "${printable(name)}".${hint}`, start);
}

class Parser {
  private readonly lexer: Lexer;
  private token: Token;
  private end = 0;
  private depth = 0;

  constructor(source: string) {
    this.lexer = new Lexer(source);
    this.token = this.lexer.next();
  }

  condition(): Node {
    if (this.at("")) {
      throw new ConditionError("The condition is empty. Leave it out to match every call.", 0);
    }
    const tree = this.either();
    if (!this.at("")) throw this.unexpected("an operator or the end of the condition");
    return yesOrNo(tree);
  }

  private at(...texts: string[]): boolean {
    return texts.includes(this.token.text);
  }

  private take(): Token {
    const taken = this.token;
    this.token = this.lexer.next();
    this.end = taken.end;
    return taken;
  }

  private skip(text: string): boolean {
    const found = this.at(text);
    if (found) this.take();
    return found;
  }

  private expect(text: string): void {
    if (!this.skip(text)) throw this.unexpected(`"${text}"`);
  }

  private unexpected(wanted: string): ConditionError {
    const { text, start } = this.token;
    const found = text ? `found "${printable(text)}"` : "the condition ends";
    return new ConditionError(`Expected ${wanted}, but ${found}.${HINTS.get(text) ?? ""}`, start);
  }

  /** Take a token that opens a level. Bounding levels bounds all later recursion too. */
  private nested<T>(inside: (start: number) => T): T {
    if (++this.depth > MAX_NESTING) {
      const message = `A condition nests at most ${MAX_NESTING} levels deep.`;
      throw new ConditionError(message, this.token.start);
    }
    const result = inside(this.take().start);
    this.depth--;
    return result;
  }

  private either(): Node {
    return this.logic("or", () => this.logic("and", () => this.negation()));
  }

  private logic(kind: "and" | "or", operand: () => Node): Node {
    const { start } = this.token;
    const first = operand();
    const items = [first];
    while (this.skip(kind)) items.push(operand());
    return items.length === 1 ? first : { kind, items: items.map(yesOrNo), start, end: this.end };
  }

  private negation(): Node {
    if (!this.at("not")) return this.comparison();
    return this.nested((start) => {
      const operand = yesOrNo(this.negation());
      return { kind: "not", operand, start, end: this.end };
    });
  }

  private comparison(): Node {
    const { start } = this.token;
    const first = this.sum();
    const rest: Run<ComparisonSymbol>["rest"] = [];
    while (this.at(...COMPARISONS)) {
      const { text } = this.take();
      if (text === "not") this.expect("in");
      const symbol = text === "not" ? "not in" : (text as ComparisonSymbol);
      const opening = this.token;
      const right = this.sum();
      // Python would search inside the text, so that "ad" is in ("admin").
      if (symbol.endsWith("in") && opening.text === "(" && right.kind === "literal") {
        throw new ConditionError("Write a list of one in [brackets].", opening.start);
      }
      rest.push([symbol, right]);
    }
    return rest.length ? { kind: "comparison", first, rest, start, end: this.end } : first;
  }

  private sum(): Node {
    return this.arithmetic(["+", "-"], () => this.arithmetic(["*", "/"], () => this.signed()));
  }

  private arithmetic(symbols: ArithmeticSymbol[], operand: () => Node): Node {
    const { start } = this.token;
    const first = operand();
    const rest: Run<ArithmeticSymbol>["rest"] = [];
    while (this.at(...symbols)) rest.push([this.take().text as ArithmeticSymbol, operand()]);
    return rest.length ? { kind: "arithmetic", first, rest, start, end: this.end } : first;
  }

  private signed(): Node {
    if (!this.at("-")) return this.atom();
    return this.nested((start): Node => {
      const { token } = this;
      if (token.kind === "number") {
        return { kind: "literal", value: token.value.negated(), start, end: this.take().end };
      }
      const operand = this.signed();
      return { kind: "negate", operand, start, end: this.end };
    });
  }

  private atom(): Node {
    const { token } = this;
    const { start, text } = token;
    if (token.kind === "number" || token.kind === "string") {
      return { kind: "literal", value: token.value, start, end: this.take().end };
    }
    if (token.kind === "variable") return this.variable();
    if (token.kind === "name" && !KEYWORDS.includes(text)) return this.named();
    if (!this.at("(", "[")) throw this.unexpected("a value");
    const { items, hasComma } = this.bracketed(text === "(" ? ")" : "]");
    if (text === "(" && items[0] && !hasComma) return items[0];
    return { kind: "list", items, start, end: this.end };
  }

  private bracketed(closing: string): { items: Node[]; hasComma: boolean } {
    return this.nested(() => {
      const items: Node[] = [];
      let hasComma = false;
      while (!this.at(closing)) {
        items.push(this.either());
        if (!this.skip(",")) break;
        hasComma = true;
      }
      this.expect(closing);
      return { items, hasComma };
    });
  }

  private variable(): Node {
    const { text, start, end } = this.token;
    if (!VARIABLES.includes(text)) throw unknown("variable", text, VARIABLES, start);
    this.take();
    if (text === "$payload") return this.path(start, []);
    return { kind: "variable", name: text === "$agent" ? "agentId" : "action", start, end };
  }

  private named(): Node {
    const { text, start, end } = this.take();
    const value = CONSTANTS.get(text);
    if (value !== undefined) return { kind: "literal", value, start, end };
    if (["true", "false", "null", "none"].includes(text.toLowerCase())) {
      throw new ConditionError("Write true, false or null.", start);
    }
    if (!this.at("(")) return this.path(start, [text]);
    return RUNNING.has(text) ? this.running(text, start) : this.call(text, start);
  }

  private call(name: string, start: number): Node {
    const signature = FUNCTIONS.get(name);
    if (!signature && name !== "has") {
      throw unknown("function", name, ["has", ...FUNCTIONS.keys(), ...RUNNING.keys()], start);
    }
    const { items } = this.bracketed(")");
    const [operand] = items;
    const wanted = signature?.parameters.length ?? 1;
    if (!operand || items.length !== wanted) {
      const count = wanted === 1 ? "one argument" : `${wanted} arguments`;
      throw new ConditionError(`${name}() takes ${count}.`, start);
    }
    if (signature) return { kind: "call", name, signature, items, start, end: this.end };
    if (operand.kind !== "path" && operand.kind !== "variable") {
      throw new ConditionError("has() takes a field, such as has(amount).", operand.start);
    }
    return { kind: "has", operand, start, end: this.end };
  }

  private running(name: string, start: number): Node {
    const { items } = this.bracketed(")");
    const [value = null, window, group = null, extra] = name === "total" ? items : [null, ...items];
    if (!window || extra) throw new ConditionError(`${name}() takes ${RUNNING.get(name)}.`, start);
    const [inner] = items.flatMap(runningIn);
    if (inner) throw new ConditionError("One running limit cannot hold another.", inner.start);
    const seconds = windowSeconds(window);
    return { kind: "running", name, value, seconds, group, start, end: this.end };
  }

  private path(start: number, steps: Step[]): Node {
    while (this.at(".", "[")) {
      if (this.take().text === "[") {
        steps.push(this.subscript());
        this.expect("]");
      } else if (this.token.kind === "name") {
        steps.push(this.take().text);
      } else {
        throw this.unexpected("a field name");
      }
    }
    return { kind: "path", steps, start, end: this.end };
  }

  private subscript(): Step {
    const { token } = this;
    if (token.kind === "string") {
      this.take();
      return token.value;
    }
    const sign = this.skip("-") ? -1 : 1;
    if (!/^\d+$/.test(this.token.text)) throw this.unexpected("a whole number or a quoted key");
    return sign * Number(this.take().text);
  }
}
