"""A rehearsed program: partitioned for the analysis, and run only as far as it is small."""

from __future__ import annotations

import functools
import hashlib
import threading
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxlib.mlir import ir
from numpy.typing import NDArray

from .. import description, flags, from_hlo, hlo, private, rewrite, signature
from ..backend import Source
from ..core import Core
from ..hlo import ArrayShape, Module
from ..placement import Placement
from ..proto import Proto, field
from . import excerpt, partitioner
from .dependence import Dependence
from .guesses import Guesses
from .shard import Shard
from .tiling import Tiling

_TUPLE_SHARDINGS = 5  # a field of XLA's OpSharding

ByPosition = Mapping[int, Sequence[Shard]]


class _TruePart(NamedTuple):
    executable: Any
    arguments: list[int]
    outputs: list[int]
    wrappers: list[Any]  # for `Core.run`


def _tilings(
    shardings: Sequence[bytes], values: Sequence[Any], shapes: Sequence[ArrayShape]
) -> list[Tiling]:
    leaves = [leaf for each in shardings for leaf in Proto(each).blobs(_TUPLE_SHARDINGS) or [each]]
    if len(leaves) != len(shapes):  # one for all of a tuple, or none
        leaves = (leaves or [b""]) * len(shapes)
    return [
        Tiling(sharding, getattr(value.type, "shape", ()), shape.sizes)
        for sharding, value, shape in zip(leaves, values, shapes, strict=True)
    ]


class Program:
    def __init__(self, core: Core, source: Source) -> None:
        self.placement = Placement.from_options(source.options)
        self._core = core
        self._lock = threading.Lock()
        self._true_parts: dict[tuple[int, ...], _TruePart | None] = {}
        self._by_stand_ins: dict[frozenset[int], _TruePart | None] = {}

        sent = Proto(source.code) if source.kind == "hlo" else None
        donors = hlo.offered_arguments(sent) | hlo.aliased_arguments(sent) if sent else set()
        code = from_hlo.to_stablehlo(sent) if sent else source.code
        with rewrite.opened(code, was_hlo=bool(sent)) as module:
            self._rewritten = rewrite.finish(module, donors, partitioner.adapt)
        self.calls_host = bool(self._rewritten.host_calls)
        self._module = partitioner.partition(
            core.client, self._rewritten, source.options, self.placement
        )
        self._shapes = hlo.outputs(self._module)
        self.output_count = len(self._shapes)
        self.description = self._describe(source, sent)

    def _describe(self, source: Source, sent: Proto | None) -> bytes:
        module = self._module
        outline = description.Outline(module, sent, self._rewritten, hlo.aliased_arguments(module))
        figures = description.Figures(
            code_bytes=0,
            argument_bytes=sum(shape.bytes for shape in hlo.arguments(module)),
            output_bytes=sum(shape.bytes for shape in self._shapes),
            temporary_bytes=0,  # src/rehearse works them out
            costs=private.costs(self._core.client, module.data),
        )
        fingerprint = hashlib.sha256(source.code + source.options).hexdigest()
        head = description.encode(outline, fingerprint, self.placement, figures)
        return head + self.placement.encode()

    @property
    def partitioned(self) -> bytes:
        """With the job's devices, and with each argument's and result's memory in its layout."""
        module = self._module
        shape = signature.labelled(module.child(Module.PROGRAM_SHAPE), self._rewritten.signature)
        return (
            module.without(Module.PROGRAM_SHAPE, Module.DEVICE_ASSIGNMENT)
            + field(Module.PROGRAM_SHAPE, shape)
            + field(Module.DEVICE_ASSIGNMENT, self.placement.serialized)
        )

    @functools.cached_property
    def _dependence(self) -> Dependence:
        return Dependence(self._rewritten.module)

    @functools.cached_property
    def _guesses(self) -> Guesses:
        return Guesses(self._dependence.outputs)

    @functools.cached_property
    def _argument_tilings(self) -> list[Tiling]:
        shardings = self._module.blobs(Module.PARAMETER_SHARDINGS)
        return _tilings(shardings, self._dependence.arguments, hlo.arguments(self._module))

    @functools.cached_property
    def _output_tilings(self) -> list[Tiling]:
        shardings = self._module.blobs(Module.OUTPUT_SHARDING)
        return _tilings(shardings, self._dependence.outputs, self._shapes)

    def _compile(self, outputs: Sequence[int]) -> _TruePart:
        module, arguments = excerpt.extract(self._dependence, outputs, self.placement)
        client = self._core.client
        (device,) = client.local_devices()
        executable = flags.with_known(
            flags.COMPILE_QUICKLY,
            lambda known: client.compile_and_load(
                module, private.device_list([device]), private.options_for_one(device, known)
            ),
        )
        return _TruePart(executable, arguments, list(outputs), [])

    def _true_part(self, stand_ins: frozenset[int]) -> _TruePart | None:
        if stand_ins not in self._by_stand_ins:
            outputs = self._dependence.true_outputs(stand_ins)
            if outputs not in self._true_parts:
                self._true_parts[outputs] = self._compile(outputs) if outputs else None
            self._by_stand_ins[stand_ins] = self._true_parts[outputs]
        return self._by_stand_ins[stand_ins]

    def _compute(self, arguments: ByPosition) -> dict[int, NDArray[Any]]:
        """The whole value of each true output."""
        stand_ins = frozenset(
            index
            for shards in arguments.values()
            for index, shard in enumerate(shards)
            if shard.value is None
        )
        if not (part := self._true_part(stand_ins)):
            return {}
        wholes = [
            self._argument_tilings[i].join({at: shards[i] for at, shards in arguments.items()})
            for i in part.arguments
        ]
        arrays = [self._core.put(each) for each in (np.array(min(arguments), np.int32), *wholes)]
        results = self._core.run(part.executable, arrays, part.wrappers)
        return {i: np.asarray(private.own_shard(each)) for i, each in zip(part.outputs, results)}

    def _shard(self, index: int, whole: Any, guess: float | None, position: int) -> Shard:
        shape = self._shapes[index]
        if whole is not None:
            return Shard(shape, self._output_tilings[index].cut(whole, position), whole)
        if shape.element is hlo.TOKEN:
            return Shard(shape, np.zeros(0, bool))
        return Shard(self._rewritten.bounded_results.get(index, shape), guess=guess)

    def run(self, arguments: ByPosition) -> dict[int, list[Shard]]:
        """Takes and gives the shards of the devices that the process has, or of one replica."""
        with self._lock, self._rewritten.module.context, ir.Location.unknown():
            wholes = self._compute(arguments)
            guesses = list(enumerate(self._guesses.given(arguments[min(arguments)])))
            return {
                position: [self._shard(i, wholes.get(i), guess, position) for i, guess in guesses]
                for position in arguments
            }
