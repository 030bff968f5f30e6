"""Holds each launch until its peers have queued the same collectives.

Gloo checks nothing: ranks that disagree get wrong numbers, or abort the executor. So the gate plays
every launch's collectives through on paper first. A launch starts once its first collective has
been matched, and any disagreement further on shows here before the last party to it starts.
"""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from .collectives import Collective
from .wire import Code, DeviceError

_TICK = 0.25
_WARN_AFTER = 20.0
_EXIT_GRACE = 0.5  # lets the rank that left be the first to fail, so that it gets the blame
_BUSY_CPU_SHARE = 0.1


class Gate:
    def __init__(
        self,
        workers: Mapping[int, int],
        timeout: float,
        on_note: Callable[[int, str], None],
        on_halt: Callable[[DeviceError], None],
    ) -> None:
        self._workers = workers  # by rank, which is the device id
        self._timeout = timeout
        self._on_note = on_note
        self._on_halt = on_halt
        self._changed = threading.Condition()
        self._unmatched: dict[int, deque[Collective]] = {rank: deque() for rank in workers}
        self._matched = dict.fromkeys(workers, 0)
        self._running: set[int] = set()
        self._gone: set[int] = set()
        self._stalled_for = 0.0
        self._halt: DeviceError | None = None

    @contextmanager
    def admit(self, rank: int, collectives: Sequence[Collective]) -> Iterator[None]:
        if not collectives:
            yield
            return
        with self._changed:
            queue = self._unmatched[rank]
            first = self._matched[rank] + len(queue)
            queue.extend(collectives)
            self._stalled_for = 0.0
            self._match(rank)
            self._changed.wait_for(lambda: self._halt or self._matched[rank] > first)
            if self._halt:
                raise self._halt
            self._running.add(rank)
        try:
            yield
        except Exception as error:
            # Its peers are inside Gloo, and nothing else can release them.
            with self._changed:
                self._fail(Code.INTERNAL, f"A program failed on {self._name([rank])}: {error}")
            raise
        finally:
            with self._changed:
                self._running.discard(rank)
                self._stalled_for = 0.0

    def leave(self, rank: int) -> None:
        with self._changed:
            self._gone.add(rank)
            self._stalled_for = 0.0

    def watch(self) -> None:
        """Reports ranks that never come. Time counts only while the executor has nothing to do."""
        cpu_time = time.process_time()
        while True:
            time.sleep(_TICK)
            previous, cpu_time = cpu_time, time.process_time()
            with self._changed:
                if cpu_time - previous > _TICK * _BUSY_CPU_SHARE:
                    continue
                self._stalled_for += _TICK
                self._check_stall()

    def _head(self, rank: int) -> Collective | None:
        queue = self._unmatched[rank]
        return queue[0] if queue else None

    def _absent(self, collective: Collective) -> list[int]:
        """The members whose next collective is not over the same group."""
        heads = ((rank, self._head(rank)) for rank in collective.group)
        return [rank for rank, head in heads if not head or head.group != collective.group]

    def _match(self, rank: int) -> None:
        to_visit = {rank}
        while to_visit and not self._halt:
            head = self._head(to_visit.pop())
            if not head or self._absent(head):
                continue
            if any(self._head(member) != head for member in head.group):
                self._fail(Code.FAILED_PRECONDITION, self._disagreement(head.group))
                return
            for member in head.group:
                self._unmatched[member].popleft()
                self._matched[member] += 1
            to_visit.update(head.group)
            self._changed.notify_all()
        if deadlocked := self._deadlocked():
            self._fail(Code.FAILED_PRECONDITION, self._disagreement(deadlocked))

    def _deadlocked(self) -> list[int]:
        """The ranks that wait, at some remove, for each other."""
        heads = {rank: head for rank in self._workers if (head := self._head(rank))}
        absent = {head: self._absent(head) for head in set(heads.values())}
        stuck = set(heads)
        while free := {rank for rank in stuck if stuck.isdisjoint(absent[heads[rank]])}:
            stuck -= free
        return sorted(stuck)

    def _check_stall(self) -> None:
        seconds = self._stalled_for
        heads = {head for rank in self._workers if (head := self._head(rank))}
        for head in sorted(heads):
            absent = self._absent(head)
            present = [rank for rank in head.group if rank not in absent]
            # A rank that is held up by another collective is reported there.
            late = [rank for rank in absent if not self._head(rank)]
            gone = [rank for rank in late if rank in self._gone]
            waiting = f"{self._name(present)} in {head.description}"
            if gone and seconds >= _EXIT_GRACE:
                message = f"Missing collective: {self._name(gone)} exited, leaving {waiting}."
                self._fail(Code.UNAVAILABLE, message)
            elif late and seconds >= self._timeout:
                self._fail(
                    Code.DEADLINE_EXCEEDED,
                    f"Missing collective: {self._name(late)} did not join {waiting} within "
                    f"{seconds:g} s. A real slice would hang here. If the rank is only slow, "
                    "raise --virtual-timeout.",
                )
            elif late and seconds == _WARN_AFTER:
                self._on_note(present[0], f"{self._name(late)} has not yet joined {waiting}")
        if self._running and seconds >= self._timeout:
            self._fail(
                Code.DEADLINE_EXCEEDED,
                f"A program with collectives has made no progress on {self._name(self._running)} "
                f"for {seconds:g} s. Do all ranks take the same branches and loop equally often?",
            )

    def _disagreement(self, ranks: Iterable[int]) -> str:
        alike: dict[Collective, list[int]] = {}
        for rank in ranks:
            alike.setdefault(self._unmatched[rank][0], []).append(rank)
        same_group = len({head.group for head in alike}) == 1
        lines = [
            f"{self._name(members)}: {head.description}"
            + ("" if same_group else f" among ranks {', '.join(map(str, head.group))}")
            for head, members in sorted(alike.items(), key=lambda item: len(item[1]))
        ]
        return "Mismatched collectives. " + "; ".join(lines) + "."

    def _name(self, ranks: Iterable[int]) -> str:
        ordered = sorted(ranks)
        if len(ordered) == 1:
            return f"rank {ordered[0]} (worker {self._workers[ordered[0]]})"
        return f"ranks {', '.join(map(str, ordered))}"

    def _fail(self, code: Code, message: str) -> None:
        if not self._halt:
            self._halt = DeviceError(code, message)
            self._on_halt(self._halt)
            self._changed.notify_all()
