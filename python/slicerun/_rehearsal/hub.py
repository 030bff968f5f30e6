"""Keeps a rehearsal from changing anything on the Hugging Face Hub."""

from __future__ import annotations

import concurrent.futures
import functools
import re
from typing import Any

from .._repairs.patch import Function, Patch
from . import guard

_CHANGE = re.compile(
    r"(add|batch|copy|create|delete|duplicate|merge|move|preupload|set|super|sync|update|upload)_"
)


def skip_changes(patch: Patch, module: Any) -> None:
    def skip(name: str, _original: Function, api: Any, /, *arguments: Any, **named: Any) -> Any:
        repo = str(named.get("repo_id") or (arguments[0] if arguments else "the Hub"))
        guard.spare(f"hf://{repo}")
        address = f"{api.endpoint}/{repo if repo.count('/') == 1 else 'rehearsal/model'}"
        answer: Any = module.RepoUrl(address, endpoint=api.endpoint)
        if name != "create_repo":
            answer = str.__new__(module.CommitInfo, address)
            vars(answer).update(
                commit_url=address, commit_message="", commit_description="", oid="0" * 40
            )
        if not named.get("run_as_future"):
            return answer
        future: concurrent.futures.Future[Any] = concurrent.futures.Future()
        future.set_result(answer)
        return future

    for name in filter(_CHANGE.match, dir(module.HfApi)):
        patch.replace(module.HfApi, name, functools.partial(skip, name))
        if hasattr(module, name):  # bound already
            patch.set(module, name, getattr(module.api, name))
