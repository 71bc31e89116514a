import pytest
from django.core.management import CommandError, call_command

from audit import selectors
from ledger import sql
from projects.access import OPERATOR
from projects.services import keys

ENTRIES = "/v1/projects/acme/audit/entries"


def pages(client, url):
    while url:
        page = client.get(url).json()
        yield page["results"]
        url = page["next"]


def test_a_key_sees_only_its_own_checks(acme, rival):
    _, other = keys.create_key(acme.project, "Other", OPERATOR)
    answer = acme.check("pay", {"amount": 10**30}, agent_id="bot")
    acme.check("secret", secret=other)
    rival.check("secret")
    (entry,) = acme.api().get("/v1/audit/entries?actor=operator&kind=key.created").json()["results"]
    for name in ("log_id", "verdict", "reason", "rule", "agent_id", "policy_version"):
        assert entry[name] == answer[name]
    assert entry["payload"] == {"amount": 10**30}


@pytest.mark.parametrize("order", ["asc", "desc"])
def test_paging_gives_every_entry_once(acme, order):
    found = pages(acme.api(acme.viewer), f"{ENTRIES}?order={order}&limit=2")
    numbers = [entry["number"] for page in found for entry in page]
    assert numbers == sorted((entry.number for entry in acme.entries()), reverse=order == "desc")


def test_a_page_is_bounded_in_bytes(acme, monkeypatch):
    monkeypatch.setattr(selectors, "PAGE_BYTES", 25_000)
    for size in (10_000, 10_000, 10_000, 40_000):
        acme.check("upload", {"text": "x" * size})
    assert [len(page) for page in pages(acme.api(), "/v1/audit/entries?order=asc")] == [2, 1, 1]


def test_filters_select_entries(acme):
    acme.check("a", agent_id="one")
    acme.check("export_records", {"pii_rows": 45000}, agent_id="two")
    acme.check("c", agent_id="one")
    client, middle = acme.api(acme.viewer), acme.entries(verdict="stop")[0].time.isoformat()

    def actions(**query):
        return [
            e["action"] for e in client.get(ENTRIES, {"order": "asc", **query}).json()["results"]
        ]

    assert actions(verdict="stop") == ["export_records"]
    assert actions(agent_id="one") == ["a", "c"]
    assert actions(action="c") == ["c"]
    assert actions(kind="key.created") == [None]
    assert actions(since=middle) == ["export_records", "c"]
    assert actions(until=middle, kind="check") == ["a"]
    assert actions(since="2999-01-01T00:00:00Z") == []


@pytest.mark.parametrize(
    "query", ["limit=0", "order=up", "action=%00", "since=soon", f"after={10**30}", "verdict=no"]
)
def test_a_bad_filter_is_named(acme, query):
    answer = acme.api(acme.viewer).get(f"{ENTRIES}?{query}")
    assert answer.status_code == 400
    assert query.split("=")[0] in answer.json()["error"]["message"]


def test_outsiders_and_agent_keys_cannot_read_the_history(acme, rival):
    for path in ("entries", "entries/1", "verify"):
        url = f"/v1/projects/acme/audit/{path}"
        assert acme.api(acme.viewer).get(url).status_code == 200
        assert rival.api(rival.admin).get(url).status_code == 404
        assert acme.api().get(url).status_code in (401, 403)
    assert acme.api(acme.viewer).get(f"{ENTRIES}/{10**30}").status_code == 404


def test_the_routes_and_the_command_name_the_first_bad_entry(acme, rival, capsys):
    size = len(acme.entries())
    state = acme.api().get("/v1/audit/verify").json()
    assert (state["ok"], state["entries"], state["first_bad"]) == (True, size, None)
    sql.run(
        "UPDATE ledger_entry SET actor = 'x' WHERE chain_id = ? AND number IN (3, 5)",
        (acme.project.chain_id,),
    )
    state = acme.api(acme.viewer).get("/v1/projects/acme/audit/verify").json()
    assert (state["ok"], state["entries"], state["first_bad"]) == (False, size, 3)
    with pytest.raises(CommandError, match="acme at entry 3"):
        call_command("verify_audit")
    assert "rival: intact" in capsys.readouterr().out
    call_command("verify_audit", project="rival")
    with pytest.raises(CommandError, match="no project 'nope'"):
        call_command("verify_audit", project="nope")
