"""Whether a wallet signed a message: by its key, by EIP-1271, or by EIP-6492 before deployment."""

import re
import secrets

from billing import node
from projects.errors import Invalid

# A passkey wallet's signature, with the call that deploys it, is under 2 kB.
MAX_BYTES = 16_384
# The selector of isValidSignature(bytes32,bytes), which is also its answer for "yes".
_IS_VALID = bytes.fromhex("1626ba7e")
_UNDEPLOYED = bytes.fromhex("6492" * 16)
_DEPLOY_GAS, _CHECK_GAS, _OWN_GAS = 4_000_000, 2_000_000, 1_000_000
_OPCODES = {
    "MUL": 0x02, "SUB": 0x03, "GT": 0x11, "EQ": 0x14, "ISZERO": 0x15, "AND": 0x16,
    "CODESIZE": 0x38, "CODECOPY": 0x39, "EXTCODESIZE": 0x3B, "RETURNDATASIZE": 0x3D, "POP": 0x50,
    "MLOAD": 0x51, "MSTORE8": 0x53, "CALL": 0xF1, "RETURN": 0xF3, "STATICCALL": 0xFA,
}  # fmt: skip


def verify(address: str, message: str, signature: str) -> None:
    """Raise Invalid unless the wallet signed exactly this, or NodeUnavailable if none can tell."""
    from eth_account.messages import defunct_hash_message

    raw = _parse(signature)
    digest = bytes(defunct_hash_message(text=message))
    if _signer(digest, raw) != address and not contract_accepts(address, digest, raw):
        raise _not_theirs()


def _not_theirs() -> Invalid:
    return Invalid(
        "This wallet did not sign that message. Check which account is selected in your wallet, "
        "and that it is on the right network, then sign again.",
        code="bad_signature",
        field="signature",
    )


def _parse(signature: str) -> bytes:
    text = signature.strip()
    # It may be empty: a multisig that approved the message on the chain answers "0x".
    if len(text) > 2 + 2 * MAX_BYTES or not re.fullmatch(r"0[xX]([0-9a-fA-F]{2})*", text):
        raise Invalid(
            f"A signature is 0x followed by at most {MAX_BYTES:,} bytes in hexadecimal.",
            code="bad_signature",
            field="signature",
        )
    return bytes.fromhex(text[2:])


def _signer(digest: bytes, raw: bytes) -> str | None:
    from eth_keys.datatypes import Signature
    from eth_keys.exceptions import BadSignature
    from eth_utils.exceptions import ValidationError

    # Some hardware wallets end with 0 or 1, where the others have 27 or 28.
    if len(raw) != 65 or raw[64] not in (0, 1, 27, 28):
        return None
    try:
        key = Signature(raw[:64] + bytes([raw[64] % 27])).recover_public_key_from_msg_hash(digest)
    except (BadSignature, ValidationError, ValueError):
        return None
    return str(key.to_address())


def contract_accepts(address: str, digest: bytes, raw: bytes) -> bool:
    from eth_abi.abi import decode, encode
    from eth_abi.exceptions import DecodingError

    factory, deployment = "0x0", b""
    if raw.endswith(_UNDEPLOYED):
        try:
            factory, deployment, raw = decode(["address", "bytes", "bytes"], raw[:-32])
        except (DecodingError, OverflowError):
            raise _not_theirs() from None
    question = _IS_VALID + encode(["bytes32", "bytes"], [digest, raw])
    program = _program(int(address, 16), question, int(factory, 16), deployment)
    chain = node.connect()
    # Some contracts skip their checks for the zero address, which is a call's default sender.
    call = {
        "from": "0x" + secrets.token_hex(20),
        "gas": hex(_DEPLOY_GAS + _CHECK_GAS + _OWN_GAS),
        "data": "0x" + program.hex(),
    }
    answer = chain.request("eth_call", call, "latest")
    with node.parsing():
        return {"0x00": False, "0x01": True}[answer]


def _program(wallet: int, question: bytes, factory: int, deployment: bytes) -> bytes:
    """Creation code that deploys the wallet if need be, asks it, and returns one byte: 1 or 0.

    It never reverts, whatever the wallet does, so an error can only be the node's. Each line
    lists an instruction's operands, last first, and then the instruction.
    """
    asked, size = len(question), len(question) + len(deployment)
    yes = int.from_bytes(_IS_VALID.ljust(32, b"\0"), "big")
    code = _assemble(
        # Memory holds the question, the deployment, and then the answer.
        size, size, "CODESIZE", "SUB", 0, "CODECOPY",
        # The factory gets no gas if the wallet exists: then only its present owners count.
        0, 0, len(deployment), asked, 0, factory,
        wallet, "EXTCODESIZE", "ISZERO", _DEPLOY_GAS, "MUL", "CALL", "POP",
        32, size, asked, 0, wallet, _CHECK_GAS, "STATICCALL",
        # The whole word must match: whatever echoes its input starts with the same four bytes.
        size, "MLOAD", yes, "EQ", "AND",
        31, "RETURNDATASIZE", "GT", "AND",
        0, wallet, "EXTCODESIZE", "GT", "AND",
        0, "MSTORE8",
        1, 0, "RETURN",
    )  # fmt: skip
    return code + question + deployment


def _assemble(*steps: int | str) -> bytes:
    code = bytearray()
    for step in steps:
        if isinstance(step, str):
            code.append(_OPCODES[step])
        else:
            width = max(1, (step.bit_length() + 7) // 8)
            code += bytes([0x5F + width]) + step.to_bytes(width, "big")
    return bytes(code)
