from collections.abc import Iterable

from django.db.models import QuerySet

from ledger.models import Entry


def entries_of(chain: str) -> QuerySet[Entry]:
    return Entry.objects.filter(chain_id=chain)


def by_number(chain: str, numbers: Iterable[int]) -> dict[int, Entry]:
    return {entry.number: entry for entry in entries_of(chain).filter(number__in=list(numbers))}
