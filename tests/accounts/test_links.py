from datetime import timedelta

import pytest
from django.test import Client

from projects.errors import NotFound
from projects.models import User
from projects.services import links
from tests.accounts.helpers import choose_password, signed_in, with_password
from tests.support.browser import PASSWORD

FIRST = {"email": "Owner@example.com", "password": PASSWORD, "project": "Café Pay"}


def test_a_link_survives_a_scanner_and_a_weak_password_then_works_once(acme):
    url, scanner = links.issue(acme.cfo, acme.project), Client()
    assert scanner.get(url).text.count('type="password"') == 1
    assert not signed_in(scanner)
    assert "too short" in choose_password(url, "short")[1].text
    assert signed_in(choose_password(url)[0])
    assert choose_password(url, "another long passphrase")[1].status_code == 404


def test_of_two_who_opened_a_link_together_one_sets_the_password(acme):
    code = links.issue(acme.cfo).split("/")[-2]
    first, second = links.find(code), links.find(code)
    links.redeem(first, PASSWORD)
    with pytest.raises(NotFound):
        links.redeem(second, "another long passphrase")


def test_a_link_ends_with_time_or_with_a_change_of_password(acme):
    assert Client().get(links.issue(acme.cfo, lifetime=timedelta(0))).status_code == 404
    url = links.issue(acme.cfo)
    with_password(acme.cfo)
    assert Client().get(url).status_code == 404


def test_recovery_ends_sessions_and_tokens_but_a_first_password_keeps_tokens(acme):
    script, path = acme.api(acme.cfo), "/v1/projects/acme/policy"
    earlier, _ = choose_password(links.issue(acme.cfo))
    assert script.get(path).status_code == 200
    acme.cfo.refresh_from_db()
    choose_password(links.issue(acme.cfo), "another long passphrase")
    assert script.get(path).status_code == 401
    assert earlier.get("/accounts/tokens/").status_code == 302


def test_the_setup_link_is_stable_and_works_once(db, in_process):
    url = links.setup_url()
    assert links.setup_url() == url
    assert Client().post("/setup/wrong/", FIRST).status_code == 404
    assert Client().post(url, FIRST).url == "/p/cafe-pay/connect/"
    assert Client().post(url, FIRST | {"email": "late@example.com"}).status_code == 404
    assert User.objects.get().email == "owner@example.com"
    assert links.setup_url() is None


def test_a_refused_setup_keeps_the_link_and_what_was_typed(db, in_process):
    url = links.setup_url()
    assert "Café Pay" in Client().post(url, FIRST | {"password": "short"}).text
    assert links.setup_url() == url


def test_any_account_ends_the_setup_link(db, in_process):
    url = links.setup_url()
    links.create_account("admin@example.com", PASSWORD)
    assert Client().post(url, FIRST).status_code == 404
