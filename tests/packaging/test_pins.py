import re

import pytest

from tests.support.environments import PINS, ROOT


def pins(path):
    return {line for line in path.read_text().splitlines() if line and not line.startswith("#")}


@pytest.mark.parametrize(
    "path", sorted([*ROOT.glob("requirements*.txt"), *PINS.glob("*.txt")]), ids=lambda p: p.name
)
def test_every_line_is_an_exact_version_with_no_host_or_path(path):
    assert pins(path)
    for line in pins(path):
        assert re.fullmatch(r"[\w.-]+==[\w.]+( ; [^/]+)?", line)


def test_the_tests_run_on_the_versions_that_users_get():
    def versions(name):
        return {line.partition(" ;")[0] for line in pins(ROOT / name)}

    assert versions("requirements.txt") <= versions("requirements-dev.txt")
