import decimal
import json
from collections import defaultdict
from decimal import Decimal
from pathlib import Path

import pytest
from checkpoint.conditions import ConditionError, Undecidable, compile_condition

SUITE = json.loads(
    (Path(__file__).parents[2] / "sdk/conformance/conditions.json").read_text(encoding="utf-8")
)
GROUPS = sorted({case["group"] for case in SUITE["cases"]})


def outcome(when, payload):
    answer = compile_condition(when).test(payload, None, "act")
    return "undecidable" if isinstance(answer, Undecidable) else answer


def float_if_lossless(text):
    return float(text) if Decimal(repr(float(text))) == Decimal(text) else Decimal(text)


@pytest.mark.parametrize("parse_float", [Decimal, float_if_lossless])
@pytest.mark.parametrize("group", GROUPS)
def test_shared_cases_give_their_expected_results(group, parse_float):
    for case in (case for case in SUITE["cases"] if case["group"] == group):
        payload = json.loads(case["payload"], parse_float=parse_float)
        condition = compile_condition(case["when"])
        answer = condition.test(payload, case.get("agent_id"), case.get("action", "act"))
        if case["expect"] == "undecidable":
            assert isinstance(answer, Undecidable), case
            assert "names" not in case or case["names"] in answer.why.split(), case
        else:
            assert answer is case["expect"], case


def test_shared_bad_conditions_are_refused_at_their_column():
    def column(when):
        try:
            compile_condition(when)
        except ConditionError as error:
            return error.column

    assert [case for case in SUITE["errors"] if column(case["when"]) != case["column"]] == []


@pytest.mark.parametrize(
    ("when", "hint"),
    [
        ("a = 1", '"=="'),
        ("a && b", '"and"'),
        ("a AND b", "lower case"),
        ("a > 25,000", "no commas"),
        ("startswith(a, 'x')", 'Did you mean "starts_with"?'),
        ("$agent_id == 'x'", 'Did you mean "$agent"?'),
        ("a == “x”", "straight quotes"),
    ],
)
def test_common_slips_get_a_hint(when, hint):
    with pytest.raises(ConditionError) as raised:
        compile_condition(when)
    assert hint in raised.value.message


@pytest.mark.parametrize("kind", [float, Decimal])
@pytest.mark.parametrize("text", ["nan", "inf", "-inf"])
def test_a_number_that_is_not_finite_is_undecidable(kind, text):
    for when in ("x > 1", "x < 1", "x != 1", "x == x", "x * 0 == 0", "x in [1]", "1 in [x]"):
        assert outcome(when, {"x": kind(text)}) == "undecidable"
    assert outcome("x != null", {"x": kind(text)}) is True


def test_the_applications_decimal_context_changes_nothing():
    with decimal.localcontext(decimal.Context(prec=2, traps=[decimal.FloatOperation])):
        assert outcome("x + y == 1000.11", {"x": Decimal("1000.01"), "y": 0.1}) is True


def test_reading_a_field_leaves_the_payload_alone():
    payload = defaultdict(int)
    assert outcome("x == 0 or y.z == 0", payload) == "undecidable"
    assert not payload


def test_an_undecidable_cannot_be_mistaken_for_true():
    with pytest.raises(TypeError, match="x is missing"):
        bool(compile_condition("x").test({}, None, "act"))


def test_spans_point_at_the_source():
    source = ' (a + 1) * 2 > 3 and not like(b["k"], "x*")'
    left, right = compile_condition(source).tree.operands
    assert source[left.start : left.end] == "(a + 1) * 2 > 3"
    path = right.operand.arguments[0]
    assert source[path.start : path.end] == 'b["k"]'


def test_the_deepest_condition_evaluates_each_part_once():
    class Counting(dict):
        reads = 0

        def get(self, *arguments):
            self.reads += 1
            return super().get(*arguments)

    when = "x"
    for _ in range(32):
        when = f"false or true and true == ({when}) == true"
    payload = Counting(x=True)
    assert outcome(when, payload) is True
    assert payload.reads == 1


def test_huge_values_get_an_answer():
    deep = []
    for _ in range(5000):
        deep = [deep]
    assert outcome("x == x or x in x", {"x": deep}) == "undecidable"
    for huge in (1 << 4_000_000, "9" * 1_000_000, Decimal("0." + "3" * 1_000_000)):
        assert outcome("x * x > 1 or x in y", {"x": huge, "y": [1] * 5000}) == "undecidable"
    assert outcome("*".join("x" * 2000) + " > 1", {"x": 10**399}) == "undecidable"
    assert outcome(f'like(x, "{"*a?" * 500}*b*")', {"x": "a" * 500_000}) is False
