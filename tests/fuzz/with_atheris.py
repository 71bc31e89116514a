"""Usage: python -m tests.fuzz.with_atheris TARGET CORPUS [libFuzzer's flags]"""

import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["checkpoint"]):
    from tests.fuzz import parsers

name, corpus, *flags = sys.argv[1:]
target, seeds, words = parsers.TARGETS[name]
for number, seed in enumerate(seeds()):
    Path(corpus, f"seed-{number}").write_bytes(seed)
escaped = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in words)
Path("words").write_text("".join(f'"{word}"\n' for word in escaped))
atheris.Setup([sys.argv[0], corpus, "-dict=words", *flags], target)
atheris.Fuzz()
