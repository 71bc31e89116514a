import csv
import io
import json
from zipfile import ZipFile

import pytest

from audit import cells, exports
from benchmarks.harness import history
from ledger import sql
from tests.audit.test_api import ENTRIES
from tests.audit.test_pages import AUDIT, words
from tests.support.world import LARGE

PACK = "/v1/projects/acme/audit/evidence.zip"


def table(data):
    return list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"), newline="")))


def pack(acme, since="2000-01-01T00:00:00Z"):
    answer = acme.api(acme.viewer).get(PACK, {"since": since, "until": "2999-01-01T00:00:00Z"})
    return ZipFile(io.BytesIO(answer.getvalue()))


@pytest.mark.parametrize(
    "text", ["=1+1", "+1", "-1", "@A1", "\t=1", " =1", "007", "1" * 20, "1e5", "3/4", "MAR1", "'a"]
)
def test_a_cell_stays_text(text):
    assert cells.cell(text) == f"'{text}"


def test_an_export_holds_the_matches_and_is_logged(acme):
    acme.check("=pay", {"n": 10**30, "to": 'é,"\n'}, agent_id="007")
    acme.check("other")
    client = acme.browser(acme.viewer)
    (row,) = table(client.post(f"{AUDIT}exports/entries.csv?agent=007&q=é").getvalue())
    assert (row["action"], row["agent_id"]) == ("'=pay", "'007")
    assert json.loads(row["payload"]) == {"n": 10**30, "to": 'é,"\n'}
    (logged,) = acme.entries(kind="audit.exported")
    assert logged.fields["data"]["filters"] == {"agent_id": "007"}
    assert logged.contents == {"searched_for": "é"}
    assert "viewer@acme.example exported the log as csv" in words(client.get(f"{AUDIT}exports/"))
    lines = acme.api(acme.viewer).get(f"{ENTRIES}.jsonl", {"action": "=pay"}).getvalue()
    assert json.loads(lines)["payload"]["n"] == 10**30


def test_only_members_export(acme, rival):
    for url in (f"{ENTRIES}.csv", f"{ENTRIES}.jsonl", PACK):
        assert rival.api(rival.admin).get(url).status_code == 404
        assert acme.api().get(url).status_code in (401, 403)
    assert rival.browser(rival.admin).post(f"{AUDIT}exports/entries.csv").status_code == 404
    assert not acme.entries(kind="audit.exported")


def test_the_pack_tells_who_approved_and_who_could(acme):
    since = acme.entries()[-1].time.isoformat()
    acme.vote(acme.escalate(), reason="<i>Seen")
    acme.check("transfer_funds", LARGE)
    acme.name_approvers("cfo", acme.add_member("deputy", "approver"))
    files, handover = pack(acme, since), acme.entries(kind="approvers.changed")[-1].number
    _, vote = table(files.read("approvals.csv"))
    assert (vote["by"], vote["action"]) == ("cfo@acme.example", "transfer_funds")
    assert vote["used_entry"] == str(acme.entries(verdict="allow")[0].number)
    terms = table(files.read("who-could-approve.csv"))
    old, new = (t for t in terms if t["basis"] == "named by the rule" and t["action"])
    assert (old["person"], old["ended_by_entry"]) == ("cfo@acme.example", str(handover))
    assert (new["person"], new["from"]) == ("deputy@acme.example", old["until"])
    assert [row["document"] for row in table(files.read("policy-changes.csv"))] == ["matches"]
    assert "&lt;i&gt;Seen" in files.read("summary.html").decode()


def test_the_pack_flags_a_changed_policy_document(acme):
    sql.run("UPDATE policies_policyversion SET source = source || ' '")
    files = pack(acme)
    assert table(files.read("policy-changes.csv"))[0]["document"] == "DIFFERS"
    assert b"does not match its logged digest" in files.read("summary.html")


def test_a_backward_period_is_refused(acme):
    days = {"first": "2026-02-01", "last": "2026-01-01"}
    assert "cannot come" in words(acme.browser(acme.viewer).post(f"{AUDIT}exports/", days), 400)


def test_a_real_server_streams_short_and_long_exports(live):
    project, count = live.bootstrap(), exports.SMALL + 1
    assert table(project.api("GET", "audit/entries.csv").content)[0]["kind"] == "project.created"
    history.fill(live, project.slug, count)
    answer = project.api("GET", "audit/entries.jsonl?kind=check", timeout=90)
    assert answer.headers["transfer-encoding"] == "chunked"
    assert len(answer.content.splitlines()) == count
    assert "must consume" not in live.output
