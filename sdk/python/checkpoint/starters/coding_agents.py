from checkpoint.analysis.cases import Case
from checkpoint.policy import Policy, rule

TITLE = "Coding agents"
DESCRIPTION = "For Claude Code's tools: free to read and edit code, asks before most commands."


def _any(test: str, *texts: str) -> str:
    return " or ".join(test.format(f'"{text}"') for text in texts)


_SECRET = _any("like(lower(file_path), {})", "*.env", "*.env.*", "*.ssh?*", "*.aws?*", "*.pem")
_OWN_RULES = _any("like(lower(file_path), {})", "*.claude?*", "*.github?workflows*", "*.git?hooks*")
_RUINOUS = _any("like(trim(command), {})", "*rm -rf /", "*rm -rf ~", "*mkfs.*", "*dd *of=/dev/sd*")
# Whole commands, since `git status; anything` also starts with `git status`.
_HARMLESS = _any("trim(command) == {}", "ls", "pwd", "git status", "git diff", "git log")

POLICY = Policy(
    [
        rule("Bash", _RUINOUS, "stop", name="No ruinous commands"),
        rule("Read", _SECRET, "stop", name="No reading secret files"),
        rule("Write", _SECRET, "stop", name="No writing secret files"),
        rule("Edit", _SECRET, "stop", name="No editing secret files"),
        rule("Write", _OWN_RULES, "escalate", name="Writing agent settings, hooks or CI"),
        rule("Edit", _OWN_RULES, "escalate", name="Editing agent settings, hooks or CI"),
        rule("Bash", _HARMLESS, "allow", name="Harmless command"),
        rule("Bash", None, "escalate", name="Other commands"),
        rule(
            "Grep",
            'not has(output_mode) or output_mode != "content"',
            "allow",
            name="Searching inside files",
        ),
        rule("Read", None, "allow", name="Reading code"),
        rule("Write", None, "allow", name="Writing code"),
        rule("Edit", None, "allow", name="Editing code"),
        rule("Glob", None, "allow", name="Listing files"),
        rule("TodoWrite", None, "allow", name="Planning"),
    ],
    default="escalate",
)

CASES = (
    Case("Code can be edited", "Edit", {"file_path": "/repo/app.py"}, None, "allow"),
    Case("Secrets cannot be read", "Read", {"file_path": "/repo/.env"}, None, "stop"),
    Case(
        "A change to CI is approved",
        "Write",
        {"file_path": "/repo/.github/workflows/ci.yml"},
        None,
        "escalate",
    ),
    Case("Looking is free", "Bash", {"command": "git status"}, None, "allow"),
    Case("A chained command is not", "Bash", {"command": "git status; git push"}, None, "escalate"),
    Case("The disk stays", "Bash", {"command": "sudo rm -rf /"}, None, "stop"),
    Case(
        "Other tools are asked about", "WebFetch", {"url": "https://example.com"}, None, "escalate"
    ),
)
