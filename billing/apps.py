import sys
from importlib import import_module

from django.apps import AppConfig


class BillingConfig(AppConfig):
    name = "billing"

    def ready(self) -> None:
        # web3 imports py_ecc, which raises the recursion limit beyond what the stack can hold: a
        # deeply nested request would then kill the process. Import it now and undo that.
        limit = sys.getrecursionlimit()
        import_module("py_ecc")
        sys.setrecursionlimit(limit)
