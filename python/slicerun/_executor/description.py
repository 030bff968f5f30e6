"""Describes a compiled program as src/virtual/plugin/program.c reads it, up to the placement."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from . import hlo, signature, wire
from .hlo import ArrayShape, Module, ProgramShape
from .placement import Placement
from .proto import Proto, field, fields
from .rewrite import Rewritten
from .signature import Place, Places


class Outline(NamedTuple):
    module: Proto  # for one device
    source: Proto | None  # what torch_xla sent
    rewritten: Rewritten
    donated: set[int]


class Figures(NamedTuple):
    code_bytes: int
    argument_bytes: int
    output_bytes: int
    temporary_bytes: int
    costs: Mapping[str, float]


def _optimized(outline: Outline, placement: Placement) -> bytes:
    """XLA's HloModuleProtoWithConfig."""
    module, source, rewritten, _ = outline
    if source:
        # torch_xla's XLA may be too old to read what jaxlib's wrote, and wants only the shardings.
        shardings = (Module.OUTPUT_SHARDING, Module.PARAMETER_SHARDINGS)
        data = source.without(*shardings) + b"".join(fields(n, module.blobs(n)) for n in shardings)
        shape = source.blob(Module.PROGRAM_SHAPE)
    else:
        data = module.data
        shape = signature.labelled(module.child(Module.PROGRAM_SHAPE), rewritten.signature)
    config = field(1, shape) + field(4, placement.replicas) + field(5, placement.partitions)
    return field(1, data) + field(2, config)


def _encode_output(shape: ArrayShape, place: Place) -> bytes:
    sizes = [wire.u64(size) for size in shape.sizes]
    head = wire.u32(place.memory) + wire.string(place.layout)
    return head + wire.u32(shape.element.in_pjrt) + wire.items(sizes) + wire.u64(shape.dynamic_axes)


def _host_bytes(shapes: Sequence[ArrayShape], places: Places, among: Iterable[int]) -> int:
    return sum(shapes[index].bytes for index in among if places.get(index, Place()).memory)


def _encode_memory(outline: Outline, figures: Figures) -> bytes:
    module, _, rewritten, donated = outline
    arguments, (sources, targets) = hlo.arguments(module), rewritten.signature
    # jaxlib's own figure is 0 for a program whose collectives we have rewritten.
    aliased = sum(arguments[index].bytes for index in donated)
    totals = figures.argument_bytes, figures.output_bytes, aliased
    on_host = (
        _host_bytes(arguments, sources, sources),
        _host_bytes(hlo.outputs(module), targets, targets),
        _host_bytes(arguments, sources, donated),
    )
    in_hbm = (max(0, total - part) for total, part in zip(totals, on_host, strict=True))
    sizes = figures.code_bytes, *in_hbm, figures.temporary_bytes, *on_host
    return b"".join(map(wire.u64, sizes))


def encode(outline: Outline, fingerprint: str, placement: Placement, figures: Figures) -> bytes:
    module, _, rewritten, donated = outline
    parameters = range(len(module.child(Module.PROGRAM_SHAPE).blobs(ProgramShape.PARAMETERS)))
    outputs, places = enumerate(hlo.outputs(module)), rewritten.signature.results
    shapes = [(i, rewritten.bounded_results.get(i, shape)) for i, shape in outputs]
    costs = figures.costs.items()
    reports = [report for inspection in rewritten.inspections for report in inspection.reports()]
    return b"".join(
        [
            wire.string(module.text(Module.NAME)),
            wire.string(fingerprint),
            wire.blob(_optimized(outline, placement)),
            _encode_memory(outline, figures),
            wire.items([wire.u32(index in donated) for index in parameters]),
            wire.items([_encode_output(shape, places.get(i, Place())) for i, shape in shapes]),
            wire.items([wire.string(name) + struct.pack("<f", cost) for name, cost in costs]),
            wire.blob(b"".join(reports)),
        ]
    )
