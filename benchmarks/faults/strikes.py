"""Carries out a plan. Faults of different parts overlap; one part has one fault at a time."""

import os
import signal
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from benchmarks.faults.client import Client
from benchmarks.faults.installation import Installation
from benchmarks.faults.parts import Stuck, until
from benchmarks.faults.plan import Fault
from benchmarks.faults.recovery import Recovery


class Strikes:
    def __init__(self, installation: Installation, client: Client, recovery: Recovery) -> None:
        self._installation, self._client, self._recovery = installation, client, recovery
        self._parts = installation.parts
        self._busy: dict[str, threading.Thread] = {}
        self._errors: list[Exception] = []
        # By kind: the seconds from each strike until its part did its job again.
        self.took: dict[str, list[float]] = defaultdict(list)
        self._ways: dict[str, Callable[[Fault], None]] = {
            "kill server": self._kill,
            "kill worker": self._kill,
            "kill beat": self._kill,
            "kill PostgreSQL": self._kill,
            "kill Redis": self._kill,
            "kill worker's child": self._kill_child,
            "kill PostgreSQL's child": self._kill_child,
            "restart PostgreSQL": self._restart_postgres,
            "restart servers one by one": self._roll,
            "empty Redis": self._empty_redis,
            "fill the disk": self._fill,
            "kill server on a full disk": self._kill_on_full_disk,
        }

    def begin(self, fault: Fault) -> None:
        targets = list(self._installation.ports) if fault.target == "servers" else [fault.target]
        self.wait(*targets)
        time.sleep(fault.pause)
        thread = threading.Thread(target=self._strike, args=[fault], daemon=True)
        self._busy |= dict.fromkeys(targets, thread)
        thread.start()

    def wait(self, *targets: str) -> None:
        """Return when these parts, or all, have got over their faults."""
        for target in targets or list(self._busy):
            if thread := self._busy.pop(target, None):
                thread.join()
        if self._errors:
            raise self._errors[0]

    def _strike(self, fault: Fault) -> None:
        began = time.monotonic()
        # By the clock of the parts' own logs, so that they can be read side by side.
        print(f"{time.strftime('%T', time.gmtime())} {fault.kind} ({fault.target})", flush=True)
        try:
            self._ways[fault.kind](fault)
            self._await(fault.target)
            self.took[fault.kind].append(time.monotonic() - began)
        except Stuck as stuck:
            self._errors.append(Stuck(f"after “{fault.kind}”, {stuck}"))
        except Exception as error:
            self._errors.append(error)

    def _await(self, target: str) -> None:
        recovery, installation = self._recovery, self._installation
        if target in installation.workers:
            recovery.worker(target)
        elif target in installation.ports:
            recovery.checks(target)
        elif target == "beat":
            recovery.signer()
        elif target == "redis":
            recovery.until(lambda: installation.tell_redis("PING"), "Redis did not start")
        elif target == "postgres":
            recovery.until(lambda: installation.ask("SELECT 1"), "PostgreSQL did not start", 0.1)
            recovery.checks()

    def _kill(self, fault: Fault) -> None:
        self._parts[fault.target].kill()
        time.sleep(fault.lasts)
        self._parts[fault.target].start()

    def _kill_child(self, fault: Fault) -> None:
        """Its parent must replace it: the harness does not."""
        part = self._parts[fault.target]

        def killed() -> bool:
            with suppress(ProcessLookupError):
                if children := part.children():
                    os.kill(children[fault.pick % len(children)], signal.SIGKILL)
                    return True
            return False

        self._recovery.until(killed, f"{part.name} had no child")
        # Until the parent has noticed, it would pass for recovered.
        time.sleep(0.3)

    def _restart_postgres(self, fault: Fault) -> None:
        self._parts["postgres"].stop(signal.SIGINT, self._recovery.patience)
        time.sleep(fault.lasts)
        self._parts["postgres"].start()

    def _roll(self, fault: Fault) -> None:
        for name in self._installation.ports:
            self._parts[name].stop(signal.SIGTERM, self._recovery.patience)
            self._parts[name].start()
            self._recovery.checks(name)

    def _empty_redis(self, fault: Fault) -> None:
        self._recovery.until(lambda: self._installation.tell_redis("FLUSHALL"), "Redis was gone")

    def _fill(self, fault: Fault) -> None:
        with self._full_disk():
            time.sleep(fault.lasts)

    def _kill_on_full_disk(self, fault: Fault) -> None:
        with self._full_disk():
            time.sleep(fault.lasts)
            self._parts[fault.target].kill()
        self._parts[fault.target].start()

    @contextmanager
    def _full_disk(self) -> Iterator[None]:
        """Files have room of their own to use up, so the fault begins when a write has failed."""
        disk, began = self._installation.disk, time.monotonic()

        def felt() -> bool:
            disk.fill()
            return self._client.refused_at > began

        try:
            until(felt, self._recovery.patience, "the full disk made no request fail")
            yield
        finally:
            disk.free()
