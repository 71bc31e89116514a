import { Client, Policy, rule } from "../../src/index.js";

/** A local client that stops above 100,000, and asks the CFO above 25,000. */
export function localClient(): Client {
  const client = new Client();
  client.setPolicy(
    new Policy([
      rule("transfer_funds", { when: "amount > 100000", verdict: "stop", reason: "Too much." }),
      rule("transfer_funds", { when: "amount > 25000", verdict: "escalate", to: "cfo" }),
      rule("search", { when: "input == 'salaries'", verdict: "stop" }),
    ]),
  );
  return client;
}

export async function logged(client: Client): Promise<string[]> {
  return (await client.auditLog.entries()).map((entry) => `${entry.action} ${entry.verdict}`);
}
