import pytest
from checkpoint import Policy, malformed
from django_scopes import scope

from gate import halts
from policies import traffic
from policies.backtest import report, services
from projects.access import OPERATOR
from projects.errors import Conflict, Invalid
from tests.backtest.test_replay import backtest, pay
from tests.support.world import LARGE


@pytest.mark.parametrize("code", malformed.REASONS)
def test_a_malformed_call_is_a_logged_stop_although_no_rule_forbids_it(acme, code):
    answer = acme.check("read_file", malformed=code)
    assert (answer["verdict"], answer["rule"]) == ("stop", "Malformed call")
    assert answer["reason"] == malformed.REASONS[code]
    (entry,) = acme.entries(kind="check")
    assert (entry.action, entry.verdict, entry.rule) == ("read_file", "stop", "Malformed call")


@pytest.mark.parametrize("code", ["", "my password is hunter2", True])
def test_a_caller_cannot_word_the_reason(acme, code):
    with pytest.raises(Invalid, match="malformed"):
        acme.check("read_file", malformed=code)


def test_it_neither_opens_nor_spends_an_escalation(acme):
    assert acme.check("transfer_funds", LARGE, malformed="cut_short")["escalation"] is None
    assert not acme.entries(kind="escalation.opened")
    approved = acme.escalate()
    acme.vote(approved)
    answer = acme.check("transfer_funds", LARGE, malformed="cut_short", spends=approved)
    assert (answer["verdict"], answer["escalation"]) == ("stop", None)
    assert acme.check("transfer_funds", LARGE)["verdict"] == "allow"


def test_it_uses_up_no_running_limit(acme):
    acme.publish(pay('count("1h") > 1'))
    acme.check("transfer_funds", malformed="invalid_json")
    assert [acme.check("transfer_funds")["verdict"] for _ in range(2)] == ["allow", "stop"]


def test_an_idempotency_key_cannot_fetch_an_allow_for_it(acme):
    acme.check("read_file", idempotency_key="a")
    with pytest.raises(Conflict):
        acme.check("read_file", idempotency_key="a", malformed="cut_short")
    first, again = (acme.check("x", idempotency_key="b", malformed="cut_short") for _ in range(2))
    assert first == again
    with pytest.raises(Conflict):
        acme.check("x", idempotency_key="b", malformed="invalid_json")


def test_a_halt_is_told_first(acme):
    halts.halt(acme.project, "A drill", OPERATOR)
    assert acme.check("read_file", malformed="cut_short")["rule"] == "Halt"


def test_a_backtest_leaves_it_out_but_not_a_rule_of_the_same_name(acme):
    acme.publish(pay("amount > 5", name="Malformed call"))
    acme.check("transfer_funds", {"amount": 10})
    acme.check("transfer_funds", malformed="invalid_json")
    result = backtest(acme, pay("has(amount) and amount > 50"))
    assert (result["malformed"], result["changes"]) == (1, {"stop-allow": 1})
    assert report.summary(result)["total"] == 1


def test_shadows_and_suggestions_do_not_take_it_for_a_call(acme):
    run = services.start_shadow(acme.project, Policy([]), OPERATOR)
    acme.check("transfer_funds", malformed="invalid_json")
    with scope(project=acme.project):
        assert report.shadow_findings(run, acme.project.chain_id)[0]["changed"] == 0
    assert not traffic.sample(acme.project.chain_id).actions
