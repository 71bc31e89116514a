"""The shapes of a valid hand-off, for type checkers. A test holds them to schema.json."""

from typing import Any, Literal, Required, TypedDict


class Digest(TypedDict, total=False):
    algorithm: Required[str]
    value: Required[str]


class Parent(TypedDict, total=False):
    id: Required[str]
    digest: Digest


class Software(TypedDict, total=False):
    name: Required[str]
    version: str
    uri: str


class SessionRef(TypedDict, total=False):
    protocol: Required[str]
    id: Required[str]
    event: str
    uri: str


class Model(TypedDict, total=False):
    name: Required[str]
    provider: str


class Source(TypedDict, total=False):
    producer: Required[Software]
    agent: Software
    model: Model
    session_refs: list[SessionRef]
    extensions: dict[str, Any]


class Scope(TypedDict, total=False):
    includes: list[str]
    excludes: list[str]


class Criterion(TypedDict, total=False):
    id: Required[str]
    description: Required[str]
    state: Required[Literal["met", "unmet", "unknown"]]
    evidence: list[str]


class Task(TypedDict, total=False):
    objective: Required[str]
    status: Required[
        Literal["active", "blocked", "awaiting_input", "paused", "completed", "abandoned"]
    ]
    title: str
    outcome: str
    success_criteria: list[Criterion]
    scope: Scope
    extensions: dict[str, Any]


class DoneStep(TypedDict, total=False):
    id: Required[str]
    description: Required[str]
    completed_at: str
    evidence: list[str]


class Focus(TypedDict, total=False):
    description: Required[str]
    refs: list[str]


class NextStep(TypedDict, total=False):
    id: Required[str]
    description: Required[str]
    blocked_by: list[str]
    requires: list[str]
    refs: list[str]


class Progress(TypedDict, total=False):
    completed: list[DoneStep]
    focus: Focus
    next: list[NextStep]
    extensions: dict[str, Any]


class Origin(TypedDict, total=False):
    type: Required[Literal["user", "system", "agent", "tool", "application", "external"]]
    name: str
    ref: str


class Verification(TypedDict, total=False):
    state: Required[Literal["verified", "unverified", "disputed", "stale"]]
    method: str
    checked_at: str
    revalidate: Literal["never", "before_use", "before_action"]


class Statement(TypedDict, total=False):
    id: Required[str]
    kind: Required[
        Literal[
            "instruction",
            "constraint",
            "decision",
            "observation",
            "hypothesis",
            "question",
            "external",
        ]
    ]
    text: Required[str]
    origin: Required[Origin]
    status: Literal["active", "superseded", "retracted", "resolved"]
    superseded_by: str
    resolution: str
    rationale: str
    verification: Verification
    evidence: list[str]
    recorded_at: str
    extensions: dict[str, Any]


class Locator(TypedDict, total=False):
    system: Required[str]
    key: Required[str]
    type: str


class Resolver(TypedDict, total=False):
    protocol: Required[str]
    hint: dict[str, Any]


class Resource(TypedDict, total=False):
    id: Required[str]
    kind: Required[
        Literal[
            "file",
            "repository",
            "document",
            "record",
            "web",
            "artifact",
            "tool_output",
            "dataset",
            "message",
            "other",
        ]
    ]
    uri: str
    locator: Locator
    title: str
    description: str
    media_type: str
    revision: str
    digest: Digest
    size: int
    observed_at: str
    availability: Literal["available", "restricted", "unavailable", "unknown"]
    sensitivity: Literal["public", "internal", "confidential", "restricted"]
    resolver: Resolver
    excerpt: str
    extensions: dict[str, Any]


class View(TypedDict, total=False):
    name: Required[str]
    uri: str


class Selection(TypedDict, total=False):
    resource: Required[str]
    role: Literal["focused", "selected", "open", "pinned"]
    detail: dict[str, Any]


class Draft(TypedDict, total=False):
    id: Required[str]
    description: Required[str]
    state: Required[Literal["unsaved", "saved", "submitted"]]
    target: str
    content: str
    content_ref: str


class AppContext(TypedDict, total=False):
    id: Required[str]
    application: Required[Software]
    view: View
    selections: list[Selection]
    filters: dict[str, Any]
    drafts: list[Draft]
    state: dict[str, Any]
    state_schema: str
    observed_at: str
    extensions: dict[str, Any]


class Call(TypedDict, total=False):
    tool: Required[str]
    arguments: dict[str, Any]


class Approval(TypedDict, total=False):
    decided_by: Required[str]
    decided_at: Required[str]
    evidence: Required[list[str]]
    scope: str


class Operation(TypedDict, total=False):
    id: Required[str]
    kind: Required[Literal["approval", "input", "action", "wait"]]
    description: Required[str]
    status: Required[
        Literal[
            "planned",
            "awaiting",
            "uncertain",
            "failed",
            "approved",
            "rejected",
            "completed",
            "cancelled",
        ]
    ]
    target: str
    record: str
    effect: Literal["none", "idempotent", "non_idempotent", "unknown"]
    idempotency_key: str
    call: Call
    requested_from: str
    requested_at: str
    last_attempt_at: str
    expires_at: str
    depends_on: list[str]
    approval: Approval
    resume: Literal["retry", "verify_first", "ask", "do_not_resume"]
    extensions: dict[str, Any]


class Requirement(TypedDict, total=False):
    id: Required[str]
    kind: Required[Literal["tool", "capability", "access", "extension"]]
    name: Required[str]
    necessity: Required[Literal["required", "recommended", "optional"]]
    description: str
    fallback: str
    refs: list[str]


class Precondition(TypedDict, total=False):
    id: Required[str]
    description: Required[str]
    on_failure: Required[Literal["halt", "ask", "degrade"]]
    refs: list[str]


class Until(TypedDict, total=False):
    operation: Required[str]
    status: Required[Literal["approved", "rejected", "completed", "cancelled", "failed"]]


class Stop(TypedDict, total=False):
    id: Required[str]
    description: Required[str]
    refs: list[str]
    applies_to: list[str]
    until: list[Until]


class Recovery(TypedDict, total=False):
    id: Required[str]
    description: Required[str]
    refs: list[str]


class Continuation(TypedDict, total=False):
    requirements: list[Requirement]
    preconditions: list[Precondition]
    stop_conditions: list[Stop]
    recovery: list[Recovery]
    incompatibilities: list[str]
    extensions: dict[str, Any]


class Input(TypedDict, total=False):
    checkpoint: str
    session: SessionRef


class Omission(TypedDict, total=False):
    description: Required[str]
    reason: Required[Literal["size", "irrelevant", "superseded", "sensitive", "unavailable"]]
    recoverable_from: str


class Transformation(TypedDict, total=False):
    description: Required[str]
    affected: list[str]


class Derivation(TypedDict, total=False):
    method: Required[Literal["captured", "compacted", "merged", "converted", "authored", "forked"]]
    inputs: list[Input]
    omissions: list[Omission]
    transformations: list[Transformation]


class Handoff(TypedDict, total=False):
    opencheckpoint: Required[Literal["0.1"]]
    id: Required[str]
    created_at: Required[str]
    source: Required[Source]
    task: Required[Task]
    parent: Parent
    progress: Progress
    statements: list[Statement]
    resources: list[Resource]
    application_context: list[AppContext]
    operations: list[Operation]
    continuation: Continuation
    derivation: Derivation
    extensions: dict[str, Any]
