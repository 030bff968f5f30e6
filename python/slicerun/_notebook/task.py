"""Makes the notebook's call in a task, once for each device."""

from __future__ import annotations

import faulthandler
import os
import sys
import traceback
from collections.abc import Callable, Sequence
from typing import Any

from . import exceptions, pickling, replies
from .replies import Kind


def _started_torch_xla() -> Any:
    torch_xla = sys.modules.get("torch_xla")
    return torch_xla if torch_xla and torch_xla._XLAC._xla_runtime_is_initialized() else None


def _rank() -> int:
    """The runtime's own number, but never at the price of starting it."""
    if os.environ.get("PJRT_DEVICE") == "TPU":
        if torch_xla := _started_torch_xla():
            runtime = torch_xla.runtime
            return int(runtime.process_index() if runtime.is_spmd() else runtime.global_ordinal())
        bridge = sys.modules.get("jax._src.xla_bridge")
        if bridge and bridge.backends_are_initialized():
            return int(bridge.process_index())
    return int(os.environ.get("RANK", os.environ.get("TPU_WORKER_ID", "0")))


def _call(function: Callable[..., Any], args: Sequence[Any]) -> Any:
    try:
        result = function(*args)
    except SystemExit as request:
        if request.code:
            raise
        result = None
    # What is pending may hold a collective, and perhaps only one rank returns a tensor from it.
    if torch_xla := _started_torch_xla():
        torch_xla.core.xla_model.mark_step()
    return result


def _format(error: Exception) -> str:
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename.startswith(os.path.dirname(__file__)):
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames))


def run(call_path: str, replies_path: str, main_namespace: dict[str, Any]) -> None:
    faulthandler.enable(sys.__stderr__ or sys.stderr)
    replies.append(replies_path, Kind.STARTED)
    definitions: list[Any] = []
    try:
        with open(call_path, "rb") as file:
            function, args, definitions = pickling.load_call(file)
        # This is where torch.save and pickle look for the notebook's classes.
        main_namespace.update((definition.__qualname__, definition) for definition in definitions)
        result = pickling.dump_reply(_call(function, args), definitions)
    except Exception as error:
        text = _format(error)
        replies.append(
            replies_path, Kind.RAISED, _rank(), exceptions.pack(error, text, definitions)
        )
        # The notebook shows the traceback, unless a restart comes first.
        may_restart = os.environ.get("TORCHELASTIC_MAX_RESTARTS", "0") != "0"
        sys.exit(text.rstrip() if may_restart else f"{type(error).__name__}: {error}")
    replies.append(replies_path, Kind.RETURNED, _rank(), result)
