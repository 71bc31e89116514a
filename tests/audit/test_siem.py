import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from django.utils import timezone
from django_scopes import scope

from audit.siem import delivery, services
from audit.siem.models import Stream
from projects.access import OPERATOR


def test_delivery_resumes_in_order_after_an_outage(acme, settings):
    answers, received = [500, 200], []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(answers.pop(0))
            self.end_headers()

    settings.OUTBOUND_ALLOW = ["127.0.0.1"]
    acme.check("read", {"n": "SECRET"})
    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        services.connect(acme.project, OPERATOR, f"http://127.0.0.1:{server.server_port}/", False)
        delivery.deliver(acme.project)
        delivery.deliver(acme.project)
        assert len(received) == 1
        assert b"answered 500" in acme.browser(acme.admin).get("/p/acme/audit/siem/").content
        with scope(project=acme.project):
            Stream.objects.update(due_at=timezone.now())
        delivery.deliver(acme.project)
        server.shutdown()
    assert received[0] == received[1] and b"SECRET" not in received[1]
    numbers = [entry["number"] for entry in json.loads(received[1])["entries"]]
    assert numbers == [entry.number for entry in acme.entries()]
    assert acme.api(acme.admin).get("/v1/projects/acme/audit/siem").json()["lag"] == 0


def test_only_one_sender_runs_at_a_time_and_payloads_go_when_asked(acme, settings, monkeypatch):
    sent = []

    def post(stream, body):
        sent.append(body)
        delivery.deliver(acme.project)

    settings.OUTBOUND_ALLOW = ["127.0.0.1"]
    monkeypatch.setattr(services, "post", post)
    acme.check("read", {"n": "WANTED"})
    services.connect(acme.project, OPERATOR, "http://127.0.0.1:1/", True)
    delivery.deliver(acme.project)
    assert len(sent) == 1 and b"WANTED" in sent[0]
