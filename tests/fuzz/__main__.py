"""Run schemathesis against a real server, and atheris on the parsers."""

import argparse
import secrets
import sys
import tempfile
from pathlib import Path

from tests.fuzz import runs

TARGETS = ("api", *runs.PARSERS)


def main():
    parser = argparse.ArgumentParser(prog="scripts/fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", help=f"any of {', '.join(TARGETS)} (default: all)")
    parser.add_argument("--seconds", type=int, default=60, help="for each parser (default: 60)")
    parser.add_argument("--examples", type=int, default=50, help="for each operation (default: 50)")
    parser.add_argument("--seed", type=int, default=1 + secrets.randbelow(2**31 - 1))
    options = parser.parse_args()
    if unknown := set(options.targets) - set(TARGETS):
        parser.error(f"no such target: {', '.join(sorted(unknown))}")
    if min(options.seconds, options.examples, options.seed) < 1:
        parser.error("--seconds, --examples and --seed are at least 1")
    print(f"Seed {options.seed}", flush=True)
    failed = False
    for target in options.targets or TARGETS:
        if target == "api":
            with tempfile.TemporaryDirectory() as folder:
                result = runs.api(Path(folder), options.seed, options.examples, "coverage,fuzzing")
        else:
            folder = runs.ROOT / ".cache" / "fuzz" / target
            result = runs.parser(target, folder, options.seed, f"-max_total_time={options.seconds}")
        if not result.ok:
            print(result.output)
        print(
            f"{target}: {'passed' if result.ok else 'FAILED'}, {result.inputs:,} inputs", flush=True
        )
        failed |= not result.ok
    return failed


sys.exit(main())
