"""The policy that a new project begins with."""

from checkpoint.policy import Policy, rule


def starter_policy() -> Policy:
    return Policy(
        [
            rule(
                "transfer_funds",
                when="amount > 25000",
                verdict="escalate",
                to="cfo",
                name="Large transfers",
                summary="Pay {amount} {currency} to {recipient}",
            ),
            rule(
                "export_records",
                when="pii_rows > 10000",
                verdict="stop",
                name="Bulk export of personal data",
            ),
        ]
    )
