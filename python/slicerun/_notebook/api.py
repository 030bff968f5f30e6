"""What `import slicerun` offers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from . import flags, job, tpu
from .errors import LaunchError
from .flags import refuse_unless
from .tpu import detect

__all__ = ["LaunchError", "detect", "notebook_launcher"]

_NOT_ELASTIC = "slicerun has no elastic rendezvous"


def notebook_launcher(
    function: Callable[..., Any],
    args: Sequence[Any] = (),
    num_processes: int | None = None,
    mixed_precision: str = "no",
    use_port: int | str | None = None,
    master_addr: str = "127.0.0.1",
    node_rank: int = 0,
    num_nodes: int = 1,
    rdzv_backend: str = "static",
    rdzv_endpoint: str = "",
    rdzv_conf: dict[str, Any] | None = None,
    rdzv_id: str = "none",
    max_restarts: int = 0,
    monitor_interval: float = 0.1,
    log_line_prefix_template: str | None = None,
    *,
    virtual: str | None = None,
    cpu: bool = False,
    chips: int | str | Iterable[int] | None = None,
    workers: int | str | Iterable[int] | None = None,
    framework: str | None = None,
    process_model: str | None = None,
) -> list[Any]:
    """Calls `function(*args)` in fresh processes, and returns the results in rank order.

    There is one result for each device with PyTorch, and one for each host with JAX or SPMD. A
    task's exception is raised here. Any other failure is a LaunchError.

    The positional arguments are those of Accelerate's notebook_launcher. The others are:

    virtual: a type such as "v3-8", to run on a virtual TPU.
    cpu: run on the CPU, even if there is a TPU.
    chips, workers: a part of the slice, such as [0, 1].
    framework: "torch" or "jax". By default, the one that the function refers to.
    process_model: "chip" or "host". By default, the one that suits the framework.
    """
    refuse_unless(callable(function), "function", function, "pass the function without calling it")
    refuse_unless(isinstance(args, (tuple, list)), "args", type(args), "write args=(value,)")
    refuse_unless(0 <= node_rank < num_nodes, "node_rank", node_rank, f"num_nodes is {num_nodes}")
    refuse_unless(rdzv_backend == "static", "rdzv_backend", rdzv_backend, _NOT_ELASTIC)
    refuse_unless(not rdzv_conf, "rdzv_conf", rdzv_conf, _NOT_ELASTIC)
    refuse_unless(monitor_interval > 0, "monitor_interval", monitor_interval, "it is not positive")
    refuse_unless(
        not log_line_prefix_template,
        "log_line_prefix_template",
        log_line_prefix_template,
        "lines are always labelled as in [w0.1]",
    )
    refuse_unless(framework in (None, "torch", "jax"), "framework", framework, "use torch or jax")

    where = flags.spell(virtual=virtual, chips=flags.join(chips), workers=flags.join(workers))
    chosen = None if cpu else tpu.describe(*where)
    is_on_tpu = chosen is not None
    if num_nodes > 1 and not is_on_tpu:
        num_processes = num_processes or 1
    total = None if num_processes is None else int(num_processes) * num_nodes
    if chosen:
        total = tpu.limit_devices(chosen, total)
    elif not cpu and num_nodes == 1:
        total = flags.limit_on_colab(total)
    if chosen and not virtual:
        host_devices = chosen["num_devices"] // chosen["num_hosts"]
        takes_whole_host = chips is None and (total is None or total >= host_devices)
        tpu.check_free(chosen, needs_every_chip=takes_whole_host)
        if num_nodes == 1:
            tpu.check_reach(chosen, fits_one_host=(total or chosen["num_devices"]) <= host_devices)

    words = ["--cpu"] if cpu else ["--tpu"] if is_on_tpu else flags.without_tpu(total or 1)
    words += flags.rendezvous(master_addr, use_port, rdzv_endpoint, rdzv_id, num_nodes)
    words += where + flags.spell(
        num_processes=total,
        process_model=process_model,
        mixed_precision=str(mixed_precision).lower(),
        max_restarts=max_restarts,
    )
    if num_nodes > 1:
        words += flags.spell(num_machines=num_nodes, machine_rank=node_rank)
    return job.run(function, tuple(args), words, framework, is_on_tpu)
