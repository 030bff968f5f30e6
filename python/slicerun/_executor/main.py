"""The executor's command line: `TIMEOUT FD,WORKER,RANK[,RANK...]...`."""

from __future__ import annotations

from . import session


def main(arguments: list[str]) -> None:
    session.serve(float(arguments[0]), [session.Member.parse(a) for a in arguments[1:]])
