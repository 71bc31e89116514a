"""The validator page, from a file and from the dashboard."""

import json

import pytest
from playwright.sync_api import expect

from tests.browser.test_accessibility import RUN, axe  # noqa: F401
from tests.support.browser import DESKTOP, PHONE, sign_in
from tests.support.handoffs import minimal
from tests.support.live import ROOT

PAGE = (ROOT / "static" / "handoff" / "validator.html").as_uri()
# Or axe would fetch the stylesheets again, which the page forbids.
AUDIT = RUN.replace("{resultTypes", "{preload: false, resultTypes")
DROP = """(area, text) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], "dropped.ocp.json"));
  area.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
}"""


@pytest.fixture
def page(new_page):
    page = new_page()
    page.goto(PAGE)
    return page


def choose(page, content):
    file = {"name": "task.ocp.json", "mimeType": "application/json", "buffer": content}
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose a file").press("Enter")
    chooser.value.set_files(file)


def test_a_document_is_pasted_chosen_or_dropped_and_stays_text(page):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    verdict, report = page.get_by_role("status"), page.locator("#report")
    task = {"objective": "<img src=x>\u202e", "status": "blocked"}
    page.fill("#handoff-text", f"```json\n{json.dumps(minimal(task=task))}\n```")
    expect(verdict).to_contain_text("Valid, with 1 warning")
    expect(report).to_contain_text("OCP-W001")
    expect(report).to_contain_text("<img src=x>\\u202e")

    page.locator("#parent").evaluate(DROP, json.dumps(minimal(id="another")))
    expect(report).to_contain_text("OCP-T002")
    page.fill("#parent-text", "{}")
    expect(verdict).to_contain_text("Not compared with its parent")
    page.get_by_role("button", name="Clear the parent").click()

    choose(page, json.dumps(minimal(id="é"), ensure_ascii=False).encode("latin-1"))
    expect(report).to_contain_text("not UTF-8")
    page.locator("h1").evaluate(DROP, json.dumps(minimal(statements=[1] * 60)))
    expect(verdict).to_contain_text("Not valid: 60 errors")
    page.get_by_role("button", name="Show more (10 left)").click()
    expect(report).to_contain_text("/statements/59")
    assert [url for url in requests if not url.endswith("/logo.svg")] == []


def test_it_is_accessible_and_fits_a_phone(page, axe):  # noqa: F811
    page.evaluate(axe)
    assert page.evaluate(AUDIT) == []
    page.get_by_role("button", name="Try an example").press("Enter")
    page.locator("#parent summary").press("Enter")
    expect(page.locator("#report")).to_contain_text("Pay invoice 2291")
    for viewport, scheme in ((DESKTOP, "light"), (PHONE, "dark")):
        page.set_viewport_size(viewport)
        page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
        assert page.evaluate(AUDIT) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= viewport["width"]


def test_the_dashboard_leads_to_it_and_it_cannot_connect_even_there(live, chromium):
    # Not `new_page`, which would fail the test for the violation that it provokes.
    with chromium.new_context() as context:
        page = context.new_page()
        sign_in(page, live.bootstrap(), "admin")
        page.locator(".account summary").click()
        page.get_by_role("link", name="Hand-off validator").click()
        page.wait_for_url("**/validator.html*")
        page.get_by_role("button", name="Try an example").click()
        expect(page.get_by_role("status")).to_contain_text("Valid")
        with page.expect_console_message(lambda message: "connect-src 'none'" in message.text):
            assert page.evaluate("fetch('/healthz').then(() => 'sent', () => 'no')") == "no"
        page.get_by_role("link", name="Back to the dashboard").click()
        expect(page.locator(".sidebar")).to_be_visible()
