"""The executor's command line: `TIMEOUT FD,WORKER,RANK[,RANK...]...`."""

from __future__ import annotations

import gc


def main(arguments: list[str]) -> None:
    # What JAX's import makes is never garbage, and looking through it again and again is slow.
    gc.disable()
    from . import session

    gc.freeze()
    gc.enable()
    session.serve(float(arguments[0]), [session.Member.parse(a) for a in arguments[1:]])
