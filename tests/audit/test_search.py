from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest

from audit import search
from ledger import sql
from projects.access import logged
from tests.audit.test_api import ENTRIES, pages
from tests.audit.test_pages import AUDIT, words


def shown(response):
    return [line.record.number for line in response.context["lines"]]


@pytest.mark.parametrize("order", ["asc", "desc"])
@pytest.mark.parametrize("query", ["q=NEEDLE", "agent_id=bot&action=a", "kind=check&q=needle"])
def test_a_bounded_scan_finds_each_match_once(acme, monkeypatch, order, query):
    monkeypatch.setattr(search, "SCAN", 3)
    for action in "aaabbbbbbbaba":
        acme.check(action, {"x": "needle" if action == "a" else "hay"}, agent_id="bot")
    found = list(pages(acme.api(acme.viewer), f"{ENTRIES}?order={order}&limit=2&{query}"))
    wanted = sorted((e.number for e in acme.entries(action="a")), reverse=order == "desc")
    assert [entry["number"] for page in found for entry in page] == wanted
    assert [] in found


def test_the_page_says_how_far_it_looked_and_goes_on(acme, monkeypatch):
    monkeypatch.setattr(search, "SCAN", 2)
    for text in ('5% "off"', "5 x off", "c"):
        acme.check("a", {"x": text})
    last, client = acme.entries()[-1].number, acme.browser(acme.viewer)
    first = client.get(AUDIT, {"q": '5% "off'})
    assert f"Searched entries {last - 1} to {last}" in words(first)
    assert "Nothing matches" not in words(first)
    assert shown(client.get(first.context["scan"]["url"])) == [last - 2]


def test_rule_and_person_select_entries(acme):
    acme.check("other")
    acme.vote(acme.escalate())
    client, asked = acme.browser(acme.viewer), acme.entries(verdict="escalate")[0]
    assert shown(client.get(AUDIT, {"rule": asked.rule})) == [asked.number]
    assert shown(client.get(AUDIT, {"person": "CFO@acme.example"})) == [acme.entries()[-1].number]


def test_times_are_read_in_the_viewers_zone_unless_the_link_names_one(acme):
    client, now = acme.browser(acme.viewer), acme.entries()[-1].time
    client.cookies["checkpoint_tz"] = "Asia%2FTokyo"
    earlier = (now - timedelta(hours=1)).astimezone(ZoneInfo("Asia/Tokyo"))
    since = f"{earlier:%Y-%m-%dT%H:%M}"
    assert shown(client.get(AUDIT, {"since": since}))
    assert not shown(client.get(AUDIT, {"since": since, "tz": "UTC"}))
    assert shown(client.get(AUDIT, {"since": earlier.isoformat(), "tz": "UTC"}))
    assert "zone" in words(client.get(AUDIT, {"since": since, "tz": "Mars/Base"}), 400)


def test_the_tail_is_quiet_until_something_matches(acme):
    client, poll = acme.browser(acme.viewer), {"HX-Request": "true"}
    url = client.get(f"{AUDIT}?action=a&live=1").context["tail_url"]
    acme.check("b")
    assert client.get(url, headers=poll).status_code == 204
    acme.check("a")
    news = client.get(url, headers=poll)
    assert shown(news) == [acme.entries()[-1].number]
    assert client.get(news.context["tail_url"], headers=poll).status_code == 204


def test_an_entry_shows_the_rule_of_its_own_version(acme):
    rule = {"action": "pay", "name": "Large", "verdict": "stop"}
    acme.publish(rule | {"when": "amount > 111"})
    acme.check("pay", {"amount": 500})
    client, url = acme.browser(acme.viewer), f"{AUDIT}{acme.entries()[-1].number}/"
    acme.publish(rule | {"when": "amount > 222"})
    assert "amount > 111" in words(client.get(url))
    sql.run("UPDATE policies_policyversion SET source = replace(source, '111', '333')")
    page = words(client.get(url))
    assert "amount > 333" not in page and "not the one whose digest was logged" in page


@pytest.mark.parametrize("permitted", [True, False])
def test_a_payload_is_called_erased_only_if_an_erasure_was_logged(acme, permitted):
    acme.check("pay", {"amount": 5})
    number = acme.entries()[-1].number
    sql.run("UPDATE ledger_entry SET salt = NULL, content = NULL WHERE number = ?", (number,))
    if permitted:
        with logged(acme.project) as log:
            log.append("content.erased", "operator", data={"ranges": [[number, number]]})
    page = words(acme.browser(acme.viewer).get(f"{AUDIT}{number}/"))
    assert ("payload was erased" in page, "payload is missing" in page) == (
        permitted,
        not permitted,
    )
