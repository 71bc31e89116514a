from checkpoint.analysis.cases import Case
from checkpoint.policy import Policy, rule

TITLE = "Data export"
DESCRIPTION = "Stops bulk personal data, and asks before data goes somewhere new."

POLICY = Policy(
    [
        rule("export_records", "pii_rows > 10000", "stop", name="No bulk personal data"),
        rule(
            "export_records",
            'destination not in ["warehouse", "reports"]',
            "escalate",
            to="security",
            name="Unknown destination",
        ),
        rule(
            "export_records",
            'total(pii_rows, "24h") > 100 and pii_rows != 0',
            "escalate",
            to="privacy",
            name="Personal data",
        ),
        rule("export_records", "rows > 100000", "escalate", to="security", name="Large export"),
        rule("export_records", None, "allow", name="Everyday export"),
        rule("delete_records", None, "escalate", to="privacy", name="Deleting records"),
    ],
    default="escalate",
)

CASES = (
    Case(
        "A report goes through",
        "export_records",
        {"rows": 500, "pii_rows": 0, "destination": "warehouse"},
        None,
        "allow",
    ),
    Case(
        "Privacy sees personal data",
        "export_records",
        {"rows": 500, "pii_rows": 500, "destination": "warehouse"},
        None,
        "escalate",
        "privacy",
    ),
    Case(
        "Security sees a new place",
        "export_records",
        {"rows": 5, "pii_rows": 0, "destination": "ftp"},
        None,
        "escalate",
        "security",
    ),
    Case(
        "Bulk personal data is stopped",
        "export_records",
        {"rows": 45000, "pii_rows": 45000, "destination": "warehouse"},
        None,
        "stop",
    ),
    Case("An export must count its personal data", "export_records", {"rows": 5}, None, "stop"),
)
