"""Each judge passes a sound record, and objects when one fact in it is changed."""

import json
from hashlib import sha256

import pytest
from checkpoint.entries import log_id

from benchmarks.faults import judges
from benchmarks.faults.record import Answer, Entry, Record, Vote, Wait

CHAIN = "0123456789abcdef"
JOB = {"job": "job-0"}


def check(record, action, payload, verdict, escalation=None, *, request=None, answered=True):
    size, previous = record.heads[CHAIN]
    number = size + 1
    request = request or f"request-{number}"
    content = json.dumps({"payload": payload, "context": request})
    fields = {"chain": CHAIN, "n": number, "prev": previous, "kind": "check", "action": action}
    fields |= {"verdict": verdict, "subject": escalation}
    body = json.dumps(fields | {"content": sha256(b"salt" + content.encode()).hexdigest()}).encode()
    digest = sha256(b"\0" + body).hexdigest()
    record.entries.append(Entry(CHAIN, number, body, digest, b"salt", content))
    record.heads[CHAIN] = (number, digest)
    if answered:
        told = (verdict, log_id(CHAIN, number), escalation)
        record.answers.append(Answer(request, "north", action, payload, *told))


def pay(record, amount, verdict="allow", **options):
    check(record, "pay", {"amount": amount, "recipient": "account-0"}, verdict, **options)


@pytest.fixture
def record():
    record = Record(projects={CHAIN: "north"}, heads={CHAIN: (0, "0" * 64)})
    check(record, "read", {}, "allow")
    pay(record, 600)
    pay(record, 400)
    pay(record, 1, "stop")
    check(record, "release_0", JOB, "escalate", "esc_1")
    check(record, "release_0", JOB, "allow", "esc_1")
    check(record, "release_0", JOB, "stop")
    record.mails.add(("esc_1", "desk-0@north.example"))
    record.votes["esc_1"] = Vote("approve", at=10)
    record.waits.append(Wait("esc_1", "approved", ["allow", "stop"], asked_at=5, heard_at=11))
    return record


def test_a_sound_record_passes_every_judge(record):
    assert not any(judges.judge(record).values())


def test_an_empty_run_does_not_pass():
    assert any(judges.judge(Record()).values())


def change(pick, **values):
    return lambda record: vars(pick(record)).update(values)


def spend_again(**options):
    return lambda record: check(record, "release_0", JOB, "allow", "esc_1", **options)


def overspend_and_lose_the_entry(record):
    pay(record, 1)
    record.entries.pop()


def swap_in_another_history(record):
    other = Record(heads={CHAIN: (0, "0" * 64)})
    check(other, "read", {}, "stop")
    record.entries[0] = other.entries[0]


def mail_someone_else(record):
    record.mails = {("esc_1", "desk-1@north.example")}


VIOLATIONS = {
    judges.verdicts_are_logged: {
        "entry lost": lambda r: r.entries.pop(),
        "other verdict": change(lambda r: r.answers[3], verdict="allow"),
        "number reused by another request": change(lambda r: r.answers[0], request="request-9"),
        "other payload": change(lambda r: r.answers[0], payload={"a": 1}),
    },
    judges.retries_are_decided_once: {
        "two entries": lambda r: pay(r, 1, "stop", request="request-4", answered=False),
    },
    judges.chains_verify: {
        "gap": lambda r: r.entries.pop(2),
        "cut short": lambda r: r.entries.pop(),
        "body changed": lambda r: setattr(r.entries[1], "body", r.entries[1].body + b" "),
        "content changed": change(lambda r: r.entries[1], content="{}"),
        "link broken": swap_in_another_history,
        "verifier objects": change(lambda r: r, verifier_complaint="BROKEN"),
    },
    judges.approvals_are_spent_once: {
        "twice": spend_again(),
        "twice, once unheard": spend_again(answered=False),
        "denied": change(lambda r: r.votes["esc_1"], decision="deny"),
        "no vote": lambda r: r.votes.clear(),
    },
    judges.limits_hold: {
        "by one": lambda r: pay(r, 1),
        "unheard": lambda r: pay(r, 1, answered=False),
        "unlogged": overspend_and_lose_the_entry,
    },
    judges.approvers_are_notified: {
        "no mail": lambda r: r.mails.clear(),
        "wrong person": mail_someone_else,
        "unheard": lambda r: check(r, "release_1", {}, "escalate", "esc_2", answered=False),
    },
    judges.agents_are_answered: {
        "still waiting": change(lambda r: r.waits[0], heard=None),
        "wrong decision": change(lambda r: r.waits[0], heard="denied"),
        "never woken": change(lambda r: r.waits[0], heard_at=65),
        "approval of no use": change(lambda r: r.waits[0], verdicts=["stop", "stop"]),
    },
    judges.service_came_back: {"outage": lambda r: r.outages.append("beat ended by itself")},
    judges.errors_are_honest: {"401": lambda r: r.surprises.append("request-1 was answered 401")},
    judges.load_was_real: {"limit never met": lambda r: r.answers.pop(3)},
}


@pytest.mark.parametrize(
    ("judge", "violate"),
    [
        pytest.param(judge, violate, id=f"{judge.__name__}: {name}")
        for judge, ways in VIOLATIONS.items()
        for name, violate in ways.items()
    ],
)
def test_a_judge_finds_its_violation(record, judge, violate):
    violate(record)
    assert len(list(judge(record))) == 1


def test_every_judge_is_shown_a_violation():
    assert set(VIOLATIONS) == set(judges.JUDGES.values())
