"""The worker's command line: `ROLE FRAMEWORK FUNCTION script|module NAME [ARGUMENT...]`.

ROLE is `chip` or `host` on a TPU, and `plain` elsewhere. FRAMEWORK is `torch`, `jax` or `any`.
"""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Callable
from typing import Any

from . import failure, script, status
from .script import Script

_PACKAGES = {"torch": ("torch", "torch_xla"), "jax": ("jax",)}
_INSTALL = {"torch": "torch==2.9.0 'torch_xla[tpu]==2.9.0'", "jax": "'jax[tpu]'"}


def _require(framework: str) -> None:
    """Without torch_xla, Accelerate would quietly train on the CPU."""
    for package in _PACKAGES.get(framework, ()):
        if package not in sys.modules and not importlib.util.find_spec(package):
            status.refuse(
                f"the script needs {package} to use the TPU, and {sys.executable} lacks it",
                f"run `pip install {_INSTALL[framework]}`, or name another interpreter with "
                "--python",
            )


def _call(function: Callable[..., Any], rank: int) -> None:
    """Accelerate passes nothing, and xmp.spawn passes the rank."""
    import inspect

    try:
        inspect.signature(function).bind()
    except TypeError:
        function(rank)
    else:
        function()


def _prepare_work(program: Script, function: str, has_threads: bool) -> Callable[[int], None]:
    """Returns what to run for each device."""
    namespace = vars(program.module)
    if program.needs_call(function):
        status.send(f"note the script has no entry point of its own; calling {function}()")
        exec(program.body, namespace)
        return lambda rank: _call(namespace[function], rank)
    if not has_threads:
        return lambda _: exec(program.body, namespace)

    from . import threads

    template = dict(namespace)
    return lambda _: exec(program.body, threads.own_globals(program.module, template))


def _check_function(program: Script, function: str) -> None:
    if program.needs_call(function) or program.has_entry_point(function):
        return
    if program.only_defines():
        status.refuse(
            f"{sys.argv[0]} has no entry point, and no function {function} to call",
            "name the function with --main_training_function",
        )


def _run(role: str, framework: str, function: str, kind: str) -> None:
    if role != "plain" and framework != "jax":
        from . import host_facts

        host_facts.correct()
        host_facts.correct_in_children()
    if role != "plain":
        _require(framework)
    program = (script.from_module if kind == "module" else script.from_file)(sys.argv[0])
    _check_function(program, function)
    sys.modules["__main__"] = program.module
    exec(program.prologue, vars(program.module))

    if framework == "any" and "torch" in sys.modules:
        framework = "torch"
    if role != "chip" or framework != "torch":
        rank = os.environ.get("RANK", os.environ.get("TPU_WORKER_ID", "0"))
        _prepare_work(program, function, has_threads=False)(int(rank))
        return

    from . import threads
    from .chip import Chip

    _require(framework)
    chip = Chip()
    work = _prepare_work(program, function, has_threads=len(chip.devices) > 1)
    if len(chip.devices) > 1:
        threads.run_on_each(chip, work)
    else:
        work(chip.ranks[0])


def main(arguments: list[str]) -> None:
    sys.argv = arguments[4:]
    try:
        _run(*arguments[:4])
    except BaseException as error:
        code = failure.report(error)
    else:
        code = 0
    sys.exit(code)
