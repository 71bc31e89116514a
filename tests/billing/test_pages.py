from datetime import timedelta

import pytest
from django.utils import timezone
from django_scopes import scope

from billing import credits, node, orders, totals
from billing.models import Claim, Order, TokenFacts, Wallet
from billing.views_shared import Token
from projects import tiers
from projects.access import OPERATOR, logged

UNIT = 10**18
PAYER = "0x" + "ab" * 20
HOME = "/p/acme/billing/"


@pytest.fixture
def node_down(monkeypatch):
    def connect():
        raise node.NodeUnavailable("We cannot reach the network just now.")

    monkeypatch.setattr(node, "connect", connect)


@pytest.fixture
def admin(acme, billing_on, node_down):
    TokenFacts.objects.create(chain_id=8453, token=billing_on().token, decimals=18, symbol="CP")
    with scope(project=acme.project):
        Wallet.objects.create(project=acme.project, address=PAYER)
    return acme.browser(acme.admin)


def quote(admin):
    return admin.post(f"{HOME}quote/", {"tier": "silver", "months": 2}).url


def refusal(admin, order, **fields):
    fields = {"account": PAYER, "due": 200 * UNIT, "place": 1} | fields
    return admin.post(f"{order}pay/", fields).json()["error"]["code"]


def pay_in(acme, amount):
    block = {"block_number": 1, "block_hash": "0x" + "2" * 64}
    tx_hash = "0x" + "1" * 64
    credits.credit(acme.project, tx_hash=tx_hash, payer=PAYER, amount=amount, kind="burn", **block)


@pytest.mark.parametrize(
    ("decimals", "amount", "shown"),
    [(0, 1000, "1,000"), (18, 0, "0"), (6, 10**7, "10"), (18, UNIT + 1, "1.000000000000000001")],
)
def test_amounts_are_shown_exactly(decimals, amount, shown):
    assert Token(decimals, "CP").number(amount) == shown


def test_with_billing_off_everything_is_unlocked(acme):
    admin = acme.browser(acme.admin)
    assert "Everything is unlocked" in admin.get("/pricing/").text
    assert [admin.get(path).status_code for path in (HOME, "/burns/")] == [404, 404]
    assert HOME not in admin.get("/p/acme/policy/").text
    state = acme.api(acme.viewer).get("/v1/projects/acme/billing").json()
    assert (state["enabled"], state["limits"]["checks"], state["tier"]) == (False, None, None)


def test_pages_open_although_the_node_has_never_answered(acme, billing_on, node_down, client):
    admin = acme.browser(acme.admin)
    assert "1,000" in client.get("/pricing/").text
    assert "cannot be shown yet" in client.get("/burns/").text
    assert "cannot reach the network" in admin.get(HOME).text
    assert admin.post(f"{HOME}quote/", {"tier": "gold", "months": 1}).status_code == 400
    assert acme.api(acme.viewer).get("/v1/projects/acme/billing").json()["token"]["symbol"] is None


def test_members_read_and_only_admins_pay(acme, rival, admin):
    order, viewer = quote(admin), acme.browser(acme.viewer)
    assert "See the quote" not in viewer.get(HOME).text
    for path in ("quote", "claim", "sent", "wallets/challenge", "wallets/link", "wallets/unlink"):
        assert viewer.post(f"{HOME}{path}/").status_code == 403
    assert {viewer.post(f"{order}{path}/").status_code for path in ("pay", "spend")} == {403}
    outsider = rival.browser(rival.admin)
    assert outsider.get(order.replace("/acme/", "/rival/")).status_code == 404


def test_no_transaction_is_given_out_unless_every_check_passes(acme, admin):
    order = quote(admin)
    assert refusal(admin, order) == "node_unavailable"
    assert refusal(admin, order, account="0x" + "cd" * 20) == "not_linked"
    with scope(project=acme.project):
        Claim.objects.create(project=acme.project, tx_hash="0x" + "3" * 64)
        assert refusal(admin, order) == "in_flight"
        pay_in(acme, UNIT)
        assert refusal(admin, order) == "amount_changed"
        assert "199 CP" in admin.get(order).text
        Order.objects.update(quoted_until=timezone.now())
    assert refusal(admin, order) == "expired"
    assert "Get a new quote" in admin.get(order).text
    assert orders.waiting(acme.project) is None


def test_a_balance_pays_once_and_closes_the_quotes_left_open(acme, admin):
    pay_in(acme, 450 * UNIT)
    order, in_another_tab = quote(admin), quote(admin)
    for each in (order, order, in_another_tab):
        admin.post(f"{each}spend/", {"due": 0})
    assert "Silver is active" in admin.get(order).text
    assert orders.balance(acme.project) == 250 * UNIT


def test_an_order_is_redrawn_only_when_it_has_changed(acme, admin):
    order, htmx = quote(admin), {"HX-Request": "true"}
    again = f"{order}?shown={admin.get(order).context['edition']}"
    assert admin.get(again, headers=htmx).status_code == 204
    pay_in(acme, UNIT)
    assert "199 CP" in admin.get(again, headers=htmx).text


def test_bad_input_is_named_and_kept(admin):
    page = admin.post(f"{HOME}quote/", {"tier": "gold", "months": 99}).text
    assert 'value="99"' in page and 'value="gold" checked' in page and "1 to 36" in page
    page = admin.post(f"{HOME}claim/", {"tx_hash": "0x12"}).text
    assert 'value="0x12"' in page and "not a transaction hash" in page


@pytest.mark.parametrize(("days", "words"), [(1, "keeps working"), (8, "is now on Bronze")])
def test_an_ended_tier_shows_on_other_pages(acme, admin, days, words):
    with logged(acme.project) as log:
        ended = log.now - timedelta(days=days)
        tiers.set_tier(log, acme.project, "silver", ended, OPERATOR, "grant")
    assert words in admin.get("/p/acme/policy/").text


def test_anyone_can_read_the_totals(admin, billing_on, client, monkeypatch):
    billing_on(treasury="0x" + "7e" * 20)
    read = totals.Totals(1500 * UNIT, 1200 * UNIT, 300 * UNIT, 9, True, read_at=timezone.now())
    monkeypatch.setattr(totals, "totals", lambda: read)
    page = client.get("/burns/").text
    for label, amount in {"Paid": "1,500", "Burned": "1,200", "Still to burn": "300"}.items():
        assert f'{label}</span><span class="stat-value">{amount}<' in page
