import os

import pytest

from tests.support.billing import billing_on  # noqa: F401
from tests.support.browser import chromium, new_page  # noqa: F401
from tests.support.chain import chain, new_account  # noqa: F401
from tests.support.fixtures import acme, in_process, live, rival, scaled  # noqa: F401


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _no_skips_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _no_skips_in_ci((yield))


def _no_skips_in_ci(report):
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"Nothing may be skipped in CI: {report.longrepr}"
    return report
