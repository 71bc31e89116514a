import assert from "node:assert/strict";
import { test } from "node:test";
import { Decimal, parseExact, stringifyExact } from "../src/json.js";

test("a number is a double only when that loses nothing", () => {
  const text = "[1.50, 1e2, 9007199254740993, 0.10000000000000000001, 1e400, 1e-400]";
  const decimals = ["0.10000000000000000001", "1e400", "1e-400"].map((each) => new Decimal(each));
  assert.deepEqual(parseExact(text), [1.5, 100, 9007199254740993n, ...decimals]);
});

test("text survives a round trip, with __proto__ as an ordinary key", () => {
  const text = '{"__proto__":{"a":[18446744073709551617,1e400,null,true]},"b":"\\ud800\\"\\\\😀"}';
  const value = parseExact(text);
  assert.equal(Object.getPrototypeOf(value), Object.prototype);
  assert.equal(stringifyExact(value), text);
});

test("what JSON.parse refuses is refused", () => {
  const broken = ["", "01", "1.", "-", "NaN", "[1,]", '{"a":1,}', '{"a"', '"a\\', '"\n"', "{} x"];
  for (const text of [...broken, '"\\x"', "{a:1}", "tru", "\ufeff1", "[".repeat(100_000)]) {
    assert.throws(() => parseExact(text), SyntaxError, text.slice(0, 20));
  }
});

test("a value with no JSON form is an error, never null or left out", () => {
  const cycle: unknown[] = [];
  cycle.push(cycle);
  for (const value of [Number.NaN, { a: undefined }, new Array(1), new Map(), cycle]) {
    assert.throws(() => stringifyExact(value), TypeError);
  }
});

test("a Decimal holds nothing but a number", () => {
  for (const text of ["", "1,", '1,"a":2', " 1", "Infinity"]) {
    assert.throws(() => new Decimal(text), TypeError);
  }
});
