"""The options that the CPU's compiler gets, of those that this jaxlib has."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax

Flags = Sequence[tuple[str, Any]]
_Result = TypeVar("_Result")

# The CPU's compiler has no reduce-scatter for partitioned gradients, and would hold all of them
# whole until it can sum them at once. These flags make a sharded model's temporaries a layer's.
SPARE_MEMORY: Flags = [
    ("xla_cpu_scheduler_type", "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED"),
    ("xla_disable_hlo_passes", "cpu-all-reduce-combiner"),
]
# Left to itself, it drops barriers and then merges what gradient checkpointing computes twice.
# It gives small loops to an emitter that aborts at a barrier, so those stay as they are.
KEEP_BARRIERS: Flags = [
    ("xla_disable_hlo_passes", "cse_barrier_expander,small-while-loop-hoisting")
]
# These make compiling about three times as fast, and loops over elements slower.
COMPILE_QUICKLY: Flags = [
    ("xla_backend_optimization_level", 0),
    ("xla_cpu_use_fusion_emitters", False),
]

_retired: set[str] = set()


def with_known(flags: Flags, action: Callable[[Flags], _Result]) -> _Result:
    """XLA retires flags from one release to the next, and says so only when it is given one."""
    while True:
        known = [flag for flag in flags if flag[0] not in _retired]
        try:
            return action(known)
        except jax.errors.JaxRuntimeError as error:
            refused = re.search(r"No such compile option: '(\w+)'", str(error))
            if not refused or refused[1] not in dict(known):
                raise
            _retired.add(refused[1])
