"""The executor's command line: `check`, or `TIMEOUT FD,WORKER,RANK[,RANK...]...`."""

from __future__ import annotations

import re
import sys
from importlib import metadata

_OLDEST = (0, 10, 2)


def _has_supported_jax() -> bool:
    try:
        versions = [metadata.version(name) for name in ("jax", "jaxlib")]
    except metadata.PackageNotFoundError:
        return False
    return all(tuple(map(int, re.findall(r"\d+", v)[:3])) >= _OLDEST for v in versions)


def main(arguments: list[str]) -> None:
    if arguments == ["check"]:
        sys.exit(0 if _has_supported_jax() else 1)

    from . import session

    session.serve(float(arguments[0]), [session.Member.parse(a) for a in arguments[1:]])
