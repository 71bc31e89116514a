"""anvil and the Solidity compiler, installed from npm into .cache/ on first use."""

import fcntl
import hashlib
import json
import shutil
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
CACHE = HERE.parents[1] / ".cache" / "chain"
MODULES = CACHE / "node_modules"
PACKAGES = {"@foundry-rs/anvil": "1.7.1", "@openzeppelin/contracts": "5.4.0", "solc": "0.8.30"}


class ChainError(Exception):
    pass


class MissingTool(ChainError):
    pass


def prepare() -> tuple[Path, dict[str, str]]:
    """The path of anvil, and each contract's creation code."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not all(_version(name) == version for name, version in PACKAGES.items()):
            pinned = [f"{name}@{version}" for name, version in PACKAGES.items()]
            options = ["--ignore-scripts", "--no-audit", "--no-fund", "--save-exact"]
            _run("npm", "install", "--prefix", str(CACHE), *options, *pinned)
        anvil = next(MODULES.glob("@foundry-rs/anvil-*/bin/anvil"), None)
        if anvil is None:
            raise MissingTool("npm has no build of anvil for this platform.")
        anvil.chmod(0o755)
        return anvil, _compiled()


def _version(package: str) -> str | None:
    manifest = MODULES / package / "package.json"
    return json.loads(manifest.read_text())["version"] if manifest.exists() else None


def _compiled() -> dict[str, str]:
    source, compiler = HERE / "Contracts.sol", HERE / "compile.js"
    digest = hashlib.sha256(source.read_bytes() + compiler.read_bytes() + str(PACKAGES).encode())
    built = CACHE / f"contracts-{digest.hexdigest()[:16]}.json"
    if not built.exists():
        built.write_text(_run("node", str(compiler), str(MODULES), str(source)))
    return json.loads(built.read_text())


def _run(program: str, *arguments: str) -> str:
    if not shutil.which(program):
        raise MissingTool(f"The local chain needs {program}: install Node.js 20 or later.")
    done = subprocess.run([program, *arguments], capture_output=True, text=True)
    if done.returncode:
        raise ChainError(f"{program} failed:\n{done.stderr}")
    return done.stdout
