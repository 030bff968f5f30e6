"""Describes a compiled program as src/virtual/plugin/program.c reads it, up to the placement."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Sequence
from typing import Any

from . import hlo, signature, wire
from .hlo import ArrayShape, Module, ProgramShape
from .proto import Proto, field, fields
from .rewrite import Rewritten
from .signature import Place, Places


def optimized(
    module: Proto, source: Proto | None, rewritten: Rewritten, replicas: int, partitions: int
) -> bytes:
    """XLA's HloModuleProtoWithConfig. `source` is what torch_xla sent."""
    if source:
        # torch_xla's XLA may be too old to read what jaxlib's wrote, and wants only the shardings.
        shardings = (Module.OUTPUT_SHARDING, Module.PARAMETER_SHARDINGS)
        data = source.without(*shardings) + b"".join(fields(n, module.blobs(n)) for n in shardings)
        shape = source.blob(Module.PROGRAM_SHAPE)
    else:
        data = module.data
        shape = signature.labelled(module.child(Module.PROGRAM_SHAPE), rewritten.signature)
    config = field(1, shape) + field(4, replicas) + field(5, partitions)
    return field(1, data) + field(2, config)


def _encode_output(shape: ArrayShape, place: Place) -> bytes:
    sizes = [wire.u64(size) for size in shape.sizes]
    head = wire.u32(place.memory) + wire.string(place.layout)
    return head + wire.u32(shape.element.in_pjrt) + wire.items(sizes) + wire.u64(shape.dynamic_axes)


def _host_bytes(shapes: Sequence[ArrayShape], places: Places, among: Iterable[int]) -> int:
    return sum(shapes[index].bytes for index in among if places.get(index, Place()).memory)


def _encode_memory(stats: Any, module: Proto, rewritten: Rewritten, donated: set[int]) -> bytes:
    arguments, (sources, targets) = hlo.arguments(module), rewritten.signature
    # jaxlib's own figure is 0 for a program whose collectives we have rewritten.
    aliased = sum(arguments[index].bytes for index in donated)
    totals = stats.argument_size_in_bytes, stats.output_size_in_bytes, aliased
    on_host = (
        _host_bytes(arguments, sources, sources),
        _host_bytes(hlo.outputs(module), targets, targets),
        _host_bytes(arguments, sources, donated),
    )
    in_hbm = (max(0, total - part) for total, part in zip(totals, on_host, strict=True))
    sizes = stats.generated_code_size_in_bytes, *in_hbm, stats.temp_size_in_bytes, *on_host
    return b"".join(map(wire.u64, sizes))


def figures(executable: Any, module: Proto, rewritten: Rewritten, donated: set[int]) -> bytes:
    """All that follows the optimized program."""
    parameters = range(len(module.child(Module.PROGRAM_SHAPE).blobs(ProgramShape.PARAMETERS)))
    outputs, places = enumerate(hlo.outputs(module)), rewritten.signature.results
    shapes = [(i, rewritten.bounded_results.get(i, shape)) for i, shape in outputs]
    costs = executable.cost_analysis().items()
    reports = [report for inspection in rewritten.inspections for report in inspection.reports()]
    return b"".join(
        [
            _encode_memory(executable.get_compiled_memory_stats(), module, rewritten, donated),
            wire.items([wire.u32(index in donated) for index in parameters]),
            wire.items([_encode_output(shape, places.get(i, Place())) for i, shape in shapes]),
            wire.items([wire.string(name) + struct.pack("<f", cost) for name, cost in costs]),
            wire.blob(b"".join(reports)),
        ]
    )
