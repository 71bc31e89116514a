import json
from pathlib import Path

SUITE = json.loads((Path(__file__).parents[2] / "sdk/conformance/limits.json").read_text())


def cap(when='total(amount, "24h") > 100', verdict="stop", **more):
    return {"action": "pay", "when": when, "verdict": verdict, **more}
