// Run by tests/typescript/test_client.py, which makes a certificate for 127.0.0.1 and has it trusted.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import net from "node:net";
import { type TestContext, test } from "node:test";
import { clientWith, stopped } from "./support.js";

async function listen(t: TestContext, server: net.Server): Promise<number> {
  await new Promise<void>((ready) => server.listen(0, "127.0.0.1", ready));
  t.after(() => server.close());
  return (server.address() as net.AddressInfo).port;
}

async function clientOf(t: TestContext, name: string) {
  const pem = readFileSync(`${process.env.CERTIFICATES}/${name}.pem`);
  const server = https.createServer({ key: pem, cert: pem }, (_, response) =>
    response.end('{"verdict":"allow","reason":"From the server."}'),
  );
  const baseUrl = `https://127.0.0.1:${await listen(t, server)}`;
  const client = clientWith({ baseUrl, apiKey: "cp_live_test", failClosed: false });
  t.after(() => client.close());
  return client;
}

for (const tunnels of [0, 2]) {
  test(`only a trusted certificate is believed, with ${tunnels} tunnels`, async (t) => {
    let opened = 0;
    const proxy = http.createServer().on("connect", (request, socket) => {
      opened++;
      const upstream = net.connect(Number(request.url!.split(":")[1]), "127.0.0.1");
      socket.write("HTTP/1.1 200 OK\r\n\r\n");
      for (const end of [socket, upstream]) end.on("error", () => end.destroy());
      socket.pipe(upstream).pipe(socket);
    });
    process.env.HTTPS_PROXY = `127.0.0.1:${await listen(t, proxy)}`;
    process.env.NO_PROXY = tunnels ? "example.com" : "example.com, 127.0.0.1";
    const client = await clientOf(t, "trusted");
    for (const _ of [1, 2]) assert.equal((await client.check("read")).reason, "From the server.");
    await stopped((await clientOf(t, "unknown")).check("read"), /cannot be used.*certificate/);
    assert.equal(opened, tunnels);
  });
}
