import asyncio
import json
from pathlib import Path
from types import SimpleNamespace

import checkpoint as cp
import pytest
from checkpoint import llm, malformed

SUITE = json.loads((Path(__file__).parents[2] / "sdk/conformance/tool_calls.json").read_text())
HELPERS = {
    "openai": "check_openai_tool_calls",
    "anthropic": "check_anthropic_tool_calls",
    "gemini": "check_gemini_function_calls",
}


def label(case):
    return f"{case['provider']}: {case['name']}"


def as_objects(value):
    if isinstance(value, list):
        return [as_objects(each) for each in value]
    if not isinstance(value, dict):
        return value
    data = ("args", "arguments", "input")
    return SimpleNamespace(**{k: v if k in data else as_objects(v) for k, v in value.items()})


def checked(case, way):
    name, options = HELPERS[case["provider"]], {"name_map": case.get("name_map")}
    if way == "dicts":
        return getattr(llm, name)(case["response"], **options)
    return asyncio.run(getattr(llm, f"a{name}")(as_objects(case["response"]), **options))


@pytest.mark.parametrize("way", ["dicts", "objects, async"])
@pytest.mark.parametrize("case", SUITE["cases"], ids=label)
def test_shared_case(case, way):
    cp.set_policy(SUITE["policy"])
    if "error" in case:
        words = {"stream": "Collect the stream", "shape": "cannot be read from"}[case["error"]]
        with pytest.raises(llm.ResponseError, match=words):
            checked(case, way)
        assert not cp.audit_log.entries()
        return
    calls = checked(case, way)
    logged = {entry["log_id"]: entry["verdict"] for entry in cp.audit_log.entries()}
    assert len(logged) == len(calls)
    for call, wanted in zip(calls, case["calls"], strict=True):
        found = {key: getattr(call, key) for key in ("id", "name", "args")}
        found |= {key: getattr(call, key) for key in ("choice", "namespace", "malformed")}
        found |= {"action": call.verdict.action, "verdict": logged[call.verdict.log_id]}
        if "result" in wanted:
            result = json.dumps(call.tool_result("done") if call.allowed else call.tool_result())
            result = result.replace(json.dumps(call.message), '"$message"')
            found["result"] = json.loads(result.replace("function_response", "functionResponse"))
        usual = {"action": wanted["name"], "choice": 0, "namespace": None, "malformed": None}
        assert found == usual | wanted
        flags = [wanted["verdict"] == each for each in ("allow", "stop", "escalate", "allow")]
        assert [call.allowed, call.stopped, call.escalated, bool(call)] == flags


@pytest.mark.parametrize("case", [c for c in SUITE["cases"] if c.get("calls")], ids=label)
def test_another_providers_helper_never_overlooks_or_allows_a_call(case):
    cp.set_policy(SUITE["policy"])
    for provider in HELPERS.keys() - {case["provider"]}:
        with pytest.raises(llm.ResponseError):
            checked(case | {"provider": provider}, "dicts")


def test_the_shared_sentences_are_the_sdks():
    assert SUITE["malformed"] == {"rule": malformed.RULE, "reasons": malformed.REASONS}
