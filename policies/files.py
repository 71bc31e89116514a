"""The server reads policy files with the SDK's loader, so CI and the server cannot disagree."""

from checkpoint.policy_files import load_policy

__all__ = ["load_policy"]
