from checkpoint.analysis.cases import Case
from checkpoint.policy import Policy, rule

TITLE = "Deploys"
DESCRIPTION = "Leaves staging free. Production needs passing tests, main and an approval."

POLICY = Policy(
    [
        rule(
            "deploy",
            'env not in ["dev", "staging"] and not tests_passed',
            "stop",
            name="Production needs passing tests",
        ),
        rule(
            "deploy",
            'env not in ["dev", "staging"] and branch != "main"',
            "stop",
            name="Production deploys from main",
        ),
        rule(
            "db.drop*", 'env not in ["dev", "staging"]', "stop", name="Never drop production data"
        ),
        rule(
            "deploy",
            'env not in ["dev", "staging"]',
            "escalate",
            to="on-call",
            name="Production deploy",
        ),
        rule("deploy", 'count("1h") > 20', "escalate", to="on-call", name="Deploy loop"),
        rule("deploy", None, "allow", name="Test deploy"),
        rule(
            "db.*",
            'env not in ["dev", "staging"]',
            "escalate",
            to="on-call",
            name="Production database",
        ),
        rule("db.*", None, "allow", name="Test database"),
        rule("rollback", None, "allow", name="Rolling back"),
    ],
    default="escalate",
)

CASES = (
    Case("Staging is free", "deploy", {"env": "staging"}, None, "allow"),
    Case(
        "Production is approved",
        "deploy",
        {"env": "prod", "tests_passed": True, "branch": "main"},
        None,
        "escalate",
        "on-call",
    ),
    Case(
        "Failing tests stop it",
        "deploy",
        {"env": "prod", "tests_passed": False, "branch": "main"},
        None,
        "stop",
    ),
    Case(
        "A branch stops it",
        "deploy",
        {"env": "prod", "tests_passed": True, "branch": "fix"},
        None,
        "stop",
    ),
    Case("Production tables stay", "db.drop_table", {"env": "prod"}, None, "stop"),
    Case("A migration is approved", "db.migrate", {"env": "prod"}, None, "escalate", "on-call"),
)
