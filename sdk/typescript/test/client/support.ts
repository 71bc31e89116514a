import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import http from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { TestContext } from "node:test";
import {
  CheckpointStopped,
  Client,
  type ClientOptions,
  Policy,
  rule,
  type Verdict,
} from "../../src/index.js";

for (const name of Object.keys(process.env)) {
  if (/^CHECKPOINT_|_proxy$/i.test(name)) delete process.env[name];
}

export const LARGE = { amount: 80000, recipient: "Acme" };
export const POLICY = new Policy([
  rule("pay", { when: "amount > 25000", verdict: "escalate", to: "cfo" }),
  rule("drop", { verdict: "stop" }),
]);

export function clientWith(options: ClientOptions) {
  const warnings: string[] = [];
  const logger = { warn: (line: string) => warnings.push(line) };
  return Object.assign(new Client({ logger, ...options }), { warnings });
}

export const local = (options: ClientOptions = {}) => clientWith({ policy: POLICY, ...options });

export function folder(t: TestContext): string {
  const path = mkdtempSync(join(tmpdir(), "checkpoint-"));
  t.after(() => rmSync(path, { recursive: true }));
  return path;
}

/** The verdict of a call that must end in a plain stop. */
export async function stopped(call: Promise<unknown>, reason: RegExp): Promise<Verdict> {
  const error = await call.then(
    () => assert.fail("the call went through"),
    (thrown) => thrown,
  );
  assert.ok(error instanceof CheckpointStopped, String(error));
  assert.equal(error.verdict.verdict, "stop");
  assert.match(error.reason, reason);
  return error.verdict;
}

export type Reply = object | ((response: http.ServerResponse) => void);

export const ALLOW = { verdict: "allow" };
export const OPEN = { verdict: "escalate", escalation: { id: "esc_1", to: "cfo", url: "/e/1" } };
export const SPENT = { verdict: "allow", escalation: { id: "esc_1" } };
export const state = (status: string) => ({ id: "esc_1", status });
export const DROP: Reply = (response) => response.destroy();
export const HANG: Reply = () => undefined;
export const status =
  (code: number, headers = {}): Reply =>
  (response) =>
    response.writeHead(code, headers).end('{"error":{"code":"no","message":"Not now."}}');

/** A loopback server that gives the scripted replies in turn, and then repeats the last. */
export async function standIn(t: TestContext, replies: Reply[], options: ClientOptions = {}) {
  const requests: { path: string; key: unknown; json: any; port: unknown }[] = [];
  const server = http.createServer(async (request, response) => {
    const body = Buffer.concat(await request.toArray()).toString();
    const key = request.headers["idempotency-key"];
    const port = request.socket.remotePort;
    requests.push({ path: request.url!, key, json: body && JSON.parse(body), port });
    const reply = replies.length > 1 ? replies.shift() : replies[0];
    if (typeof reply === "function") reply(response);
    else response.end(JSON.stringify(reply));
  });
  await new Promise<void>((ready) => server.listen(0, "127.0.0.1", ready));
  t.after(() => server.close().closeAllConnections());
  const baseUrl = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const client = clientWith({ baseUrl, apiKey: "cp_live_test", ...options });
  const reports = () => requests.filter((r) => r.path.endsWith("/outcome")).map((r) => r.json);
  return { client, requests, reports, baseUrl };
}
