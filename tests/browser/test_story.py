"""The main job, from the set-up link to the intact chain."""

import re
import subprocess
import sys

from playwright.sync_api import expect

from tests.support.browser import PASSWORD
from tests.support.fixtures import running
from tests.support.live import ROOT

SLOW = 30_000


def test_an_agent_asks_a_person_approves_and_the_log_proves_it(tmp_path, new_page):
    with running(tmp_path) as server:
        page = new_page()
        page.goto(re.search(r"http\S+/setup/\S+", server.output)[0])
        page.get_by_label("Your email").fill("owner@example.com")
        page.get_by_label("Choose a password").fill(PASSWORD)
        page.get_by_role("button", name="Create account and project").click()
        key = page.locator("[data-secret]").inner_text()

        page.goto(f"{server.url}/p/my-project/inbox/")
        expect(page.locator("body")).to_have_attribute("data-live", "on", timeout=SLOW)
        loads = []
        page.on("load", lambda: loads.append(page.url))
        settings = server.env | {"CHECKPOINT_BASE_URL": server.url, "CHECKPOINT_API_KEY": key}
        command = [sys.executable, ROOT / "examples" / "payment_agent.py"]
        agent = subprocess.Popen(command, env=settings, stdout=subprocess.PIPE, text=True)
        try:
            card = page.locator("article", has_text="80,000")
            expect(card).to_contain_text("payment-agent", timeout=SLOW)
            expect(page).to_have_title(re.compile(r"^\(1\) "), timeout=SLOW)
            assert agent.poll() is None
            card.get_by_role("button", name="Approve", exact=True).click()
            printed = agent.communicate(timeout=60)[0]
        finally:
            agent.kill()
        assert re.findall(r"Paid ([\d,]+)", printed) == ["1,200", "80,000"]
        assert "Exported" not in printed
        expect(card).to_contain_text("Approved by owner@example.com", timeout=SLOW)
        assert loads == []

        page.goto(f"{server.url}/p/my-project/audit/")
        expect(page.get_by_text("Chain intact")).to_be_visible(timeout=SLOW)
        for told in ("export_records", "transfer_funds", "approved"):
            expect(page.locator("main")).to_contain_text(told)
        checks = server.sql("SELECT verdict FROM ledger_entry WHERE kind = 'check' ORDER BY number")
        assert [row[0] for row in checks] == ["allow", "stop", "escalate", "allow"]
        assert server.manage("verify_audit").returncode == 0
