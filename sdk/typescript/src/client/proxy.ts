/** HTTPS_PROXY and NO_PROXY, which Node's own agents ignore. */

import http from "node:http";
import https from "node:https";
import { unescape as decode } from "node:querystring";
import type { Duplex } from "node:stream";
import tls from "node:tls";
import { ConfigurationError } from "../errors.js";
import { environment } from "./settings.js";
import { after } from "./time.js";

export function proxyFor(server: URL): URL | null {
  const given = environment("https_proxy") ?? environment("HTTPS_PROXY");
  const exempt = (environment("no_proxy") ?? environment("NO_PROXY") ?? "")
    .split(",")
    .map((entry) => entry.trim().toLowerCase().replace(/^\./, ""));
  const names = [server.hostname, server.host];
  const covers = (entry: string) =>
    entry === "*" || (entry && names.some((name) => name === entry || name.endsWith(`.${entry}`)));
  if (!given || exempt.some(covers)) return null;
  const text = given.includes("://") ? given : `http://${given}`;
  if (/^http:/i.test(text) && URL.canParse(text)) return new URL(text);
  throw new ConfigurationError("HTTPS_PROXY must look like http://proxy.example.com:3128.");
}

/** Speaks TLS to the server through a CONNECT tunnel, so the proxy never sees the key. */
export class TunnelAgent extends https.Agent {
  readonly #proxy: URL;
  readonly #target: string;
  readonly #timeout: number;

  constructor(options: https.AgentOptions, proxy: URL, server: URL, timeout: number) {
    super(options);
    this.#proxy = proxy;
    this.#target = `${server.hostname}:${server.port || 443}`;
    this.#timeout = timeout;
  }

  override createConnection(
    options: https.RequestOptions,
    connected?: (error: Error | null, socket: Duplex) => void,
  ): undefined {
    const { origin, username, password } = this.#proxy;
    const headers: Record<string, string> = { Host: this.#target };
    if (username) {
      const login = Buffer.from(decode(`${username}:${password}`)).toString("base64");
      headers["Proxy-Authorization"] = `Basic ${login}`;
    }
    const tunnel = http.request(origin, {
      method: "CONNECT",
      path: this.#target,
      headers,
      agent: false,
    });
    const timer = after(this.#timeout, () => tunnel.destroy());
    const fail = (error: Error) => (connected as (error: Error) => void)(error);
    tunnel.on("close", () => clearTimeout(timer));
    tunnel.on("error", fail);
    tunnel.on("connect", ({ statusCode = 0 }, socket) => {
      if (statusCode === 200) {
        connected?.(null, tls.connect({ ...(options as tls.ConnectionOptions), socket }));
        return;
      }
      socket.destroy();
      const code = statusCode >= 500 ? "ECONNREFUSED" : "EPROTO";
      fail(Object.assign(new Error(`the proxy answered ${statusCode}`), { code }));
    });
    tunnel.end();
  }
}
