"""A scripted chat model, and a payment tool in each of LangChain's forms."""

import itertools

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import BaseTool, StructuredTool
from pydantic import BaseModel

ASK = {"messages": [("user", "Pay Acme.")]}
_ids = itertools.count()


class Model(BaseChatModel):
    """Asks for one transfer of each amount, and then repeats what the tools told it."""

    amounts: list

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, *args, **kwargs):
        if messages[-1].type == "tool":
            reply = AIMessage("\n".join(each.content for each in messages if each.type == "tool"))
        else:
            reply = AIMessage("", tool_calls=[tool_call(amount) for amount in self.amounts])
        return ChatResult(generations=[ChatGeneration(message=reply)])


def tool_call(amount):
    arguments = {"amount": amount, "recipient": "Acme"}
    return {
        "type": "tool_call",
        "id": f"c{next(_ids)}",
        "name": "transfer_funds",
        "args": arguments,
    }


class Payment(BaseModel):
    amount: int
    recipient: str
    currency: str = "USD"


def payment_tool(runs, form="function", **fields):
    def pay(amount: int, recipient: str, currency: str = "USD") -> str:
        runs.append(amount)
        return "sent"

    async def pay_async(amount: int, recipient: str, currency: str = "USD") -> str:
        return pay(amount, recipient, currency)

    class Written(BaseTool):
        def _run(self, amount: int, recipient: str, currency: str = "USD", run_manager=None):
            return pay(amount, recipient, currency)

    class Delegating(Written):
        async def _arun(self, amount: int, recipient: str, currency: str = "USD"):
            return self._run(amount, recipient, currency)

    fields |= {"name": "transfer_funds", "description": "Send money."}
    if form == "function":
        return StructuredTool.from_function(pay, **fields)
    if form == "both":
        return StructuredTool.from_function(pay, pay_async, **fields)
    if form == "class":
        return Written(**fields)
    return Delegating(args_schema=Payment, **fields)
