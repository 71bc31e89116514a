/** Exact numbers of bounded size. The bound is what keeps every operation quick. */

import { Decimal, decimalParts } from "../../json.js";

export const MAX_DIGITS = 400;
export const LIMIT = 10n ** BigInt(MAX_DIGITS);
const LONGEST_TEXT = "-.".length + 2 * MAX_DIGITS + 1;
const DECIMAL_START = /^-?(\d+)(?:\.(\d+))?/;

/** Why a value cannot be used as a number, worded to follow the field's name. */
export type Fault = typeof WRONG_TYPE | typeof NOT_FINITE | typeof TOO_LONG;
export const WRONG_TYPE = "is not a number";
const NOT_FINITE = "is not a finite number";
const TOO_LONG = `has more than ${MAX_DIGITS} digits` as const;

/** A fraction in lowest terms, with a positive denominator. */
export class Ratio {
  static readonly ZERO = new Ratio(0n, 1n);
  static readonly ONE = new Ratio(1n, 1n);

  private constructor(
    readonly numerator: bigint,
    readonly denominator: bigint,
  ) {}

  static of(numerator: bigint, denominator = 1n): Ratio {
    if (denominator === 1n) return new Ratio(numerator, 1n);
    let [a, b] = [magnitude(numerator), magnitude(denominator)];
    while (b) [a, b] = [b, a % b];
    const divisor = denominator < 0n ? -a : a;
    return new Ratio(numerator / divisor, denominator / divisor);
  }

  get isZero(): boolean {
    return this.numerator === 0n;
  }

  negated(): Ratio {
    return new Ratio(-this.numerator, this.denominator);
  }

  abs(): Ratio {
    return new Ratio(magnitude(this.numerator), this.denominator);
  }

  plus(other: Ratio): Ratio {
    const sum = this.numerator * other.denominator + other.numerator * this.denominator;
    return Ratio.of(sum, this.denominator * other.denominator);
  }

  minus(other: Ratio): Ratio {
    return this.plus(other.negated());
  }

  times(other: Ratio): Ratio {
    return Ratio.of(this.numerator * other.numerator, this.denominator * other.denominator);
  }

  over(other: Ratio): Ratio {
    return Ratio.of(this.numerator * other.denominator, this.denominator * other.numerator);
  }

  /** Negative, zero or positive, as this is below, equal to or above `other`. */
  compare(other: Ratio): number {
    const [a, b] = [this.numerator * other.denominator, other.numerator * this.denominator];
    return a < b ? -1 : a > b ? 1 : 0;
  }

  toString(): string {
    return this.denominator === 1n ? `${this.numerator}` : `${this.numerator}/${this.denominator}`;
  }
}

function magnitude(value: bigint): bigint {
  return value < 0n ? -value : value;
}

export function isNumber(value: unknown): boolean {
  const kind = typeof value;
  return (
    kind === "number" || kind === "bigint" || value instanceof Ratio || value instanceof Decimal
  );
}

// A Decimal's text can be as long as a payload, and many rules may read it.
const decimals = new WeakMap<Decimal, Ratio | Fault>();

/** A double stands for its shortest decimal, which is also what JSON carries. */
export function toNumber(value: unknown): Ratio | Fault {
  if (typeof value === "number") {
    if (Number.isSafeInteger(value)) return Ratio.of(BigInt(value));
    return Number.isFinite(value) ? fromLiteral(`${value}`) : NOT_FINITE;
  }
  if (typeof value === "string") return fromText(value);
  if (typeof value === "bigint") return bounded(Ratio.of(value));
  if (value instanceof Ratio) return bounded(value);
  if (!(value instanceof Decimal)) return WRONG_TYPE;
  const number = decimals.get(value) ?? fromLiteral(value.text);
  decimals.set(value, number);
  return number;
}

export function bounded(number: Ratio): Ratio | Fault {
  const { numerator, denominator } = number;
  return denominator > LIMIT || magnitude(numerator) / denominator >= LIMIT ? TOO_LONG : number;
}

export function fromLiteral(text: string): Ratio | Fault {
  const { negative, digits, exponent } = decimalParts(text);
  if (!digits) return Ratio.ZERO;
  // Checked before anything is expanded: 1e999999999 is short to write and huge to hold.
  if (digits.length + exponent > MAX_DIGITS || exponent < -MAX_DIGITS) return TOO_LONG;
  const whole = negative ? -BigInt(digits) : BigInt(digits);
  const scale = 10n ** BigInt(Math.abs(exponent));
  return exponent < 0 ? Ratio.of(whole, scale) : Ratio.of(whole * scale);
}

function fromText(text: string): Ratio | Fault {
  // Long text is judged by its start alone, so that no conversion depends on a payload's size.
  const [read, whole = "", places = ""] = DECIMAL_START.exec(text.slice(0, LONGEST_TEXT)) ?? [];
  if (whole.length > MAX_DIGITS || places.length > MAX_DIGITS) return TOO_LONG;
  return read === text ? fromLiteral(text) : WRONG_TYPE;
}
