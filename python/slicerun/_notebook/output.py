"""Runs the launcher with its output in the cell, and passes interrupts on to it."""

from __future__ import annotations

import codecs
import contextlib
import os
import re
import selectors
import signal
import subprocess
import sys
import tty
from collections.abc import Callable
from typing import Any

_CHUNK = 1 << 16
_KEPT_CHARACTERS = 1 << 14

# How src/view/footer.c draws and erases the progress bars and the live view on a terminal.
_BARS = re.compile(r"\x1b\[\?7l.*?\x1b7\r\n(.*?)\x1b8\x1b\[\?7h|\r\x1b\[J", re.DOTALL)
_UNFINISHED = re.compile(r"\x1b\[\?7l(?!.*\x1b\[\?7h).*|\r?(\x1b(\[\??7?)?)?\Z", re.DOTALL)
_COLOUR_OR_RETURN = re.compile(r"\x1b\[[0-9;]*m|\r")


def _is_in_cell() -> bool:
    ipython = sys.modules.get("IPython")
    return bool(ipython and hasattr(ipython.get_ipython(), "kernel"))


def _write(stream: Any, text: str) -> None:
    if text:
        stream.write(text)
        stream.flush()


class _Messages:
    """The launcher's standard error. A cell has no cursor to move, so bars get a display."""

    def __init__(self) -> None:
        self.tail = ""
        self._held = ""
        self._bars = ""
        self._display: Any = None

    def _show_bars(self, bars: str) -> None:
        if bars == self._bars:
            return
        self._bars = bars
        if self._display:
            self._display.update({"text/plain": bars}, raw=True)
        else:
            display = sys.modules["IPython.display"].display
            self._display = display({"text/plain": bars}, raw=True, display_id=True)

    def _take_bars(self, text: str) -> str:
        text = self._held + text
        unfinished = _UNFINISHED.search(text)
        assert unfinished
        text, self._held = text[: unfinished.start()], unfinished[0]
        drawn = [match[1] for match in _BARS.finditer(text) if match[1] is not None]
        if drawn:
            self._show_bars(_COLOUR_OR_RETURN.sub("", drawn[-1]))
        return _BARS.sub("", text)

    def add(self, text: str) -> None:
        text = self._take_bars(text) if _is_in_cell() else text
        self.tail = (self.tail + text)[-_KEPT_CHARACTERS:]
        _write(sys.stderr, text)

    def close(self) -> None:
        self._show_bars("")
        _write(sys.stderr, self._held)


def _open_stream(selector: selectors.BaseSelector, show: Callable[[str], None]) -> int:
    """Returns the launcher's end. It redraws bars only on a terminal."""
    ours, theirs = os.openpty() if _is_in_cell() else os.pipe()
    if os.isatty(theirs):
        tty.setraw(theirs)
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    selector.register(ours, selectors.EVENT_READ, lambda data: show(decoder.decode(data, not data)))
    return theirs


def _close_stream(selector: selectors.BaseSelector, fd: int) -> None:
    selector.unregister(fd)
    os.close(fd)


def _copy_to_end(selector: selectors.BaseSelector) -> None:
    while selector.get_map():
        for key, _ in selector.select():
            data = b""
            with contextlib.suppress(OSError):  # a terminal ends with EIO
                data = os.read(key.fd, _CHUNK)
            key.data(data)
            if not data:
                _close_stream(selector, key.fd)


def _follow(launcher: subprocess.Popen[bytes], selector: selectors.BaseSelector) -> None:
    """Each interrupt is the launcher's Ctrl-C, and is raised once the job has gone."""
    try:
        _copy_to_end(selector)
        launcher.wait()
    except KeyboardInterrupt:
        launcher.send_signal(signal.SIGINT)
        _follow(launcher, selector)
        raise


def run(command: list[str]) -> tuple[int, str]:
    """Returns the exit status, and the end of standard error."""
    messages = _Messages()
    launcher = None
    selector = selectors.PollSelector()
    try:
        with contextlib.ExitStack() as ends:
            stdout = _open_stream(selector, lambda text: _write(sys.stdout, text))
            ends.callback(os.close, stdout)
            stderr = _open_stream(selector, messages.add)
            ends.callback(os.close, stderr)
            # Jupyter signals the kernel's whole group, and a second SIGINT would kill at once.
            launcher = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        _follow(launcher, selector)
        return launcher.returncode, messages.tail
    finally:
        # The launcher ends the job when its output closes, which also covers a killed kernel.
        for key in list(selector.get_map().values()):
            _close_stream(selector, key.fd)
        if launcher:
            launcher.wait()
        messages.close()
