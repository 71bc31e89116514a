"""What must hold for any bytes given to a parser. Only its documented error may come out."""

import json
from contextlib import suppress
from decimal import Decimal
from pathlib import Path

from checkpoint import Policy, _yaml_files, bundles_verify, entries  # noqa: F401  To instrument.
from checkpoint.analysis import describe, lint, load_cases
from checkpoint.conditions import ConditionError, Undecidable, compile_condition
from checkpoint.errors import PolicyError
from checkpoint.notes import BadNote, open_head, parse_head, parse_key
from checkpoint.policy_files import dump_policy, load_policy
from checkpoint.starters import STARTERS

from tests.audit_format.logs import OTHER, SIGNER, Log

CONFORMANCE = Path(__file__).parents[2] / "sdk" / "conformance"
KEYS = [SIGNER.verifier_key]
LOG = Log(3)
VALUES = (0, -7, 10**40, 0.1, Decimal("1e400"), "", "İx", True, None, [1, "a"], {"y": {"z": 1}})


def text_of(data):
    # Lone surrogates reach a parser through JSON's escapes.
    return data.decode(errors="surrogateescape")


def conditions(data):
    source = text_of(data)
    try:
        condition = compile_condition(source)
    except ConditionError as error:
        assert 1 <= error.column <= len(source) + 1
        str(error).encode()
        return
    if not condition.running:
        for value in VALUES:
            found = condition.test(dict.fromkeys(("x", "y", "a", "amount"), value), "bot", "act")
            assert found is True or found is False or isinstance(found, Undecidable)
    with suppress(PolicyError):
        use(Policy([{"action": "*", "when": source, "verdict": "stop"}] * 2))


def policy_files(data):
    # The same reader takes test cases, with YAML's numbers and booleans.
    with suppress(PolicyError):
        load_cases(data)
    try:
        policy = load_policy(data)
    except PolicyError as error:
        str(error).encode()
        return
    use(policy)
    for form in ("json", "yaml"):
        assert load_policy(dump_policy(policy, form).encode()).to_dict() == policy.to_dict()


def use(policy):
    """A policy that was accepted is then evaluated, checked for mistakes and put into words."""
    policy.evaluate("act", {"x": 1, "amount": 5}).reason.encode()
    lint(policy)
    for rule in policy.rules:
        describe(rule).encode()


def bundles(data):
    """A file, or else entry bodies to hash and sign, as a dishonest server could."""
    lines = data.split(b"\n")
    if data.startswith(b"!"):
        log = Log(1)
        for body in lines[1:]:
            body = body.replace(b"PREV", log.rows[-1][1].encode())
            log.rows.append((body, entries.entry_hash(body), None, None))
        verified(log.bundle())
        verified(log.receipt(*range(1, len(log.rows) + 1)))
    elif (report := verified(lines)) and report.whole:
        genuine = [json.loads(row[0]) for row in LOG.rows]
        assert report.head == parse_head(LOG.note())
        assert all(fields in genuine for fields in report.shown)


def verified(lines):
    with suppress(bundles_verify.Unreadable, bundles_verify.NotVerified):
        return bundles_verify.verify(map(text_of, lines), KEYS)


def notes(data):
    text = text_of(data)
    with suppress(BadNote):
        parse_key(text)
    with suppress(BadNote):
        parse_head(text)
    with suppress(BadNote):
        assert open_head(text, KEYS) == parse_head(LOG.note())
    with suppress(BadNote):
        head = open_head(SIGNER.sign(text), KEYS)
        assert parse_head(SIGNER.sign(head.text)) == head


def _shared(name, field):
    document = json.loads((CONFORMANCE / name).read_text())
    return [case[field] for case in document["cases"] + document.get("errors", []) if field in case]


def _condition_seeds():
    policies = [p for p in _shared("limits.json", "policy") if isinstance(p, dict)]
    limits = [rule.get("when") for policy in policies for rule in policy.get("rules", [])]
    found = {*_shared("conditions.json", "when"), *_shared("limits.json", "when"), *limits}
    return sorted(when.encode(errors="replace") for when in found if isinstance(when, str))


def _policy_seeds():
    small = [{"rules": [r.to_dict()]} for s in STARTERS.values() for r in s.policy.rules]
    return [
        *(json.dumps(policy).encode() for policy in _shared("policies.json", "policy")),
        *(dump_policy(policy).encode() for policy in small),
        b"rules:\n- &a {action: a, verdict: stop}\n- <<: *a\n  when: >\n    x > 1\n",
        b"cases:\n- {name: a, action: a, payload: {x: 1.5e3, y: [true, 1_0]}, expect: allow}\n",
        "rules: []\r\n".encode("utf-16"),
    ]


def _bundle_seeds():
    log = Log(1)
    log.add(entries.ERASED, ranges=[[1, 1]])
    forged = log.rows[1][0].replace(log.rows[0][1].encode(), b"PREV")
    digest = json.loads(forged)["content"].encode()
    return [
        b"".join(LOG.bundle()),
        b"".join(LOG.bundle(note=None)),
        b"".join(LOG.receipt(1, 3)),
        b"!\n" + forged,
        b"!\n" + forged.replace(b'"%s"' % digest, b"null"),
    ]


def _note_seeds():
    note = LOG.note()
    return [t.encode() for t in (note, OTHER.cosign(note), parse_head(note).text, *KEYS)]


_JSON = ["null", "true", "[]", "{}", '""', "-1", "1e999", "NaN", "9" * 30, "\\ud800", "\\u0000"]
_LANGUAGE = [" and ", " or ", "not ", " in ", "total(", "count(", "len(", "1e308", "1e-308", "²"]
_YAML = ["&a ", "*a", "<<: ", "!!str ", "? ", "---\n", "%YAML 1.1\n", "|\n", "\\U0010ffff", "\x85"]
TARGETS = {
    "conditions": (conditions, _condition_seeds, _LANGUAGE + _JSON),
    "policy_files": (policy_files, _policy_seeds, _YAML + _LANGUAGE + _JSON),
    "bundles": (bundles, _bundle_seeds, _JSON),
    "notes": (notes, _note_seeds, ["— ", "\n\n", "+", "=", "\u2028", "9" * 19]),
}
