"""A scripted model on loopback, and what each provider's API would send for a turn.

A turn is a list of (name, arguments). With none, the model answers in words.
"""

import itertools
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_ids = (f"call_{number}" for number in itertools.count())


def chat(turn, cut=False):
    calls = [
        {"id": next(_ids), "type": "function", "function": {"name": n, "arguments": json.dumps(a)}}
        for n, a in turn
    ]
    message = {"role": "assistant"} | ({"tool_calls": calls} if calls else {"content": "Done"})
    ending = "length" if cut else "tool_calls" if calls else "stop"
    choice = {"index": 0, "finish_reason": ending, "message": message}
    return {"id": "c", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice]}


def responses(turn, cut=False):
    output = [
        {"type": "function_call", "call_id": next(_ids), "name": n, "arguments": json.dumps(a)}
        for n, a in turn
    ]
    text = {"type": "output_text", "text": "Done", "annotations": []}
    words = {"type": "message", "id": "m", "role": "assistant", "content": [text]}
    status = "incomplete" if cut else "completed"
    return {"id": "r", "object": "response", "status": status, "output": output or [words]}


def anthropic(turn, cut=False):
    blocks = [{"type": "tool_use", "id": next(_ids), "name": n, "input": a} for n, a in turn]
    return {
        "id": "m",
        "type": "message",
        "role": "assistant",
        "model": "m",
        "content": blocks or [{"type": "text", "text": "Done"}],
        "stop_reason": "max_tokens" if cut else "tool_use" if blocks else "end_turn",
        "usage": {"input_tokens": 1, "output_tokens": 1},
    }


def gemini(turn, cut=False):
    parts = [{"functionCall": {"id": next(_ids), "name": n, "args": a}} for n, a in turn]
    content = {"role": "model", "parts": parts or [{"text": "Done"}]}
    return {"candidates": [{"content": content, "finishReason": "MAX_TOKENS" if cut else "STOP"}]}


def interactions(turn, cut=False):
    steps = [
        {"type": "function_call", "id": next(_ids), "name": n, "arguments": a} for n, a in turn
    ]
    words = {"type": "model_output", "content": [{"type": "text", "text": "Done"}]}
    status = "incomplete" if cut else "requires_action" if steps else "completed"
    return {"id": "i", "status": status, "steps": steps or [words]}


class Model(ThreadingHTTPServer):
    """Gives its `replies` in order. A list is sent as a stream of events."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.replies, self.requests = [], []
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        sent = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append(json.loads(sent))
        reply = self.server.replies.pop(0)
        kind, text = "application/json", json.dumps(reply)
        if isinstance(reply, list):
            kind, text = "text/event-stream", "".join(map(_event, reply))
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *args):
        pass


def _event(data):
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n"
