import re
import subprocess
import sys

from django_scopes import scope

from projects.access import memberships_of
from projects.models import ApiKey, PersonalToken
from tests.accounts.helpers import with_password
from tests.support.browser import PASSWORD
from tests.support.fixtures import running
from tests.support.live import eventually

SAMPLE = "/p/acme/connect/sample/"


def test_a_new_projects_key_works_and_is_shown_once(acme):
    client = acme.browser(acme.cfo)
    page = client.post("/projects/new/", {"name": "Acme"}, follow=True)
    key = re.search(r"cp_live_\w+", page.text)[0]
    assert acme.check("transfer_funds", {"amount": 80000}, secret=key)["verdict"] == "escalate"
    assert key not in client.get(page.request["PATH_INFO"]).text
    assert len(memberships_of(acme.cfo)) == 2
    assert "Your projects" in client.get("/").text


def test_each_sample_is_a_real_check_under_one_key_of_its_own(acme):
    client = acme.browser(acme.admin)
    first, second = client.post(SAMPLE).url, client.post(SAMPLE).url
    assert first != second
    assert "sample-agent" in client.get(first).text
    with scope(project=acme.project):
        assert ApiKey.objects.exclude(pk=acme.key.pk).get().pinned_agent == "sample-agent"


def test_a_sample_that_needs_no_approval_says_so(acme):
    acme.publish(default="stop")
    assert "stopped the sample" in acme.browser(acme.admin).post(SAMPLE, follow=True).text


def test_only_the_projects_admins_make_keys_and_samples(acme, rival):
    for path in (SAMPLE, "/p/acme/connect/key/"):
        assert acme.browser(acme.cfo).post(path).status_code == 403
        assert rival.browser(rival.admin).post(path).status_code == 404
    assert rival.browser(rival.admin).get("/p/acme/connect/").status_code == 404


def test_a_token_is_shown_once_and_only_its_owner_revokes_it(acme):
    client = acme.browser(with_password(acme.cfo))
    secret = re.search(r"cp_user_\w+", client.post("/accounts/tokens/", {"name": "CI"}).text)[0]
    assert secret not in client.get("/accounts/tokens/").text

    def use():
        headers = {"Authorization": f"Bearer {secret}"}
        return client.get("/v1/projects/acme/policy", headers=headers).status_code

    revoke = f"/accounts/tokens/{PersonalToken.objects.get().pk}/revoke/"
    assert acme.browser(acme.admin).post(revoke).status_code == 404
    assert use() == 200
    client.post(revoke)
    assert use() == 401


def test_the_printed_link_leads_to_a_sample_card_and_a_snippet_that_runs(tmp_path, new_page):
    with running(tmp_path) as server:
        page = new_page()
        page.goto(re.search(r"http\S+/setup/\S+", server.output)[0])
        page.get_by_label("Your email").fill("owner@example.com")
        page.get_by_label("Choose a password").fill(PASSWORD)
        page.get_by_role("button", name="Create account and project").click()
        assert page.locator("[data-secret]").inner_text().startswith("cp_live_")
        snippet = page.locator("pre", has_text="import checkpoint").inner_text()
        page.get_by_role("button", name="Send a sample request").click()
        page.get_by_role("button", name="Approve").wait_for()
        assert "/p/my-project/inbox/" in page.url

        command = [sys.executable, "-c", snippet]
        agent = subprocess.Popen(command, env=server.env, stdout=subprocess.PIPE, text=True)
        try:
            asked = "SELECT id FROM escalations_escalation"
            eventually(lambda: len(server.sql(asked)) == 2)
            (waiting,) = [row[0] for row in server.sql(asked) if row[0] not in page.url]
            page.goto(f"{server.url}/p/my-project/inbox/{waiting}/")
            page.get_by_role("button", name="Approve").click()
            assert "Allowed" in agent.communicate(timeout=30)[0]
        finally:
            agent.kill()


def test_behind_a_proxy_each_visitor_has_a_limit_of_their_own(live):
    token = "a" * 32

    def guess(number, visitor):
        # The proxy appends the address that it saw to whatever the visitor sent.
        headers = {
            "X-Forwarded-For": f"198.51.100.{number}, {visitor}",
            "Cookie": f"checkpoint_csrf={token}",
        }
        form = {"csrfmiddlewaretoken": token}
        return live.http.post("/accounts/login/", data=form, headers=headers).status_code

    assert [guess(n, "192.0.2.1") for n in range(31)][-2:] == [200, 429]
    assert guess(0, "192.0.2.2") == 200
