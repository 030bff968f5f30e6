"""A network in which nothing can leave the machine, and every port is free."""

import contextlib
import ctypes
import os
import subprocess

CLONE_NEWNET = 0x40000000


def _check(result):
    if result != 0:
        raise OSError(ctypes.get_errno(), "cannot change network namespace; these tests need root")


@contextlib.contextmanager
def loopback_only():
    """Holds for the calling thread, and for the threads and processes that it starts."""
    libc = ctypes.CDLL(None, use_errno=True)
    outside = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
    try:
        _check(libc.unshare(CLONE_NEWNET))
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        yield
    finally:
        _check(libc.setns(outside, CLONE_NEWNET))
        os.close(outside)
