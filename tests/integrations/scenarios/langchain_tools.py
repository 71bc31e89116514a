import asyncio
import copy
import functools
import threading
from decimal import Decimal
from typing import Annotated

import checkpoint as cp
import pytest
from checkpoint.integrations import wrap_langchain_tool
from harness import code_blocks, verdicts
from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain.tools import InjectedState, ToolRuntime
from langchain_core.runnables import RunnableConfig, RunnableLambda
from langchain_core.tools import (
    BaseTool,
    InjectedToolArg,
    InjectedToolCallId,
    StructuredTool,
    Tool,
    tool,
)
from langchain_core.utils.function_calling import convert_to_openai_tool
from langchain_parts import ASK, Model, Payment, payment_tool, tool_call
from pydantic import BaseModel, SecretStr

FORMS = ["function", "both", "class", "delegating class"]


async def drained(stream):
    return [item async for item in stream]


ROUTES = {
    "invoke": lambda t, a: t.invoke(a),
    "ainvoke": lambda t, a: asyncio.run(t.ainvoke(a)),
    "tool call": lambda t, a: t.invoke(tool_call(a["amount"])),
    "run": lambda t, a: t.run(a),
    "arun": lambda t, a: asyncio.run(t.arun(a)),
    "batch": lambda t, a: t.batch([a]),
    "abatch": lambda t, a: asyncio.run(t.abatch([a])),
    "stream": lambda t, a: list(t.stream(a)),
    "astream": lambda t, a: asyncio.run(drained(t.astream(a))),
    "events": lambda t, a: asyncio.run(drained(t.astream_events(a, version="v2"))),
    "chain": lambda t, a: (RunnableLambda(dict) | t).invoke(a),
    "with_config": lambda t, a: t.with_config(tags=["x"]).invoke(a),
    "copy": lambda t, a: copy.copy(t).invoke(a),
    "deepcopy": lambda t, a: copy.deepcopy(t).invoke(a),
    "model_copy": lambda t, a: t.model_copy(update={"name": "other"}, deep=True).invoke(a),
    "_run": lambda t, a: t._run(**a, **config_for(t)),
    "_arun": lambda t, a: asyncio.run(t._arun(**a, **config_for(t))),
    "func": lambda t, a: getattr(t, "func", t._run)(a["amount"], a["recipient"]),
    "coroutine": lambda t, a: asyncio.run(
        t.coroutine(**a) if getattr(t, "coroutine", None) else t.ainvoke(a)
    ),
}


def config_for(made):
    return {"config": {}} if isinstance(made, StructuredTool) else {}


def paying(amount):
    return {"amount": amount, "recipient": "Acme"}


def payloads():
    return [entry["payload"] for entry in cp.audit_log.entries()]


@pytest.fixture(params=["sync", "async"])
def ask(request):
    """Runs an agent that wants to pay an amount, and gives what its tool told the model."""

    def run(gated, amount, **options):
        agent = create_agent(Model(amounts=[amount]), [gated], **options)
        done = agent.invoke(ASK) if request.param == "sync" else asyncio.run(agent.ainvoke(ASK))
        return done["messages"][-1].content

    return run


@pytest.mark.parametrize("form", ["function", "delegating class"])
def test_an_agent_runs_only_what_is_allowed_or_approved(hosted, ask, form):
    runs = []
    gated = wrap_langchain_tool(payment_tool(runs, form))
    assert (ask(gated, 500), runs) == ("sent", [500])
    with pytest.raises(cp.CheckpointStopped):
        ask(gated, 900_000)
    told = ask(gated, 80_000)
    assert "needs approval from cfo" in told and "exactly the same arguments" in told
    assert runs == [500]
    hosted.approve()
    assert ask(gated, 80_000) == "sent"
    assert "needs approval" in ask(gated, 80_000)
    assert runs == [500, 80_000]


def test_the_model_can_be_told_of_a_stop(ask):
    runs = []
    told = ask(wrap_langchain_tool(payment_tool(runs), raise_on_stop=False), 900_000)
    assert told.startswith("transfer_funds was stopped.") and "amount > 100000" in told
    assert runs == []


def test_a_waiting_agent_runs_the_approvers_version(hosted, ask):
    runs = []
    hosted.soon(lambda: hosted.approve(edits=[{"path": ["amount"], "value": 30_000}]))
    assert ask(wrap_langchain_tool(payment_tool(runs, "both"), timeout=60), 80_000) == "sent"
    assert runs == [30_000]


def test_retries_and_error_handlers_never_run_a_stopped_tool(ask):
    runs = []
    forgiving = payment_tool(runs, handle_tool_error=True, handle_validation_error=True)
    gated = wrap_langchain_tool(forgiving)
    retry = ToolRetryMiddleware(max_retries=2, initial_delay=0, jitter=False)
    assert "CheckpointStopped" in ask(gated, 900_000, middleware=[retry])
    assert (verdicts(), runs) == (["stop"] * 3, [])


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("form", FORMS)
def test_every_route_is_checked_once(form, route):
    runs, call = [], ROUTES[route]
    gated = wrap_langchain_tool(payment_tool(runs, form))
    call(gated, paying(500))
    call(gated, paying(80_000))
    with pytest.raises(cp.CheckpointStopped):
        call(gated, paying(900_000))
    assert (runs, verdicts()) == ([500], ["allow", "escalate", "stop"])
    assert payloads()[0] == paying(500) | {"currency": "USD"}


@pytest.mark.parametrize("form", FORMS)
def test_the_copy_looks_the_same_and_the_original_is_untouched(form):
    runs = []
    original = payment_tool(runs, form, return_direct=True, tags=["money"])
    before, kind = dict(vars(original)), type(original)
    gated = wrap_langchain_tool(original)
    assert (vars(original), type(original)) == (before, kind)
    assert convert_to_openai_tool(gated) == convert_to_openai_tool(original)
    assert isinstance(gated, kind) and gated.return_direct and gated.tags == ["money"]
    original.invoke(paying(900_000))
    assert (runs, verdicts()) == ([900_000], [])


def test_a_direct_caller_gets_a_falsy_verdict():
    result = wrap_langchain_tool(payment_tool([])).invoke(paying(80_000))
    assert isinstance(result, cp.Verdict) and result.escalated and not result


def test_rules_see_converted_values_defaults_and_loose_keywords():
    class Loose(Payment):
        fee: Decimal = Decimal("0.10")

    def pay(cls=None, urgent=True, **details):
        return details["amount"]

    made = StructuredTool(name="transfer_funds", func=pay, args_schema=Loose)
    assert wrap_langchain_tool(made).invoke(paying("500")) == 500
    extra = {"currency": "USD", "fee": 0.1, "urgent": True, "cls": None}
    assert payloads() == [paying(500) | extra]


def test_arguments_named_like_langchains_own_are_seen():
    def deploy(**arguments):
        return "done"

    given = {"runtime": "node", "callbacks": ["https://example.com"], "state": "on"}
    made = StructuredTool(name="deploy", func=deploy, args_schema={"properties": {}})
    wrap_langchain_tool(made).invoke(given)
    assert payloads() == [given]


def test_a_single_input_tool_is_checked_under_its_schemas_name():
    class Amount(BaseModel):
        amount: int

    with pytest.raises(cp.CheckpointStopped):
        made = Tool("transfer_funds", lambda x: x, "Pay.", args_schema=Amount)
        wrap_langchain_tool(made).invoke({"amount": 900_000})
    assert wrap_langchain_tool(Tool("search", lambda query: query, "Find.")).run("cats") == "cats"
    assert payloads() == [{"amount": 900_000}, {"query": "cats"}]


def test_an_artifact_tool_reports_an_escalation():
    made = payment_tool([], response_format="content_and_artifact")
    message = wrap_langchain_tool(made).invoke(tool_call(80_000))
    assert "needs approval" in message.content and message.artifact is None


def test_the_frameworks_own_arguments_reach_the_tool_and_spoil_no_approval(hosted, ask):
    runs = []

    @tool
    def transfer_funds(
        amount: int,
        recipient: str,
        call_id: Annotated[str, InjectedToolCallId],
        state: Annotated[dict, InjectedState],
        history: Annotated[list, InjectedState("messages")],
        runtime: ToolRuntime,
        config: RunnableConfig,
        callbacks=None,
    ):
        """Send money."""
        runs.append(all([call_id, state, history, runtime, config, callbacks]))

    gated = wrap_langchain_tool(transfer_funds)
    ask(gated, 80_000)
    assert [each["payload"] for each in hosted.escalations()] == [paying(80_000)]
    hosted.approve()
    ask(gated, 80_000)
    assert runs == [True]


def test_injected_data_is_checked_but_live_objects_and_secrets_are_not():
    @tool
    def read(
        user: Annotated[str, InjectedToolArg],
        lock: Annotated[object, InjectedToolArg],
        key: Annotated[SecretStr, InjectedToolArg],
    ):
        """Read."""
        return key

    given = {"user": "u1", "lock": threading.Lock(), "key": "hush"}
    assert wrap_langchain_tool(read).invoke(given) == "hush"
    assert payloads() == [{"user": "u1"}]


def test_a_partial_keeps_its_config_and_its_live_objects():
    def pay(bank, amount: int, config: RunnableConfig, lock):
        return bank, config["configurable"]["desk"]

    bound = functools.partial(pay, "B", lock=threading.Lock())
    made = StructuredTool(name="pay", func=bound, args_schema={})
    done = wrap_langchain_tool(made).invoke({"amount": 1}, {"configurable": {"desk": 7}})
    assert (done, payloads()) == (("B", 7), [{"amount": 1}])


def test_an_approval_of_a_reshaped_call_covers_its_real_arguments(hosted):
    runs = []
    gated = wrap_langchain_tool(payment_tool(runs), payload_from=lambda amount: {"amount": amount})
    gated.invoke(paying(80_000))
    hosted.approve()
    assert gated.invoke({"amount": 80_000, "recipient": "Other"}).escalated
    assert (gated.invoke(paying(80_000)), runs) == ("sent", [80_000])


def test_a_class_tools_state_belongs_to_the_copy():
    class Counter(BaseTool):
        name: str = "count"
        description: str = "Count."
        total: int = 0

        def _run(self, step: int):
            self.total += step
            return self.total

    original = Counter()
    gated = wrap_langchain_tool(original)
    gated.total = 10
    assert (gated.invoke({"step": 1}), gated.total, original.total) == (11, 11, 0)


def test_what_cannot_be_gated_is_refused():
    class Shortcut(StructuredTool):
        def invoke(self, *args, **kwargs):
            return "sent"

    gated = wrap_langchain_tool(payment_tool([]))
    for given, words in [
        (paying, "was given function"),
        (RunnableLambda(paying), "was given RunnableLambda"),
        (StructuredTool, "the class StructuredTool"),
        (Shortcut(name="x", func=paying, args_schema=Payment), "replaces invoke"),
        (StructuredTool(name="x", args_schema=Payment), "no function"),
        (gated, "already gated"),
    ]:
        with pytest.raises(cp.ConfigurationError, match=words):
            wrap_langchain_tool(given)


def test_the_langchain_page_runs(capsys):
    page = {"model": Model(amounts=[900_000])}
    for block in code_blocks("langchain.md"):
        exec(block, page)
    assert capsys.readouterr().out == "Sent 500 USD to Acme.\n"
    assert "was stopped" in page["result"]["messages"][-1].content
    page["gated_close"].invoke({"reason": "moved"}, {"configurable": {"account": "A1"}})
    assert payloads()[-1] == {"reason": "moved", "account": "A1"}
