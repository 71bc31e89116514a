"""A loopback relay in front of anvil, which can answer as a troubled provider does."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

KEY = "provider-key-5f1c"
THROTTLED = {"error": {"code": -32016, "message": "over rate limit"}}
DECLINED = {"error": {"code": -32000, "message": f"not allowed for {KEY}"}}


class Relay(HTTPServer):
    """`fault(method, params)` returns a JSON-RPC answer, an HTTP status, or None to pass it on."""

    def __init__(self, chain):
        super().__init__(("127.0.0.1", 0), Handler)
        self.chain, self.asked = chain, []
        self.url = f"http://127.0.0.1:{self.server_port}/{KEY}"
        self.fault = lambda method, params: None

    def fail(self, only, answer):
        self.fault = lambda method, params: answer if only in (method, "*") else None

    def stop(self):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.asked.append((body["method"], body["params"]))
        answer = self.server.fault(body["method"], body["params"])
        answer = answer or self.server.chain.http.post("/", json=body).json()
        status, answer = (answer, {}) if isinstance(answer, int) else (200, answer)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps({"jsonrpc": "2.0", "id": body["id"], **answer}).encode())

    def log_message(self, *args):
        pass


@pytest.fixture
def relay(chain, billing_on):
    """Billing is on, and reads the chain through the relay."""
    server = Relay(chain)
    threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
    billing_on(token=chain.token, rpc_url=server.url, chain_id=chain.chain_id)
    yield server
    server.stop()
