"""Puts Checkpoint in front of an agent's tools."""

from ._guard import guard
from .autogen import register_autogen, wrap_autogen_tool
from .crewai import wrap_crewai_tool
from .langchain import wrap_langchain_tool
from .openai_agents import wrap_openai_agents_tool
from .pydantic_ai import wrap_pydantic_ai_tool

__all__ = [
    "guard",
    "register_autogen",
    "wrap_autogen_tool",
    "wrap_crewai_tool",
    "wrap_langchain_tool",
    "wrap_openai_agents_tool",
    "wrap_pydantic_ai_tool",
]
