import pytest
from playwright.sync_api import expect

from tests.support.browser import DESKTOP, PHONE, sign_in


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_an_admin_edits_by_keyboard_and_the_log_shows_it(live, new_page, viewport):
    project = live.bootstrap()
    page = sign_in(new_page(viewport), project, "admin")
    page.goto(f"{live.url}/p/{project.slug}/policy/")

    page.get_by_role("button", name="Add rule").press("Enter")
    expect(page.get_by_label("Action", exact=True)).to_be_focused()
    for text in ("refund", "Big refunds", "amount >"):
        page.keyboard.type(text)
        page.keyboard.press("Tab")
    page.keyboard.press("ArrowDown")
    expect(page.get_by_label("Approver", exact=True)).to_be_hidden()
    page.get_by_label("Condition").press("Enter")
    expect(page.locator("#id_when_error")).to_contain_text("Column 9")
    expect(page.get_by_label("Condition")).to_be_focused()
    page.keyboard.type(" 100\n")
    expect(page.get_by_label("Edit rule 3")).to_be_focused()

    page.get_by_label("Move rule 3 up").press("Enter")
    expect(page.get_by_label("Move rule 2 up")).to_be_focused()
    page.get_by_label("Delete rule 1").press("Enter")
    page.get_by_role("dialog").get_by_role("button", name="Delete").press("Enter")
    expect(page.locator(".rule").first).to_contain_text("Big refunds")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    page.get_by_label("Note on what changed").fill("Cap refunds")
    page.keyboard.press("Enter")
    expect(page.locator("#versions")).to_contain_text("Cap refunds")
    assert project.check("refund", {"amount": 101}).json()["verdict"] == "stop"

    page.goto(f"{live.url}/p/{project.slug}/audit/")
    expect(page.locator("#chain-state")).to_contain_text("Chain intact")
    if not page.get_by_label("Verdict").is_visible():  # A phone folds the filters away.
        page.locator("label[for=fold]").click()
    page.get_by_label("Verdict").select_option("stop")
    expect(page.locator("#history tbody tr")).to_have_count(1)
    assert "verdict=stop" in page.url
    page.get_by_role("link", name="was stopped from running refund").click()
    expect(page.get_by_role("heading", name="The rule, as it stood")).to_be_visible()
