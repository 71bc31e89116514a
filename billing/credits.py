"""The one way that tokens enter a project's balance."""

from datetime import datetime

from django.conf import settings
from django.db import IntegrityError, transaction

from billing.models import Payment
from projects.access import logged
from projects.models import Project


def credit(
    project: Project,
    *,
    tx_hash: str,
    payer: str,
    amount: int,
    kind: str,
    block_number: int,
    block_hash: str,
    block_time: datetime | None = None,
) -> bool:
    """Credit a verified payment. False means that some project has been credited with it already.

    Pass `block_time`, the block's timestamp: a quote is judged by when the payment was made.
    """
    assert settings.BILLING is not None
    with logged(project) as log:
        try:
            with transaction.atomic():
                Payment.objects.create(
                    project=project,
                    chain_id=settings.BILLING.chain_id,
                    token=settings.BILLING.token.lower(),
                    tx_hash=tx_hash.lower(),
                    payer=payer.lower(),
                    amount=amount,
                    kind=kind,
                    block_number=block_number,
                    block_hash=block_hash.lower(),
                    paid_at=block_time or log.now,
                )
        except IntegrityError:
            return False
    return True
