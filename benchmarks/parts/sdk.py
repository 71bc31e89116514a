"""What the Python SDK adds to one caller's request. The two alternate, call by call."""

from contextlib import ExitStack, closing
from statistics import median
from time import perf_counter

from checkpoint import Client

from benchmarks.harness import confirm, simple
from benchmarks.harness.caller import Caller
from benchmarks.harness.processes import BenchmarkError
from benchmarks.harness.rounds import table
from benchmarks.parts import Finding, Goal, Plan, installed

TARGET_MS = 0.25


def sdk(plan: Plan) -> Finding:
    with ExitStack() as stack:
        project = installed(stack)
        url, key, answers = project.server.url, project.api_key, []
        bare = stack.enter_context(closing(Caller(simple.target("A bare socket", url, key))))
        client = stack.enter_context(Client(base_url=url, api_key=key, agent_id=simple.AGENT))

        def through_sdk(turn: int) -> float:
            action, payload, expected = simple.CALLS[turn % len(simple.CALLS)]
            began = perf_counter()
            verdict = client.check(action, payload, raise_on_stop=False)
            taken = (perf_counter() - began) * 1000
            if verdict.verdict != expected:
                raise BenchmarkError(f"the SDK should say {expected}, not {verdict!r}")
            answers.append((str(verdict.log_id), verdict.verdict))
            return taken

        rounds = []
        for _ in range(1 + plan.rounds):
            pairs = [(through_sdk(turn), bare.call()) for turn in range(plan.calls)]
            rounds.append([median(times) for times in zip(*pairs, strict=True)])
        del rounds[0]  # The warm-up.
        found = confirm.logged(project.server, answers + bare.answers)
    added = median(ours - raw for ours, raw in rounds)
    ours, raw = (f"{median(times):.3f}" for times in zip(*rounds, strict=True))
    return Finding(
        f"one caller, {plan.rounds} x {plan.calls:,} calls",
        table([["medians of the rounds", "p50 ms"], ["The SDK", ours], ["A bare socket", raw]]),
        [Goal("Python SDK: ms added", f"{added:.3f}", f"at most {TARGET_MS}", added <= TARGET_MS)],
        found,
    )
