"""Compiles a program once, loads it on each core that runs it, and describes it to the plugin."""

from __future__ import annotations

import collections
import functools
import hashlib
import math
import re
import threading
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
from jaxlib.mlir import ir

from . import (
    description,
    detour,
    flags,
    from_hlo,
    hlo,
    limits,
    private,
    products,
    rewrite,
    saved,
)
from .core import Core, cpu_device_ids
from .flags import Flags
from .groups import Assignment
from .placement import Placement
from .proto import Proto
from .wire import Code, DeviceError

_SMALL_PROGRAM_BYTES = 4096
_TINY_MEAN_ELEMENTS = 512


def _has_tiny_arrays(module: Any) -> bool:
    """torch_xla traces each step anew, which for such arrays takes longer than running it."""
    text = module.operation.get_asm(large_elements_limit=16)
    if "stablehlo.while" in text:
        return False
    shapes = collections.Counter(re.findall(r"tensor<((?:\d+x)*)", text))
    elements = sum(math.prod(map(int, s.split("x")[:-1])) * n for s, n in shapes.items())
    return elements <= _TINY_MEAN_ELEMENTS * sum(shapes.values())


def _cpu_options(options: bytes, ranks: Assignment, overrides: Flags = ()) -> Any:
    return private.cpu_options(options, cpu_device_ids(ranks), overrides)


def _reusable(module: Proto, donors: set[int]) -> set[int]:
    """The donors that XLA would pair with an output. Left to do so, the CPU's compiler would also
    copy every weight that passes a barrier, as all do under gradient checkpointing."""
    unpaired = collections.Counter(shape.bytes for shape in hlo.outputs(module))
    paired = set()
    for index, size in enumerate(shape.bytes for shape in hlo.arguments(module)):
        if index in donors and unpaired[size]:
            unpaired[size] -= 1
            paired.add(index)
    return paired


def _has_token(module: Proto) -> bool:
    """jaxlib 0.10.2 may crash when it serializes a program with ordered effects."""
    return any(shape.element is hlo.TOKEN for shape in hlo.arguments(module) + hlo.outputs(module))


def _has_uneven_output(module: Any, executable: Any) -> bool:
    """jaxlib aborts when it serializes such a program. Only torch_xla makes them."""
    results = ir.SymbolTable(module.operation)["main"].type.results
    if len(results) == 1 and isinstance(results[0], ir.TupleType):
        results = [results[0].get_type(index) for index in range(results[0].num_types)]
    return any(
        size % tiles
        for result, sharding in zip(results, executable.get_output_shardings() or ())
        for size, tiles in zip(getattr(result, "shape", ()), sharding.tile_assignment_dimensions)
    )


def _figures(executable: Any) -> description.Figures:
    stats = executable.get_compiled_memory_stats()
    return description.Figures(
        stats.generated_code_size_in_bytes,
        stats.argument_size_in_bytes,
        stats.output_size_in_bytes,
        stats.temp_size_in_bytes,
        executable.cost_analysis(),
    )


class Program:
    def __init__(self, fingerprint: str, options: bytes, placement: Placement) -> None:
        self._fingerprint = fingerprint
        self._identity = ""
        self._options = options
        self._placement = placement
        self._lock = threading.Lock()
        self._loaded: dict[int, Any] = {}
        self._host_calls: list[rewrite.HostCall] = []
        self._machine_code = b""
        self._uncopyable: rewrite.Rewritten | None = None  # if each core must compile it anew
        self._flags: Flags = ()
        self.has_collectives = False
        self.output_count = 0
        self.donated: set[int] = set()
        self.description = b""

    def compile(self, core: Core, kind: str, code: bytes, cached: bytes) -> None:
        """Whoever comes second waits, and finds the work done."""
        with self._lock:
            if self.description:
                return
            if b"lapack_" in code:  # from compute_on("device_host"); a saved program needs it too
                private.load_lapack()
            source = Proto(code) if kind == "hlo" else None
            spares_memory = kind == "hlo" and self._placement.partitions > 1
            if spares_memory:
                self._flags = flags.SPARE_MEMORY
            elif b"barrier" in code:
                self._flags = flags.KEEP_BARRIERS
            # The options that a framework loads a program with are not those it compiled it with.
            self._identity = hashlib.sha256(code + self._placement.shape()).hexdigest()
            if compiled := saved.decode(self._identity, cached):
                self._restore(compiled)
                return
            if source:
                donors = hlo.offered_arguments(source) | hlo.aliased_arguments(source)
                offered = set() if spares_memory else donors
                rewritten = rewrite.for_cpu(from_hlo.to_stablehlo(source), offered, was_hlo=True)
                products.adapt(rewritten.module)
                if not spares_memory and _has_tiny_arrays(rewritten.module):
                    self._flags = [*self._flags, *flags.COMPILE_QUICKLY]
            else:
                rewritten = rewrite.for_cpu(code, set(), was_hlo=False)
            self._host_calls = rewritten.host_calls
            executable, module = self._compile_on(core, rewritten)
            if _has_token(module) or _has_uneven_output(rewritten.module, executable):
                self._uncopyable = rewritten
            else:  # now, because a sort that has run can no longer be serialized
                self._machine_code = executable.serialize()
            self.donated = (
                _reusable(module, donors) if spares_memory else hlo.aliased_arguments(module)
            )
            self.output_count = len(hlo.outputs(module))
            outline = description.Outline(module, source, rewritten, self.donated)
            self.description = description.encode(
                outline, self._fingerprint, self._placement, _figures(executable)
            )

    def _restore(self, compiled: saved.Compiled) -> None:
        self._machine_code = compiled.machine_code
        self.has_collectives = compiled.has_collectives
        self._host_calls = compiled.host_calls
        self.donated = compiled.donated
        self.output_count = compiled.output_count
        self.description = compiled.description

    def save(self) -> bytes:
        """What spares another executor the compile; empty if nothing can."""
        if self._uncopyable:
            return b""
        compiled = saved.Compiled(
            self._machine_code,
            self.has_collectives,
            self._host_calls,
            self.donated,
            self.output_count,
            self.description,
        )
        return saved.encode(self._identity, compiled)

    def _compile_on(self, core: Core, rewritten: rewrite.Rewritten) -> tuple[Any, Proto]:
        module = rewritten.module
        with rewritten.partitioning.fully_answered(), detour.around_collectives(
            module, self._ranks(core)
        ) as compilation:
            executable = self._load(core, core.client.compile_and_load, module)
        self._loaded[core.rank] = executable
        self.has_collectives = compilation.has_collectives
        return executable, compilation.module

    def on(self, core: Core) -> Any:
        if core.rank not in self._loaded and self._uncopyable:
            with self._lock:
                self._compile_on(core, self._uncopyable)
        elif core.rank not in self._loaded:
            self._loaded[core.rank] = self._load(
                core, core.client.deserialize_executable, self._machine_code
            )
        return self._loaded[core.rank]

    def _ranks(self, core: Core) -> Assignment:
        ranks = self._placement.ranks
        if ranks.size <= 1:
            return np.array([[core.rank]])
        if core.rank not in ranks:
            raise DeviceError(
                Code.INVALID_ARGUMENT, f"The program was not compiled for device {core.rank}."
            )
        return ranks

    def _load(self, core: Core, loader: Callable[..., Any], code: Any) -> Any:
        ranks = self._ranks(core)
        # Not methods: an executable that held its program would never be freed.
        callbacks = [functools.partial(_call_host, core, call) for call in self._host_calls]
        devices = core.device_list(ranks)
        return flags.with_known(
            self._flags,
            lambda known: loader(
                code, devices, _cpu_options(self._options, ranks, known), callbacks
            ),
        )


def _call_host(core: Core, call: rewrite.HostCall, *operands: Any) -> tuple[Any, ...]:
    return core.call_host(call, operands)


class Programs:
    """Every program that some process still holds, by content."""

    def __init__(self, cores: list[Core]) -> None:
        self._cores = cores
        self._lock = threading.Lock()
        self._known: weakref.WeakValueDictionary[str, Program] = weakref.WeakValueDictionary()
        # torch_xla compiles and drops a small program for each sharded tensor that it reads.
        self._recent: collections.deque[Program] = collections.deque(maxlen=16)

    def compile(
        self, cores: list[Core], kind: str, code: bytes, options: bytes, cached: bytes
    ) -> tuple[Program, bytes]:
        """Returns the program and its description. `cores` are those of the asking process."""
        limits.check_options(cores[0].client, options)
        placement = Placement.from_options(options)
        # A program for one device is the same on any of them.
        ranks = placement.ranks if placement.ranks.size > 1 else np.array([[0]])
        content = code + _cpu_options(options, ranks).SerializeAsString()
        fingerprint = hashlib.sha256(content).hexdigest()
        with self._lock:
            program = self._known.setdefault(fingerprint, Program(fingerprint, options, placement))
            if len(code) < _SMALL_PROGRAM_BYTES and program not in self._recent:
                self._recent.append(program)
        # A process also compiles the programs that run only on others.
        core = next((c for c in cores + self._cores if c.rank in placement.ranks), cores[0])
        program.compile(core, kind, code, cached)
        return program, program.description + placement.encode()
