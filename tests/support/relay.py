"""A loopback proxy in front of the test chain, which misbehaves as providers do."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "provider-key-5f2a"


class Relay:
    """`answer(method, params)` returns a JSON-RPC member, an HTTP status, or None to forward."""

    def __init__(self, chain):
        self.asked = []
        self.mend()
        relay = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                call = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                relay.asked.append((call["method"], call["params"]))
                answer = relay.answer(call["method"], call["params"])
                if answer is None:
                    answer = chain.http.post("/", json=call).json()
                status, members = (answer, {}) if isinstance(answer, int) else (200, answer)
                body = json.dumps({"jsonrpc": "2.0", "id": call["id"], **members}).encode()
                self.send_response(status)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *arguments):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}/{KEY}"

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.server.shutdown()
        self.server.server_close()

    def mend(self):
        self.answer = lambda method, params: None

    def fail(self, failing, answer):
        self.answer = lambda method, params: answer if method == failing else None
