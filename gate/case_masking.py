"""The project's masks, for the policy's test cases, whose layer cannot import the gate."""

from collections.abc import Callable
from typing import Any

from gate import masks
from gate.masking import Masks


def masker() -> Callable[[dict[str, Any]], Any]:
    """The project must be in scope."""
    current = Masks(masks.current())
    return lambda payload: current.apply(payload, None)["payload"]
