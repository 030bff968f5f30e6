"""One call of a function by `slicerun launch`, from pickling it to collecting its results."""

from __future__ import annotations

import contextlib
import os
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any

from . import exceptions, executable, output, pickling, replies, script
from .errors import LaunchError
from .replies import Kind, Reply

_MESSAGE = "slicerun: "
_SIGNAL_BASE = 128
_CRASH = "Native code crashed; the output above has the Python line that called it."
_ADVICE = {
    _SIGNAL_BASE + signal.SIGKILL: "That usually means that the machine ran out of memory. Each "
    "task has its own copy of the arguments, and of the globals that the function uses.",
    **{_SIGNAL_BASE + crash: _CRASH for crash in (signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS)},
}


def _path(file: IO[bytes]) -> str:
    """The file has no name, so not even a killed kernel leaves it behind."""
    file.flush()
    return f"/proc/{os.getpid()}/fd/{file.fileno()}"


@contextlib.contextmanager
def isolating_flags() -> Iterator[list[str]]:
    """Flags for this interpreter, and for a config that takes the place of the user's default."""
    with tempfile.TemporaryFile() as config_file:
        config_file.write(b"compute_environment: LOCAL_MACHINE")
        yield [f"--python={sys.executable}", f"--config_file={_path(config_file)}"]


def _failure(status: int, messages: str, sent: list[Reply], definitions: list[Any]) -> Exception:
    # After a crash, the other ranks' exceptions are only its consequences.
    first = next((reply for reply in sent if reply.kind == Kind.RAISED), None)
    if first and status == 1:
        return exceptions.unpack(first.data, first.rank, definitions)
    lines = [
        line[len(_MESSAGE) :].replace("; its last output:", "")
        for line in messages.splitlines()
        if line.startswith(_MESSAGE)
    ]
    lines = [f"slicerun launch ended with status {status}", *lines, _ADVICE.get(status, "")]
    return LaunchError("\n".join(lines).rstrip(), status)


def _results(sent: list[Reply], definitions: list[Any]) -> list[Any]:
    returned = sorted((r for r in sent if r.kind == Kind.RETURNED), key=lambda reply: reply.rank)
    started = sum(reply.kind == Kind.STARTED for reply in sent)
    if len(returned) < max(started, 1):
        raise LaunchError(
            f"only the ranks {[reply.rank for reply in returned]} of {started} returned; the "
            "others left without an error, as with os._exit(0)"
        )
    return [pickling.load_reply(reply.data, definitions) for reply in returned]


def run(
    function: Callable[..., Any],
    args: Sequence[Any],
    flags: list[str],
    framework: str | None,
    is_on_tpu: bool,
) -> list[Any]:
    with contextlib.ExitStack() as files:
        call_file, replies_file, script_file = (
            files.enter_context(tempfile.TemporaryFile()) for _ in range(3)
        )
        call = pickling.Call(call_file, function, args)
        if is_on_tpu:
            framework = framework or script.choose_framework(call.packages)
        if is_on_tpu and "use_spmd" in call.attributes:
            flags = ["--process-model=host", *flags]
        script_file.write(script.write(framework, _path(call_file), _path(replies_file)))
        # As in Accelerate, the default config is not for notebooks.
        own_flags = files.enter_context(isolating_flags())
        status, messages = output.run(
            [executable.find(), "launch", *own_flags, *flags, _path(script_file)]
        )
        sent = replies.read_last_attempt(replies_file)
    if status != 0:
        raise _failure(status, messages, sent, call.definitions)
    return _results(sent, call.definitions)
