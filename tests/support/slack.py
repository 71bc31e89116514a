"""A loopback stand-in for Slack's Web API, which refuses what Slack documents that it refuses."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl

TOKEN = "xoxb-stand-in-token"
SECRET = "0123456789abcdef0123456789abcdef"
TEAM = "T0ACME"


def slack_id(email):
    return "U0" + email.partition("@")[0].upper()


def _valid(blocks):
    def fits(text, limit):
        return 0 < len(text["text"].encode("utf-16-le")) // 2 <= limit

    def valid(block):
        if block["type"] == "actions":
            return len(block["elements"]) <= 25 and all(
                fits(each["text"], 75) and len(each.get("value", "")) <= 2000
                for each in block["elements"]
            )
        if block["type"] == "context":
            return all(fits(each, 3000) for each in block["elements"])
        return fits(block["text"], {"header": 150, "section": 3000}[block["type"]])

    size = len(json.dumps(blocks, ensure_ascii=False))
    return len(blocks) <= 50 and size <= 13_000 and all(map(valid, blocks))


class Slack(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/api/"
        self.messages, self.replies, self.dialogs, self.paths = [], [], [], []
        # (status, body, headers) for the next calls.
        self.failures = []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def answer(self, method, fields):
        if not _valid(fields.get("blocks") or []):
            return {"ok": False, "error": "invalid_blocks"}
        if method == "auth.test":
            return {"team_id": TEAM, "team": "Acme Inc"}
        if method == "users.lookupByEmail":
            if not fields["email"].endswith("@acme.example"):
                return {"ok": False, "error": "users_not_found"}
            return {"user": {"id": slack_id(fields["email"])}}
        if method == "chat.postMessage":
            to = fields["channel"]
            where = {"channel": "D" + to[1:] if to[0] == "U" else to}
            where["ts"] = f"1700000000.{len(self.messages):06}"
            self.messages.append(fields | where)
            return where
        if method == "chat.update":
            for message in self.messages:
                if (message["channel"], message["ts"]) == (fields["channel"], fields["ts"]):
                    message.update(fields)
                    return {}
            return {"ok": False, "error": "message_not_found"}
        {"chat.postEphemeral": self.replies, "views.open": self.dialogs}[method].append(fields)
        return {}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        fields = json.loads(raw) if raw.startswith("{") else dict(parse_qsl(raw))
        self.server.paths.append(self.path)
        status, headers = 200, {}
        if self.server.failures:
            status, body, headers = self.server.failures.pop(0)
        elif self.headers.get("Authorization") != f"Bearer {TOKEN}":
            body = {"ok": False, "error": "invalid_auth"}
        else:
            body = {"ok": True} | self.server.answer(self.path.removeprefix("/api/"), fields)
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass
