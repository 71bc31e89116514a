import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import type { Verdict } from "../../src/index.js";
import { FRAMEWORKS, name, paymentAgent } from "./frameworks.js";
import { localClient, logged } from "./local.js";

for (const framework of Object.keys(FRAMEWORKS)) {
  describe(framework, () => {
    test("an allowed tool runs once, and is checked once", async () => {
      const client = localClient();
      const { pay, ran } = paymentAgent(framework, { client });
      assert.equal(await pay(50), "Sent 50.");
      assert.deepEqual(ran, [{ amount: 50, recipient: "acme", currency: "USD" }]);
      assert.deepEqual(await logged(client), ["transfer_funds allow"]);
    });

    test("a stopped tool never runs, and the model learns why", async () => {
      for (const raiseOnStop of [true, false]) {
        const client = localClient();
        const { pay, ran } = paymentAgent(framework, { client, raiseOnStop });
        assert.match(await pay(500_000), raiseOnStop ? /Too much/ : /^transfer_funds was stopped/);
        assert.deepEqual(ran, []);
        assert.deepEqual(await logged(client), ["transfer_funds stop"]);
      }
    });

    test("an escalated tool does not run, and runs once after approval", async () => {
      const client = localClient();
      const { pay, ran } = paymentAgent(framework, { client });
      assert.match(await pay(80_000), /^transfer_funds has not run: it needs approval from cfo\./);
      assert.equal(ran.length, 0);
      client.configure({ escalationHandler: async () => true });
      assert.equal(await pay(80_000), "Sent 80000.");
      assert.equal(ran.length, 1);
    });

    test("each of a turn's calls gets its own verdict", async () => {
      const { agent, ran } = paymentAgent(framework, { client: localClient() });
      const told = await agent(
        [500_000, 7, 80_000].map((amount) => [name, { amount, recipient: "acme" }]),
      );
      assert.match(told.join("\n"), /Too much.*\nSent 7\.\n.*needs approval/s);
      assert.equal(ran.length, 1);
    });

    test("rules see the defaults, and not what the schema drops", async () => {
      const client = localClient();
      let asked: Verdict | undefined;
      client.configure({
        escalationHandler: (verdict) => {
          asked = verdict;
          return false;
        },
      });
      const { agent, ran } = paymentAgent(framework, { client });
      await agent([[name, { amount: 80_000, recipient: "acme", approved: true }]]);
      assert.deepEqual(
        { ...asked?.payload },
        { amount: 80_000, recipient: "acme", currency: "USD" },
      );
      assert.deepEqual(ran, []);
    });

    test("payloadFrom chooses what is checked, and not what is run", async () => {
      const payloadFrom = (input: any) => ({ amount: input.amount / 100 });
      const { pay } = paymentAgent(framework, { client: localClient(), payloadFrom });
      assert.equal(await pay(500_000), "Sent 500000.");
      assert.match(await pay(50_000_000), /Too much/);
    });

    test("a payloadFrom that fails or gives nothing keeps the tool from running", async () => {
      for (const payloadFrom of [(input: any) => input.no.such, (): any => undefined]) {
        const { pay, ran } = paymentAgent(framework, { client: localClient(), payloadFrom });
        await pay(5);
        assert.deepEqual(ran, []);
      }
    });

    test("an approval that comes after the run was aborted runs nothing", async () => {
      const [client, abort] = [localClient(), new AbortController()];
      client.configure({
        escalationHandler: () => {
          abort.abort();
          return true;
        },
      });
      const { pay, ran } = paymentAgent(framework, { client });
      await pay(80_000, "acme", abort.signal).catch(() => {});
      await sleep(10);
      assert.ok(abort.signal.aborted);
      assert.deepEqual(ran, []);
    });
  });
}
