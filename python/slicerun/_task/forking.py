"""Forks a host's other tasks from its first. src/agent/forking.h describes the exchange."""

from __future__ import annotations

import contextlib
import os
import signal
import sys
import time
import warnings
from collections.abc import Iterator
from typing import Any

from . import status

_OWN_DESCRIPTORS = (1, 2, 3)
_PR_SET_PDEATHSIG = 1
_THREAD_EXIT_TRIES = 20
# pyarrow's allocator starts it, and does without it in a fork.
_DISPENSABLE_THREAD = "jemalloc_bg_thd\n"


class Siblings:
    """The tasks that wait for this one. Unless they are forked, the agent starts them afresh."""

    def __init__(self, socket: int) -> None:
        self._socket = socket
        with open(socket + 1, "rb") as orders:
            packages, *fields = orders.read().split(b"\0")[:-1]
        self.safe_packages = set(packages.decode().split())
        self._variables: list[dict[bytes, bytes]] = [{}]
        for field in fields:
            if field:
                name, _, value = field.partition(b"=")
                self._variables[-1][name] = value
            else:
                self._variables.append({})
        self._variables.pop()
        self.differing_names = {os.fsdecode(name) for own in self._variables for name in own}
        self._fds = range(socket + 2, socket + 2 + len(_OWN_DESCRIPTORS) * len(self._variables))
        for fd in (socket, *self._fds):
            os.set_inheritable(fd, False)
        self.are_waiting = True

    def _close(self) -> None:
        self.are_waiting = False
        for fd in (self._socket, *self._fds):
            os.close(fd)

    def _answer(self, pids: list[bytes]) -> None:
        with contextlib.suppress(OSError):
            os.write(self._socket, b" ".join(pids) + b"\n")

    def _is_released(self) -> bool:
        try:
            return bool(os.read(self._socket, 1))
        except OSError:
            return False

    def give_up(self, reason: str | None = None) -> None:
        """A reason is for a doubt that arose after the others had waited for an import."""
        if self.are_waiting:
            self._answer([])
            self._close()
            if reason:
                status.send(f"note each task imports for itself, since {reason}")

    def fork(self) -> None:
        """Returns in every task."""
        try:
            import ctypes

            libc = ctypes.CDLL(None)
        except (ImportError, AttributeError):
            self.give_up("this Python lacks ctypes")
            return
        status.flush_output()
        libc.fflush(None)
        try:
            with _undisturbed():
                if _has_lasting_threads():
                    self.give_up("an import started a thread")
                else:
                    self._fork_all(libc)
        except OSError as error:
            self.give_up(f"forking failed: {error.strerror}")

    def _fork_all(self, libc: Any) -> None:
        reader, writer = os.pipe()
        with open(reader, "rb") as roll_call:
            try:
                middle = os.fork()
                if middle == 0:
                    self._become_sibling(_fork_orphans(len(self._variables)), writer, libc)
                    return
            finally:
                with contextlib.suppress(OSError):
                    os.close(writer)
            present = sorted(tuple(map(int, line.split())) for line in roll_call)
        os.waitpid(middle, 0)
        self._answer([b"%d" % pid for _, pid in present])
        self._is_released()  # by then the agent has copied this task's output for the others
        self._close()

    def _become_sibling(self, index: int, roll_call: int, libc: Any) -> None:
        try:
            os.setsid()
            os.write(roll_call, b"%d %d\n" % (index, os.getpid()))
            os.close(roll_call)
            if not self._is_released():
                os._exit(0)
            libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
            for own, fd in zip(_OWN_DESCRIPTORS, self._fds[len(_OWN_DESCRIPTORS) * index :]):
                os.dup2(fd, own, os.get_inheritable(own))
        except BaseException:
            os._exit(1)  # it must not go on with the first task's descriptors
        self._close()
        status.take_over()
        os.environb.update(self._variables[index])
        _reseed()


def find_siblings() -> Siblings | None:
    socket = os.environ.pop("SLICERUN_FORK_FD", None)
    return Siblings(int(socket)) if socket else None


@contextlib.contextmanager
def _undisturbed() -> Iterator[None]:
    """A signal waits until each process knows which task it is."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # of the threads that we look for
            yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _has_threads() -> bool:
    needed = 0
    for thread in os.listdir("/proc/self/task"):
        with contextlib.suppress(OSError), open(f"/proc/self/task/{thread}/comm") as name:
            needed += name.read() != _DISPENSABLE_THREAD
    return needed > 1


def _has_lasting_threads() -> bool:
    """OpenBLAS starts a pool on import, but ends it before a fork, and starts another on demand."""
    if not _has_threads():
        return False
    if (trial := os.fork()) == 0:
        os._exit(0)
    os.kill(trial, signal.SIGKILL)
    os.waitpid(trial, 0)
    for _ in range(_THREAD_EXIT_TRIES):
        if not _has_threads():
            return False
        time.sleep(0.005)
    return True


def _fork_orphans(count: int) -> int:
    """Returns its index in each new process, and ends this one."""
    with contextlib.suppress(OSError):
        for index in range(count):
            if os.fork() == 0:
                return index
    os._exit(0)


def _reseed() -> None:
    """Python's own generator does so itself. torch.seed() would also reach for the devices."""
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()
    if torch := sys.modules.get("torch"):
        torch.default_generator.seed()
