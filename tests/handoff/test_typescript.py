"""The TypeScript validator says what the index says, and what Python says."""

import copy
import json
import os
import random
from base64 import b64encode

from opencheckpoint.validation import validate

from tests.support.handoffs import CASES, minimal, needs_cases, rows
from tests.typescript.toolchain import run, run_typescript

ODD = [None, True, 0, -1, 4.0, 1.5, "", "x\n", [], {}, ["a", "a"], "😀" * 256, "😀" * 257]
ODD += ["constructor", "ssh://git@host/x", "a/b\u2003;c", "a/b;\u2028", {"__proto__": {}}]
TIMES = ["2026-02-30T00:00:00Z", "2999-01-01T24:00:00Z", "2999-01-01T00:00:00.12345-23:59"]
TIMES += ["0000-02-29T00:00:00Z", "2999-01-01T00:00:60Z", "2999-01-01T00:00:00+24:00"]
TOKENS = ["NaN", "-Infinity", "1e999", "9007199254740993", "9007199254740992", "9" * 5000, "-0"]
TOKENS += [r'"\ud800"', r'"\ud83d\ude00"', r'{"\udc00":1}', r'"\x"', '"\t"', "01", "[1,]", "1."]
TOKENS += ['{"b":NaN,"1":NaN}', '{"a":[NaN],"a":1}', '{"__proto__":1,"__proto__":1}', "[NaN,}"]
TOKENS += ["[" * depth + "]" * depth for depth in (62, 63, 100_000)]


def answers(pairs):
    encoded = [[part and b64encode(part).decode() for part in pair] for pair in pairs]
    return json.loads(run_typescript("test/handoff/answer.ts", json.dumps(encoded)))


def files(row):
    parent = None if row["parent"] == "-" else (CASES / row["parent"]).read_bytes()
    return (CASES / row["file"]).read_bytes(), parent


def assert_agreement(pairs):
    """Only the wording of a fault of syntax, and the guess at a misspelt name, may differ."""

    def essence(report):
        return [
            (each["code"], each["path"], each["message"].partition(". ")[0])
            if each["code"] is None
            else each
            for each in report["errors"] + report["warnings"]
        ]

    reports = answers(pairs)
    for pair, theirs in zip(pairs, reports, strict=True):
        ours = validate(*pair)
        assert theirs["outcome"] == ours.outcome, pair[0][:3000]
        assert essence(theirs) == essence(ours.to_json()), pair[0][:3000]
    return reports


def slots(value):
    if isinstance(value, dict | list):
        for step in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, step
            yield from slots(value[step])


def mutated(chance, data, seen):
    data = copy.deepcopy(data)
    for _ in range(chance.randint(1, 2)):
        holder, step = chance.choice(list(slots(data)))
        roll = chance.random()
        if roll < 0.15:
            del holder[step]
        elif roll < 0.3:
            holder[step] = copy.deepcopy(chance.choice(ODD))
        elif roll < 0.35 and isinstance(holder, dict):
            holder[chance.choice(["__proto__", "toString", *map(str, seen)])] = holder[step]
        elif str(step).endswith("_at"):
            holder[step] = chance.choice(TIMES)
        elif isinstance(holder, list):
            holder.append(copy.deepcopy(holder[step]))
        else:
            holder[step] = copy.deepcopy(chance.choice(seen.get(step, ODD)))
    return json.dumps(data).encode()


def test_the_generated_schema_and_script_are_current():
    run("node", "scripts/handoff.js", "--check")


@needs_cases
def test_every_row_gives_its_outcome_and_codes():
    for row, report in zip(rows(), answers([files(row) for row in rows()]), strict=True):
        assert report["outcome"] == row["level"].replace("-", "valid"), row["file"]
        for kind in ("errors", "warnings"):
            codes = {each["code"] for each in report[kind] if each["code"]}
            assert codes == set(row[kind].split(",")) - {"-"}, row["file"]


@needs_cases
def test_mutated_documents_get_the_same_findings_as_in_python():
    chance = random.Random(os.environ.get("TEST_SEED", "1"))
    documents = [json.loads(files(row)[0]) for row in rows() if row["level"] != "schema"]
    parents = [data for data in documents if validate(data).outcome != "schema"]
    seen = {}
    for holder, step in slots(documents):
        seen.setdefault(step, []).append(holder[step])
    pairs = [files(row) for row in rows()]
    for _ in range(600):
        data = chance.choice(parents)
        parent = json.dumps(data).encode() if chance.random() < 0.2 else None
        pairs.append((mutated(chance, data, seen), parent))
    assert {each["outcome"] for each in assert_agreement(pairs)} == {"valid", "schema", "semantic"}


def test_awkward_text_is_read_as_python_reads_it():
    text = json.dumps(minimal(extensions={"com.example/x": "HERE"}), indent=1)
    texts = [text.replace('"HERE"', token) for token in TOKENS]
    texts += ["\ufeff" + text, "\ufeff\ufeff" + text, text + "x", " ", "[]", text.ljust(10_000_001)]
    texts += [f"\n```json\r\n{text}\r\n```\r\n", f"~~~\n{text}\n~~~~", f"````\n{text}\n```"]
    texts += [json.dumps(minimal(statements=[{}] * 300)), "~" * 200_000, "```\n" + " " * 200_000]
    assert_agreement([(each.encode(), None) for each in texts] + [(text.encode("utf-16"), None)])
