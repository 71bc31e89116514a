"""A project that pays without a chain, and a clock that the test moves."""

import secrets
from datetime import datetime

from django_scopes import scope

from billing import credits, orders
from billing.amounts import currency
from billing.models import TokenFacts
from ledger import clock
from projects import tiers
from projects.access import Actor

TOKEN = 10**18
PAYER = "0x" + "ab" * 20


class Clock:
    """Stands still, for the ledger and for Django alike, until it is moved."""

    def __init__(self, monkeypatch):
        self.now = clock.to_datetime(clock.now_us())
        frozen = type("Frozen", (datetime,), {"now": staticmethod(lambda tz=None: self.now)})
        monkeypatch.setattr(clock, "now_us", lambda: clock.to_us(self.now))
        monkeypatch.setattr("django.utils.timezone.datetime", frozen)


class Account:
    def __init__(self, world):
        self.world, self.project = world, world.project
        self.admin = Actor.person(world.admin, "web")
        TokenFacts.objects.get_or_create(**currency(), decimals=18, symbol="CHECKPOINT")

    def pay(self, amount, at=None, tx_hash=None, payer=PAYER):
        return credits.credit(
            self.project,
            tx_hash=tx_hash or "0x" + secrets.token_hex(32),
            payer=payer,
            amount=amount,
            kind="burn",
            block_number=1,
            block_hash="0x" + "11" * 32,
            block_time=at,
        )

    def quote(self, tier, months=1):
        return orders.quote(self.project, tier, months, self.admin)

    def confirm(self, order):
        return orders.confirm(self.project, order.id, self.admin)

    def order(self, tier, months=1):
        return self.confirm(self.quote(tier, months))

    def buy(self, tier, months=1):
        order = self.order(tier, months)
        if order.due:
            self.pay(order.due)
        return self.rows(type(order), pk=order.pk)[0]

    def rows(self, model, **filters):
        with scope(project=self.project):
            return list(model.objects.filter(**filters).order_by("pk"))

    @property
    def balance(self):
        return orders.balance(self.project)

    @property
    def standing(self):
        return tiers.standing(self.project)
