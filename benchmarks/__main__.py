"""Runs the named benchmarks, or all of them. Exits non-zero if one fails or misses its target.

A benchmark is a module of this package with `run()`, which returns a dict that holds "ok", and
`report(result)`. Each parameter of `run` that has a plain default is an option of this command.
"""

import argparse
import importlib
import inspect
import pkgutil
import signal
import sys
from types import ModuleType
from typing import Any

import benchmarks
from benchmarks.harness.processes import BenchmarkError


def discover() -> dict[str, ModuleType]:
    names = [found.name for found in pkgutil.iter_modules(benchmarks.__path__)]
    modules = {n: importlib.import_module(f"benchmarks.{n}") for n in names if n[0] != "_"}
    return {name: module for name, module in modules.items() if hasattr(module, "run")}


def _defaults(module: ModuleType) -> dict[str, Any]:
    parameters = inspect.signature(module.run).parameters.values()
    return {p.name: p.default for p in parameters if isinstance(p.default, int | float | str)}


def _parser(modules: dict[str, ModuleType]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="scripts/bench", argument_default=argparse.SUPPRESS)
    parser.add_argument("names", nargs="*", default=[], help=f"any of: {', '.join(modules)}")
    options: dict[str, dict[str, Any]] = {}
    for name, module in modules.items():
        for option, default in _defaults(module).items():
            options.setdefault(option, {})[name] = default
    for option, defaults in options.items():
        kind = type(next(iter(defaults.values())))
        how: dict[str, Any] = {"type": kind}
        if kind is bool:
            how = {"action": argparse.BooleanOptionalAction}
        usual = ", ".join(f"{default} for {name}" for name, default in defaults.items())
        parser.add_argument(f"--{option.replace('_', '-')}", help=f"default: {usual}", **how)
    return parser


def main() -> int:
    # Leaving by an exception is what stops the servers.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    modules = discover()
    parser = _parser(modules)
    given = vars(parser.parse_args())
    names = given.pop("names") or list(modules)
    if unknown := [name for name in names if name not in modules]:
        parser.error(f"no benchmark is named {unknown[0]}; choose from {', '.join(modules)}")
    if unused := set(given).difference(*(_defaults(modules[name]) for name in names)):
        parser.error(f"--{unused.pop().replace('_', '-')} does not apply to {', '.join(names)}")

    ok = True
    for name in names:
        module = modules[name]
        try:
            result = module.run(**{k: v for k, v in given.items() if k in _defaults(module)})
        except BenchmarkError as error:
            print(f"{name} failed: {error}", file=sys.stderr)
            ok = False
        else:
            print(getattr(module, "report", str)(result), end="\n\n", flush=True)
            ok = ok and result["ok"]
    return 0 if ok else 1


if __name__ == "__main__":
    sys.exit(main())
