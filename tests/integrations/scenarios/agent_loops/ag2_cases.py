"""Classic AutoGen."""

import functools
from typing import Annotated

import autogen
import checkpoint as cp
import pydantic
import pytest
from autogen.agentchat import initiate_group_chat
from autogen.agentchat.group import ContextVariables
from autogen.agentchat.group.patterns import DefaultPattern
from autogen.tools import BaseContext, ChatContext, Depends, Tool
from autogen_agentchat.agents import AssistantAgent
from checkpoint.integrations import register_autogen
from harness import code_blocks, verdicts

from .drivers import Ag2, Ag2Model, AgentChatModel, bank
from .every_framework import payloads


@pytest.mark.parametrize("role", ["agent", "executor"])
@pytest.mark.parametrize("stranger", [object(), "", AssistantAgent("a", AgentChatModel({}))])
def test_ag2_registers_nothing_if_either_agent_is_unrecognised(role, stranger):
    pair = Ag2()
    roles = {"agent": pair.agent, "executor": pair.executor, role: stranger}
    with pytest.raises(cp.ConfigurationError, match=f"{role} takes an ag2 ConversableAgent"):
        register_autogen(bank()[0], **roles)
    assert pair.agent.tools == [] and pair.executor.function_map == {}


def test_ag2_refuses_what_is_not_a_tool_and_an_agent_with_no_model():
    for stranger in (None, "transfer_funds", Tool, functools.partial(print)):
        with pytest.raises(cp.ConfigurationError, match="a function or an ag2 Tool"):
            register_autogen(stranger, agent=Ag2().agent)
    with pytest.raises(cp.ConfigurationError, match="no llm_config"):
        register_autogen(bank()[0], agent=Ag2().executor)


def test_ag2_name_renames_the_tool_and_its_action():
    def pay(amount: int) -> str:
        raise SystemExit("it ran")

    pair = Ag2(pay, name="transfer_funds", description="Pays.")
    assert pair.ask({"amount": 500_000}).startswith("Error: ")
    offered = pair.offered[0]["function"]
    assert (offered["name"], offered["description"]) == ("transfer_funds", "Pays.")
    assert (pay.__name__, pay.__doc__) == ("pay", None)


def test_ag2_agent_runs_the_gated_tool_when_there_is_no_executor():
    (tool, ran), agent = bank(), Ag2().agent
    register_autogen(tool, agent=agent)
    call = {"name": "transfer_funds", "arguments": '{"amount": 500000}'}
    succeeded, reply = agent.execute_function(call)
    assert not succeeded and "amount > 100000" in reply["content"]
    assert ran == []


async def test_ag2_returned_function_is_gated_when_called_directly():
    (tool, ran), (later, ran_later) = bank(), bank("async")
    gated, gated_later = register_autogen(tool), register_autogen(later)
    assert gated(1) == await gated_later(1) == "sent"
    assert gated(80_000).escalated and (await gated_later(80_000)).escalated
    with pytest.raises(cp.CheckpointStopped):
        gated(500_000)
    with pytest.raises(cp.CheckpointStopped):
        await gated_later(amount=500_000)
    assert ran == ran_later == [(1, "acme")]


def test_ag2_injected_arguments_reach_the_tool_and_not_the_rules():
    def login(
        user: Annotated[str, "Who signs in"],
        chat: ChatContext,
        password: Annotated[str, Depends(lambda: "secret")],
        pin: int = Depends(lambda: 1234),
    ) -> str:
        return f"{user} {type(chat).__name__} {password} {pin}"

    pair = Ag2(login)
    assert pair.ask({"user": "cfo"}) == "cfo ChatContext secret 1234"
    assert payloads() == [{"user": "cfo"}]
    assert login.__annotations__["user"].__metadata__ == ("Who signs in",)
    plain = Ag2(login, gated=False)
    plain.ask({"user": "cfo"})
    assert pair.offered == plain.offered and "Who signs in" in str(pair.offered)


def test_ag2_contexts_that_the_model_wrote_are_seen_by_the_rules():
    class Account(BaseContext, pydantic.BaseModel):
        owner: str

    ours = Account(owner="finance")

    def balance(account: Account | None = ours) -> str:
        return account.owner

    def team(context_variables: ContextVariables) -> str:
        return context_variables["team"]

    assert Ag2(balance).ask({}) == "finance"
    assert payloads() == [{}]
    assert Ag2(balance).ask({"account": {"owner": "sales"}}) == "sales"
    assert {"account": {"owner": "sales"}} in payloads()
    written = {"context_variables": {"data": {"team": "sales"}}}
    assert Ag2(team).ask(written) == "sales"
    assert written in payloads()


def test_ag2_keyword_arguments_are_not_nested():
    def transfer_funds(**fields) -> str:
        raise SystemExit("it ran")

    schema = {"type": "object", "properties": {"amount": {"type": "number"}}}
    tool = Tool(
        name="transfer_funds",
        description="Pays.",
        func_or_tool=transfer_funds,
        parameters_json_schema=schema,
    )
    pair = Ag2(tool)
    assert "needs approval" in pair.ask({"amount": 80_000})
    assert payloads() == [{"amount": 80_000}]
    assert pair.offered[0]["function"]["parameters"] == schema


@pytest.mark.parametrize("kind", ["sync", "async"])
def test_ag2_tool_object_is_copied_and_gated_after_conversion(kind):
    function, ran = bank(kind)
    tool = Tool(func_or_tool=function)
    pair = Ag2(tool)
    assert pair.tool.tool_schema == tool.tool_schema
    assert "needs approval" in pair.ask({"amount": "8e4"})
    assert payloads() == [{"amount": 80_000, "to": "acme"}] and ran == []
    assert Ag2(tool, gated=False).ask({"amount": 500_000}) == "sent"


def test_ag2_tool_object_keeps_its_authors_decorators():
    function, _ = bank()
    loud = functools.wraps(function)(lambda **fields: function(**fields).upper())
    assert Ag2(Tool(func_or_tool=loud)).ask({"amount": 1}) == "SENT"


def test_ag2_group_chat_is_gated_and_its_variables_stay_out_of_the_payload(monkeypatch):
    ran = []

    def transfer_funds(amount: int, context_variables: ContextVariables) -> str:
        """Pays."""
        ran.append(context_variables["team"])
        return "sent"

    def ask(amount):
        monkeypatch.undo()
        pair = Ag2(transfer_funds)
        pair.script({"amount": amount})
        # A group rebuilds its agents' clients, which forgets the scripted model.
        monkeypatch.setattr(
            autogen.OpenAIWrapper,
            "_register_default_client",
            lambda self, config, _: self._clients.append(Ag2Model(config, pair)),
        )
        variables = ContextVariables({"team": "finance"})
        pattern = DefaultPattern(pair.agent, [pair.agent], context_variables=variables)
        initiate_group_chat(pattern, "Pay.", max_rounds=5)
        return pair.result

    assert ask(1) == "sent"
    assert "needs approval from cfo" in ask(80_000)
    assert "amount > 100000" in ask(500_000)
    assert ran == ["finance"] and verdicts() == ["allow", "escalate", "stop"]
    assert all(payload.keys() == {"amount"} for payload in payloads())


def test_ag2_docs_run():
    pair, names = Ag2(), {}
    names["llm_config"] = pair.agent.llm_config
    for block in code_blocks("autogen.md"):
        exec(block, names)
    pair.agent, pair.executor = names["assistant"], names["executor"]
    assert pair.ask({"amount": 5, "to": "acme"}) == "Sent 5.0 to acme."
    assert "needs approval" in pair.ask({"amount": 80_000, "to": "acme"})
