"""Says when a library is newer than any that --shard was tested with."""

from __future__ import annotations

from .._repairs import installer
from .._task import status

_TESTED = {"torch_xla": "2.9", "torch": "2.15", "accelerate": "1.16", "transformers": "5.27"}


def check(package: str) -> None:
    version, tested = installer.installed_version(package), _TESTED[package]
    if version and installer.release(version)[:2] > installer.release(tested):
        status.send(f"note --shard was tested up to {package} {tested}; this is {version}")
