"""Entries keep time as whole microseconds since 1970, UTC."""

import time
from datetime import datetime, timedelta, timezone

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_MICROSECOND = timedelta(microseconds=1)


def now_us() -> int:
    return time.time_ns() // 1000


def to_datetime(time_us: int) -> datetime:
    return _EPOCH + time_us * _MICROSECOND


def to_us(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICROSECOND
