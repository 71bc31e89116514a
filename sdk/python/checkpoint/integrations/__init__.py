"""Puts Checkpoint in front of an agent's tools."""

from ._guard import guard

__all__ = ["guard"]
