"""What a transaction paid, and who paid it, read from its receipt."""

from dataclasses import dataclass
from typing import Any

from billing.models import PaymentKind
from billing.node import DEAD, TRANSFER_TOPIC, ZERO, Node, configured, parsing


@dataclass(frozen=True)
class Paid:
    """All that one payer paid in one transaction."""

    payer: str
    amount: int
    kind: str


@dataclass(frozen=True)
class Receipt:
    block_number: int
    block_hash: str
    payments: list[Paid]
    # For the customer: why there are no payments.
    problem: str


@dataclass(frozen=True)
class Transfer:
    sender: str
    recipient: str
    amount: int

    @property
    def pays(self) -> bool:
        # A mint has no payer, and what the treasury burns has been credited to a customer already.
        from_customer = self.sender not in (ZERO, configured().treasury)
        return self.amount > 0 and from_customer and self.recipient in destinations()


def destinations() -> list[str]:
    """Tokens sent to the dead address are gone too, though the supply does not show it."""
    treasury = configured().treasury
    return [ZERO, DEAD, treasury] if treasury else [ZERO, DEAD]


def transfer_in(log: dict[str, Any]) -> Transfer | None:
    """The ERC-20 transfer of our token that this log records, if it does."""
    if log["address"].lower() != configured().token or not _is_transfer(log, topics=3):
        return None
    sender, recipient = ("0x" + topic[-40:].lower() for topic in log["topics"][1:])
    return Transfer(sender, recipient, int(log["data"], 16)) if len(log["data"]) == 66 else None


def read(node: Node, tx_hash: str) -> Receipt | None:
    """None means that the node does not know the transaction, which may yet change."""
    found = node.request("eth_getTransactionReceipt", tx_hash)
    if found is None:
        return None
    with parsing():
        succeeded = int(found["status"], 16) == 1
        logs = found["logs"] if succeeded else []
        transfers = [transfer for log in logs if (transfer := transfer_in(log))]
        payments = _by_payer([transfer for transfer in transfers if transfer.pays])
        problem = "" if payments else _problem(succeeded, logs, transfers)
        return Receipt(int(found["blockNumber"], 16), found["blockHash"].lower(), payments, problem)


def _is_transfer(log: dict[str, Any], topics: int) -> bool:
    """ERC-20 and ERC-721 share the first topic. The one has three topics, and the other four."""
    named = len(log["topics"]) == topics and log["topics"][0].lower() == TRANSFER_TOPIC
    return named and not log.get("removed")


def _by_payer(transfers: list[Transfer]) -> list[Paid]:
    payments = []
    for payer in dict.fromkeys(transfer.sender for transfer in transfers):
        own = [transfer for transfer in transfers if transfer.sender == payer]
        # A payment is called a burn only if all of it was burned.
        burned = all(transfer.recipient in (ZERO, DEAD) for transfer in own)
        kind = PaymentKind.BURN if burned else PaymentKind.TREASURY
        payments.append(Paid(payer, sum(transfer.amount for transfer in own), kind))
    return payments


def _problem(succeeded: bool, logs: list[dict[str, Any]], transfers: list[Transfer]) -> str:
    billing = configured()
    if not succeeded:
        return "This transaction failed on the network, so no tokens left your wallet. Try again."
    if moved := [transfer for transfer in transfers if transfer.amount]:
        if moved[0].sender == billing.treasury:
            return "This transaction moved the treasury's own tokens, so it is not a payment."
        if moved[0].sender == ZERO:
            return "This transaction created tokens instead of spending them, so it paid nothing."
        wanted = "burned or sent to our treasury" if billing.treasury else "burned"
        return (
            f"This transaction sent tokens to someone else ({moved[0].recipient}). "
            f"Only tokens that are {wanted} count as a payment."
        )
    if transfers:
        return "This transaction moved zero tokens, so there is nothing to credit."
    if any(_is_transfer(log, topics=3) for log in logs):
        return f"This transaction moved a different token. Only the one at {billing.token} counts."
    if any(_is_transfer(log, topics=4) for log in logs):
        return f"This transaction moved an NFT. Only the token at {billing.token} counts."
    return "This transaction moved no tokens. Check that you copied the hash of the payment itself."
