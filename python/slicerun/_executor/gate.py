"""Where the cores meet for a collective, and where those that disagree or never come are named."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from .collectives import Array, Collective
from .wire import Code, DeviceError

_TICK = 0.25
_WARN_AFTER = 20.0
_EXIT_GRACE = 0.5  # lets the rank that left be the first to fail, so that it gets the blame
_BUSY_CPU_SHARE = 0.1


class _Offer:
    """A bare lock carries the result, since a Future costs more than a small collective."""

    def __init__(self, collective: Collective, array: Array) -> None:
        self.collective = collective
        self.array = array
        self._outcome: Array | Exception = array
        self._pending = threading.Lock()
        self._pending.acquire()

    def settle(self, outcome: Array | Exception) -> None:
        self._outcome = outcome
        self._pending.release()

    def wait(self) -> None:
        self._pending.acquire()

    def result(self) -> Array:
        if isinstance(self._outcome, Exception):
            raise self._outcome
        return self._outcome


def _exchange(offers: Sequence[_Offer]) -> None:
    try:
        results = offers[0].collective.compute([offer.array for offer in offers])
    except Exception as error:
        for offer in offers:
            offer.settle(error)
    else:
        for offer, result in zip(offers, results, strict=True):
            offer.settle(result)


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
        self._lock = threading.Lock()
        self._offers: dict[int, deque[_Offer]] = {rank: deque() for rank in workers}
        self._gone: set[int] = set()
        self._stalled_for = 0.0
        self._halt: DeviceError | None = None

    def meet(self, rank: int, parts: Sequence[tuple[Collective, Array]]) -> list[Array]:
        """Blocks until each part has its result. The last member to come does the arithmetic."""
        offers = [_Offer(collective, array) for collective, array in parts]
        with self._lock:
            if self._halt:
                raise self._halt
            self._offers[rank].extend(offers)
            self._stalled_for = 0.0
            complete = list(self._match(rank))
        for meeting in complete:
            _exchange(meeting)
        for offer in offers:
            offer.wait()
        return [offer.result() for offer in offers]

    @contextmanager
    def halting_on_failure(self, rank: int) -> Iterator[None]:
        """Peers would otherwise pair this program's collectives with those of the rank's next."""
        try:
            yield
        except Exception as error:
            with self._lock:
                cause = DeviceError.of(error)
                self._fail(cause.code, f"A program failed on {self._name([rank])}: {cause}")
            raise

    def leave(self, rank: int) -> None:
        with self._lock:
            self._gone.add(rank)
            self._stalled_for = 0.0

    def watch(self) -> None:
        """Reports ranks that never come. Time counts only while the executor has nothing to do."""
        cpu_time = time.process_time()
        while True:
            time.sleep(_TICK)
            previous, cpu_time = cpu_time, time.process_time()
            with self._lock:
                if deadlocked := self._deadlocked():
                    self._fail(Code.FAILED_PRECONDITION, self._disagreement(deadlocked))
                if cpu_time - previous < _TICK * _BUSY_CPU_SHARE:
                    self._stalled_for += _TICK
                    self._check_stall()

    def _head(self, rank: int) -> Collective | None:
        offers = self._offers[rank]
        return offers[0].collective if offers else None

    def _absent(self, collective: Collective) -> Iterator[int]:
        """The members whose next collective is not over the same group."""
        heads = ((rank, self._head(rank)) for rank in collective.group)
        return (rank for rank, head in heads if not head or head.group != collective.group)

    def _match(self, rank: int) -> Iterator[list[_Offer]]:
        to_visit = {rank}
        while to_visit:
            head = self._head(to_visit.pop())
            if not head or next(self._absent(head), None) is not None:
                continue
            if any(self._head(member) != head for member in head.group):
                self._fail(Code.FAILED_PRECONDITION, self._disagreement(head.group))
                return
            yield [self._offers[member].popleft() for member in head.group]
            to_visit.update(head.group)

    def _deadlocked(self) -> list[int]:
        """The ranks that wait, at some remove, for each other."""
        heads = {rank: head for rank in self._workers if (head := self._head(rank))}
        absent = {head: list(self._absent(head)) for head in set(heads.values())}
        stuck = set(heads)
        while free := {rank for rank in stuck if stuck.isdisjoint(absent[heads[rank]])}:
            stuck -= free
        return sorted(stuck)

    def _check_stall(self) -> None:
        seconds = self._stalled_for
        for head in dict.fromkeys(filter(None, map(self._head, sorted(self._workers)))):
            absent = list(self._absent(head))
            present = [rank for rank in head.group if rank not in absent]
            # A rank that is held up by another collective is reported there.
            late = [rank for rank in absent if not self._head(rank)]
            gone = [rank for rank in late if rank in self._gone]
            waiting = f"{self._name(present)} in {head}"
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
            if self._halt:
                return

    def _disagreement(self, ranks: Iterable[int]) -> str:
        alike: dict[Collective, list[int]] = {}
        for rank in ranks:
            alike.setdefault(self._offers[rank][0].collective, []).append(rank)
        same_group = len({head.group for head in alike}) == 1
        lines = [
            f"{self._name(members)}: {head}"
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
        if self._halt:
            return
        self._halt = DeviceError(code, message)
        self._on_halt(self._halt)
        for offers in self._offers.values():
            while offers:
                offers.pop().settle(self._halt)
