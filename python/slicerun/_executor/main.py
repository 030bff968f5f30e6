"""The executor's command line: `check`, or `TIMEOUT FD,WORKER,RANK[,RANK...]...`."""

from __future__ import annotations

import sys
from importlib import metadata

# The executor uses private parts of both, which change from one release to the next.
_VERSION = "0.10.2"


def _has_supported_jax() -> bool:
    try:
        return all(metadata.version(name) == _VERSION for name in ("jax", "jaxlib"))
    except metadata.PackageNotFoundError:
        return False


def main(arguments: list[str]) -> None:
    if arguments == ["check"]:
        sys.exit(0 if _has_supported_jax() else 1)

    from . import session

    session.serve(float(arguments[0]), [session.Member.parse(a) for a in arguments[1:]])
