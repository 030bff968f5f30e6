"""Runs slicerun on a pseudo-terminal, as a person would."""

import fcntl
import os
import select
import termios


class Terminal:
    def __init__(self, slicerun, *arguments):
        self._keyboard, device = os.openpty()
        self._unread = b""
        self._process = slicerun.start(
            *arguments,
            stdin=device,
            stdout=device,
            stderr=device,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(device)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self._keyboard)

    def expect(self, text):
        while text.encode() not in self._unread:
            assert select.select([self._keyboard], [], [], 60)[0], (text, self._unread)
            self._unread += os.read(self._keyboard, 4096)
        self._unread = self._unread.partition(text.encode())[2]

    def type(self, keys):
        os.write(self._keyboard, keys.encode())

    def answer(self, prompt, text):
        self.expect(prompt)
        self.type(f"{text}\r")

    def wait(self):
        return self._process.wait(timeout=60)
