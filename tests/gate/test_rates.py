import pytest

from gate.rates import RateLimited, Rates
from projects.access import OPERATOR, logged
from projects.credentials import authenticate_key, digest_of
from projects.services import keys

SECOND = 10**6
START = 1_800_000_000 * SECOND


def limit(world, **rate):
    keys.limit_key(world.project, world.key.id, OPERATOR, **rate)
    return authenticate_key(digest_of(world.secret))


def waits(world, grant, moments, rates=None):
    """The Retry-After at each moment, or 0 if the check may go on."""
    rates, seen = rates or Rates(), []
    with logged(world.project):
        for moment in moments:
            try:
                rates.take(grant, START + round(moment * SECOND))
                seen.append(0)
            except RateLimited as refusal:
                seen.append(refusal.retry_after)
    return seen


def test_a_burst_is_followed_by_an_even_refill(acme):
    grant = limit(acme, rate_limit=6, rate_burst=2)
    assert waits(acme, grant, [0, 0, 0, 0, 0.5, 9.999999, 10, 10]) == [0, 0, 10, 10, 10, 1, 0, 10]


def test_idle_time_buys_no_more_than_the_burst_which_is_a_minute_by_default(acme):
    grant = limit(acme, rate_limit=3)
    assert waits(acme, grant, [0, *[3600] * 4]) == [0, 0, 0, 0, 20]


def test_the_extreme_limits_fit_the_database(acme):
    for rate, burst in [(1, keys.MAX_RATE), (keys.MAX_RATE, keys.MAX_RATE)]:
        assert waits(acme, limit(acme, rate_limit=rate, rate_burst=burst), [0, 0]) == [0, 0]


def test_processes_share_one_limit_and_keys_do_not(acme, rival):
    grant, other = limit(acme, rate_limit=2), limit(rival, rate_limit=2)
    assert [waits(acme, grant, [0], Rates())[0] for _ in range(3)] == [0, 0, 30]
    assert waits(rival, other, [0]) == [0]


def test_a_batch_that_is_rolled_back_uses_nothing(acme):
    grant, rates = limit(acme, rate_limit=1), Rates()
    with pytest.raises(RateLimited), logged(acme.project):
        rates.take(grant, START)
        rates.take(grant, START)
    assert waits(acme, grant, [0.001], rates) == [0]


def test_a_changed_limit_starts_full_and_an_unchanged_one_does_not(acme):
    rates = Rates()
    assert waits(acme, limit(acme, rate_limit=1), [0, 0], rates) == [0, 60]
    assert waits(acme, limit(acme, rate_limit=1), [0], rates) == [60]
    assert waits(acme, limit(acme, rate_limit=2), [0, 0, 0], rates) == [0, 0, 30]


def test_the_api_sets_changes_and_lifts_a_limit_and_logs_each(acme):
    api = acme.api(acme.admin)
    made = api.post("/v1/projects/acme/keys", {"name": "Bot", "rate_limit": 60}, "application/json")
    path, seen = f"/v1/projects/acme/keys/{made.json()['id']}", [made.json()]
    for change in ({"rate_burst": 5}, {"agent_id": "bot"}, {"rate_limit": 9}, {"rate_limit": None}):
        seen.append(api.patch(path, change, "application/json").json())
    rates = [(60, None), (60, 5), (60, 5), (9, 5), (None, None)]
    assert [(key["rate_limit"], key["rate_burst"]) for key in seen] == rates
    logged_limits = [e.fields["data"]["rate_limit"] for e in acme.entries(kind="key.limited")]
    assert logged_limits == [60, 9, None]
    assert "lifted the rate limit" in acme.browser(acme.admin).get("/p/acme/audit/").text


@pytest.mark.parametrize(
    "rate", [{"rate_limit": 0}, {"rate_limit": 1.5}, {"rate_limit": 10**30}, {"rate_burst": 5}]
)
def test_a_bad_limit_changes_nothing_else_either(acme, rate):
    api, path = acme.api(acme.admin), f"/v1/projects/acme/keys/{acme.key.id}"
    assert api.patch(path, {"agent_id": "bot", **rate}, "application/json").status_code == 400
    assert api.get(path).json()["agent_id"] is None
    assert not acme.entries(kind="key.pinned")


def test_the_pages_set_a_limit_and_keep_a_bad_one_for_correction(acme):
    browser, keys_page = acme.browser(acme.admin), "/p/acme/settings/keys/"
    path = f"{keys_page}{acme.key.id}/limit/"
    refused = browser.post(path, {"rate_limit": "-77"}).text
    assert 'value="-77"' in refused and "must be from 1 to" in refused
    assert 'value="1200"' in browser.post(path, {"rate_limit": "1200"}, follow=True).text
    listed = browser.post(keys_page, {"name": "Bot", "rate_limit": "1"}).text
    assert "1,200 checks a minute" in listed and "1 check a minute" in listed
    assert acme.browser(acme.cfo).post(path, {"rate_limit": "5"}).status_code == 403
