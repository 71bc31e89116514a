import shutil
import subprocess

import pytest

from tests.support.environments import ROOT, Environment, clean_variables, uv


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    """A copy of the working tree, so that uncommitted changes are what gets tested."""
    ignored = [line.strip("/") for line in (ROOT / ".gitignore").read_text().splitlines()]
    copy = tmp_path_factory.mktemp("source") / "checkpoint"
    return shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".git", *ignored))


@pytest.fixture(scope="session")
def git_url(source):
    if shutil.which("git") is None:
        pytest.skip("git is not on PATH: install your system's git package")
    variables = {k: v for k, v in clean_variables().items() if not k.startswith("GIT_")}
    variables["GIT_CONFIG_GLOBAL"] = "/dev/null"
    git = ["git", "-c", "user.name=Tests", "-c", "user.email=tests@example.com"]
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-q", "-m", "Snapshot"]):
        subprocess.run([*git, *arguments], cwd=source, env=variables, check=True)
    return f"git+{source.as_uri()}"


@pytest.fixture(scope="module", params=["wheel", "git"])
def install(request, source, tmp_path_factory):
    """Install the distribution in a folder of the source tree into a new environment."""

    def from_folder(subdirectory=""):
        folder = tmp_path_factory.mktemp(request.param)
        if request.param == "git":
            target = request.getfixturevalue("git_url")
            target += f"#subdirectory={subdirectory}" if subdirectory else ""
        else:
            # uv builds the wheel from the sdist, which proves both.
            uv("build", source / subdirectory, "--out-dir", folder)
            (target,) = folder.glob("*.whl")
        pins = ROOT / "requirements.txt"
        return Environment.create(folder / "venv", "--constraints", pins, target)

    return from_folder
