"""Spells the arguments of notebook_launcher as flags of `slicerun launch`."""

from __future__ import annotations

import sys
from collections.abc import Iterable

from . import executable


def spell(**values: object) -> list[str]:
    return [f"--{name}={value}" for name, value in values.items() if value is not None]


def join(numbers: int | str | Iterable[int] | None) -> str | None:
    if numbers is None:
        return None
    return str(numbers) if isinstance(numbers, (int, str)) else ",".join(map(str, numbers))


def refuse_unless(condition: bool, name: str, value: object, reason: str) -> None:
    if not condition:
        raise ValueError(f"notebook_launcher cannot take {name}={value!r}: {reason}")


def warn_of_fewer(wanted: int, devices: int) -> None:
    warning = f"num_processes asks for {wanted} devices; using the {devices} available"
    print(f"slicerun: warning: {warning}", file=sys.stderr)


def _count_gpus() -> int:
    return int(executable.answer_to("ask", "gpus"))


def limit_on_colab(processes: int | None) -> int | None:
    """Accelerate runs a TPU notebook in one process when Colab gives it one GPU or none."""
    if processes and processes > 1 and "google.colab" in sys.modules and _count_gpus() < 2:
        warn_of_fewer(processes, 1)
        return None
    return processes


def without_tpu(processes: int) -> list[str]:
    """One process takes whatever device its framework finds."""
    if processes == 1:
        return []
    return ["--multi_gpu" if _count_gpus() else "--cpu"]


def rendezvous(
    address: str, port: int | str | None, endpoint: str, run_id: str, nodes: int
) -> list[str]:
    if endpoint:
        address, _, named_port = endpoint.partition(":")
        port = named_port or port
    return spell(
        main_process_ip=None if address == "127.0.0.1" and nodes == 1 else address,
        main_process_port=port,
        env=None if run_id == "none" else f"TORCHELASTIC_RUN_ID={run_id}",
    )
