import assert from "node:assert/strict";
import { test } from "node:test";
import { CheckpointEscalated, Decimal, guard, Verdict } from "../src/index.js";
import { ALLOW, LARGE, local, SPENT, standIn, status, stopped } from "./client/support.js";

const echo = <T>(value: T) => value;
const never = (_?: unknown): string => assert.fail("the function ran");
const edit = (path: unknown[], value: unknown) => ({ ...SPENT, edits: [{ path, value }] });

test("a guarded function runs only when allowed", async () => {
  const client = local();
  const account = {
    fee: 2,
    pay: guard(
      "pay",
      function (this: { fee: number }, order: { amount: number }) {
        return order.amount + this.fee;
      },
      { client, wait: true },
    ),
  };
  const total: number = await account.pay({ amount: 1 });
  assert.equal(total, 3);
  await assert.rejects(account.pay(LARGE), CheckpointEscalated);
  await stopped(guard("drop", never, { client })(), /./);
  // @ts-expect-error The result may be a Verdict, so it must be narrowed before it is used.
  const open: string = await guard("pay", never, { client })(LARGE);
  assert.ok((open as unknown) instanceof Verdict);
  const refused = await guard("drop", never, { client, raiseOnStop: false })();
  assert.ok(refused instanceof Verdict && refused.stopped);
});

test("no argument goes unchecked without payloadFrom", async () => {
  const client = local();
  const pay = (_: unknown, amount: number) => amount;
  await assert.rejects(guard("pay", pay, { client })({}, 80000), /payloadFrom/);
  await assert.rejects(guard("pay", never, { client })(5), /payloadFrom/);
  for (const payloadFrom of [() => undefined, async () => ({})]) {
    await assert.rejects(guard("pay", never, { client, payloadFrom })(), /must return/);
  }
  const named = guard("pay", pay, { client, payloadFrom: (_, amount) => ({ amount }) });
  assert.equal(await named(null, 5), 5);
});

test("arguments that change during the check stop the call", async () => {
  for (const payloadFrom of [undefined, () => ({ amount: 1 })]) {
    const order = { amount: 1 };
    const paying = guard("pay", never, { client: local(), payloadFrom })(order);
    order.amount = 80000;
    await stopped(paying, /arguments changed/);
  }
});

test("the binding covers what payloadFrom leaves out", async (t) => {
  const { client, requests } = await standIn(t, [ALLOW]);
  const pay = guard("pay", echo<unknown>, {
    client,
    payloadFrom: () => ({}),
    context: () => "why",
  });
  const loop: any = { to: "a" };
  loop.self = loop;
  const different = [{ to: "b", n: 1 }, { to: "a", n: "1" }, Buffer.of(1), Buffer.of(2), loop];
  for (const argument of [{ to: "a", n: 1 }, { n: 1, to: "a" }, ...different]) await pay(argument);
  const bindings = requests.map((each) => each.json.binding);
  assert.deepEqual([bindings[0], new Set(bindings).size], [bindings[1], 6]);
  assert.deepEqual(
    [requests[0]?.json.accepts_edits, requests[0]?.json.context],
    [undefined, "why"],
  );
});

test("an edit takes the argument's type and spares the original", async (t) => {
  const cases: [() => unknown, unknown[], unknown, unknown][] = [
    [() => 5n, [], 2, 2n],
    [() => new Decimal("80000"), [], 19.99, new Decimal("19.99")],
    [() => new Date(0), [], "2031-01-01T01:00:00+01:00", new Date("2031-01-01")],
    [() => new Map([[7, [1, 2]]]), ["7", 1], 5, new Map([[7, [1, 5]]])],
    [() => new Set(["b", "a"]), [0], "z", new Set(["b", "z"])],
  ];
  for (const [make, path, value, expected] of cases) {
    const { client, reports } = await standIn(t, [edit(["x", ...path], value)]);
    const argument = { x: make() };
    assert.deepEqual(await guard("pay", echo, { client })(argument), { x: expected });
    assert.deepEqual([argument, reports()], [{ x: make() }, [{ outcome: "succeeded" }]]);
  }
});

test("an edit that does not fit stops the call, and is reported", async (t) => {
  const cases: [unknown, unknown[], unknown][] = [
    [5n, ["x"], 1.5],
    [5, ["x"], "1"],
    [5, ["x"], null],
    [5, ["y"], 1],
    [5, [], 1],
    [5, ["__proto__", "admin"], true],
    [[1], ["x", "length"], 0],
    [new Date(0), ["x"], "2031-02-30T00:00:00Z"],
    [new Date(0), ["x"], "2031-01-01T00:00:00"],
    [new Set([1, 2]), ["x", 0], 2],
  ];
  for (const [x, path, value] of cases) {
    const { client, reports } = await standIn(t, [edit(path, value)]);
    await stopped(guard("pay", never, { client })({ x }), /could not be applied/);
    assert.equal(reports()[0].outcome, "failed");
  }
});

test("a failure is reported by type, and a stream when it ends", async (t) => {
  const { client, reports } = await standIn(t, [SPENT]);
  const failure = new RangeError("secret");
  await assert.rejects(guard("pay", () => Promise.reject(failure), { client })(), failure);
  async function* numbers() {
    yield* [1, 2];
  }
  const stream = guard("pay", numbers, { client, wait: true });
  for await (const _ of await stream()) assert.equal(reports().length, 1);
  for await (const _ of await stream()) break;
  assert.deepEqual(reports(), [
    { outcome: "failed", detail: "RangeError" },
    { outcome: "succeeded" },
    { outcome: "failed", detail: "The caller closed it before it finished." },
  ]);
});

test("a report that fails does not cost the result", async (t) => {
  const { client } = await standIn(t, [SPENT, status(400)]);
  assert.equal(await guard("pay", () => 7, { client })(), 7);
  assert.match(client.warnings[0]!, /could not be reported/);
});
