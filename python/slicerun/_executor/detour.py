"""A last compiler pass, which turns every collective into a call to src/virtual/executor.

XLA's CPU collectives check nothing, so ranks that disagree would get wrong numbers. They also take
a trip through TCP for each step of a ring, although all cores share this process.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from contextlib import contextmanager

from jaxlib.mlir import ir

from . import collectives, editing, gate, hlo, private, ragged
from .groups import Assignment
from .hlo import Computation, Instruction, Literal, Module, Shape
from .proto import Proto, field, fields
from .reducers import Reducer
from .wire import DeviceError

_TYPED_FFI = 4
_S32 = hlo.array_shape(hlo.S32.in_xla)
_U32 = hlo.array_shape(8)
_CALLERS = ("call", "conditional", "while")


class _Splice:
    """The instructions that replace one collective, in the order that they run."""

    def __init__(self, original: Proto, local_ids: Iterator[int]) -> None:
        self._original = original
        self._local_ids = local_ids
        self.instructions: dict[int, bytes] = {}

    def add(
        self, opcode: str, shape: bytes, operands: list[int], *rest: bytes, is_last: bool = False
    ) -> int:
        identity = self._original.integer(Instruction.ID)
        if not is_last:
            identity = identity & ~hlo.LOCAL_ID | next(self._local_ids)
        head = hlo.instruction(identity, opcode, shape, operands)
        self.instructions[identity] = head + b"".join(rest)
        return identity

    def element(self, source: int, index: int, shape: bytes, is_last: bool = False) -> int:
        position = field(Instruction.TUPLE_INDEX, index)
        return self.add("get-tuple-element", shape, [source], position, is_last=is_last)

    def fence(self, operand: int, replicas: int, reducer: int) -> int:
        """XLA's runtime keeps the order of collectives, and not that of custom calls. So a chain
        of them sits between two real all-reduces, in which each device is alone."""
        alone = fields(Instruction.GROUPS, (field(1, replica) for replica in range(replicas)))
        return self.add("all-reduce", _S32, [operand], alone, field(Instruction.CALLS, reducer))

    def first_link(self) -> int:
        literal = field(Instruction.LITERAL, field(Literal.SHAPE, _S32) + field(Literal.S32S, 0))
        return self.add("constant", _S32, [], literal)

    def position(self) -> list[int]:
        """The machine code is the same on every device, so it must ask where it runs."""
        return [self.add(opcode, _U32, []) for opcode in ("replica-id", "partition-id")]

    def build(self, before: int, position: list[int], site: bytes) -> int:
        """The call runs after the link `before`, and the result is the next link."""
        config = '{site = "\\' + site.hex("\\") + '"}'
        shape = self._original.child(Instruction.SHAPE)
        results = shape.blobs(Shape.ELEMENTS) or [shape.data]
        call = self.add(
            "custom-call",
            field(Shape.TYPE, hlo.TUPLE) + fields(Shape.ELEMENTS, [*results, _S32]),
            [before, *position, *self._original.integers(Instruction.OPERANDS)],
            field(Instruction.CALL_TARGET, gate.CALL_TARGET.encode()),
            field(Instruction.BACKEND_CONFIG, config.encode()),
            field(Instruction.HAS_SIDE_EFFECT, True),
            field(Instruction.API_VERSION, _TYPED_FFI),
        )
        after = self.element(call, len(results), _S32)
        if Shape.ELEMENTS in shape:
            elements = [self.element(call, index, result) for index, result in enumerate(results)]
            self.add("tuple", shape.data, elements, is_last=True)
        else:
            self.element(call, 0, shape.data, is_last=True)
        return after


def _chain_ends(schedule: list[Proto]) -> set[int]:
    """The last collective, and those before an instruction that may have collectives inside.

    A fence at each would do too, but loading a program takes time cubic in their number.
    """
    ends = set()
    is_end = True
    for instruction in reversed(schedule):
        opcode = instruction.text(Instruction.OPCODE)
        if opcode in collectives.OPCODES:
            if is_end:
                ends.add(instruction.integer(Instruction.ID))
            is_end = False
        elif opcode in _CALLERS:
            is_end = True
    return ends


def _has_collectives(computation: Proto) -> bool:
    opcodes = map(hlo.opcode, computation.blobs(Computation.INSTRUCTIONS))
    return not collectives.OPCODES.isdisjoint(opcodes)


def _adder(identity: int) -> bytes:
    """The computation with which a fence would reduce."""
    first, second, total = (identity << 32 | local for local in range(3))
    instructions = [
        hlo.instruction(first, "parameter", _S32) + field(Instruction.PARAMETER_NUMBER, 0),
        hlo.instruction(second, "parameter", _S32) + field(Instruction.PARAMETER_NUMBER, 1),
        hlo.instruction(total, "add", _S32, [first, second]),
    ]
    return (
        field(Computation.NAME, b"fence")
        + fields(Computation.INSTRUCTIONS, instructions)
        + field(Computation.ID, identity)
        + field(Computation.ROOT, total)
    )


def _sequence(computation: int, ids: list[int]) -> bytes:
    """An entry of a module's schedule."""
    return field(1, computation) + field(2, fields(1, ids))


class Compilation:
    def __init__(self, name: str, assignment: Assignment) -> None:
        self.module = Proto()  # as the compiler left it, with its collectives
        self.refusal: DeviceError | None = None  # which jaxlib would bury in a traceback
        self.has_collectives = False
        self._name = name
        self._assignment = assignment
        self._computations: dict[int, Proto] = {}
        self._schedule: dict[int, list[int]] = {}

    def _site(self, instruction: Proto, neighbours: dict[int, Proto]) -> bytes:
        operands = [
            shape
            for operand in instruction.integers(Instruction.OPERANDS)
            for shape in hlo.leaves(neighbours[operand & hlo.LOCAL_ID].child(Instruction.SHAPE))
        ]
        callees = instruction.integers(Instruction.CALLS)
        reducer = Reducer.of(callees[0], self._computations) if callees else None
        return collectives.encode_site(instruction, operands, reducer, self._assignment)

    def _rewrite_computation(self, identity: int, reducer: int | None) -> bytes:
        """Without a reducer for fences, all its collectives form one chain."""
        computation = self._computations[identity]
        by_id = {
            instruction.integer(Instruction.ID) & hlo.LOCAL_ID: instruction
            for instruction in computation.children(Computation.INSTRUCTIONS)
        }
        local_ids = itertools.count(max(by_id) + 1)
        rewritten: dict[int, bytes] = {}
        schedule = [by_id[scheduled & hlo.LOCAL_ID] for scheduled in self._schedule[identity]]
        ends = _chain_ends(schedule)
        replicas = len(self._assignment)
        link = None
        position: list[int] = []
        for instruction in schedule:
            if instruction.text(Instruction.OPCODE) in collectives.OPCODES:
                splice = _Splice(instruction, local_ids)
                position = position or splice.position()
                if link is None:
                    link = splice.first_link()
                    if reducer is not None:
                        link = splice.fence(link, replicas, reducer)
                link = splice.build(link, position, self._site(instruction, by_id))
                if reducer is not None and instruction.integer(Instruction.ID) in ends:
                    splice.fence(link, replicas, reducer)
                    link = None
                rewritten.update(splice.instructions)
            else:
                rewritten[instruction.integer(Instruction.ID)] = instruction.data
        self._schedule[identity] = list(rewritten)
        others = computation.without(Computation.INSTRUCTIONS)
        return others + fields(Computation.INSTRUCTIONS, rewritten.values())

    def rewrite(self, module: Proto) -> bytes | None:
        self.module = Proto(field(Module.NAME, self._name.encode()) + module.without(Module.NAME))
        if self._assignment.size == 1 and ragged.OPCODE.encode() not in module.data:
            return None
        self._computations = {
            computation.integer(Computation.ID): computation
            for computation in module.children(Module.COMPUTATIONS)
        }
        self._schedule = {
            entry.integer(1): entry.child(2).integers(1)
            for entry in module.child(Module.SCHEDULE).children(1)
        }
        affected = {key for key, each in self._computations.items() if _has_collectives(each)}
        if not affected:
            return None
        self.has_collectives = True
        computations = []
        reducer = None
        if affected != {module.integer(Module.ENTRY_ID)}:
            reducer = max(self._computations) + 1
            computations.append(_adder(reducer))
            self._schedule[reducer] = [reducer << 32 | local for local in range(3)]
        computations += [
            self._rewrite_computation(key, reducer) if key in affected else each.data
            for key, each in self._computations.items()
        ]
        sequences = itertools.starmap(_sequence, self._schedule.items())
        return (
            module.without(Module.COMPUTATIONS, Module.SCHEDULE)
            + fields(Module.COMPUTATIONS, computations)
            + field(Module.SCHEDULE, fields(1, sequences))
        )


# The pass serves the whole process from jaxlib's threads, so it tells programs apart by name.
_in_progress: dict[str, Compilation] = {}


def _run_pass(data: bytes) -> bytes | None:
    module = Proto(data)
    if not (compilation := _in_progress.get(module.text(Module.NAME))):
        return None
    try:
        return compilation.rewrite(module)
    except DeviceError as error:
        compilation.refusal = error
        raise


private.add_last_pass("detour", _run_pass)


@contextmanager
def around_collectives(module: ir.Module, assignment: Assignment) -> Iterator[Compilation]:
    """The module must compile inside this."""
    key = f"program_{id(module)}"
    compilation = Compilation(editing.rename(module, key), assignment)
    _in_progress[key] = compilation
    try:
        yield compilation
    except Exception as error:
        raise compilation.refusal or error from None
    finally:
        del _in_progress[key]
