"""Finds the outputs of a program that its small true inputs decide, and all that feeds them."""

from __future__ import annotations

import collections
import functools
import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from .. import editing, operations, private, wire
from ..custom_calls import SUBSTITUTES
from . import flow, peers

_COMPUTABLE = re.compile(
    r"""(stablehlo|chlo|mhlo)\.(?!recv|infeed|async).* | sdy\.constant
    | Qr | Eigh | ProductOfElementaryHouseholderReflectors | TopK | ApproxTopK | AllocateBuffer""",
    re.VERBOSE,
)


def _bytes(kind: Any) -> float:
    if isinstance(kind, ir.TupleType):
        return sum(_bytes(kind.get_type(index)) for index in range(kind.num_types))
    if not isinstance(kind, ir.RankedTensorType):
        return math.inf
    sizes = kind.shape
    if not kind.has_static_shape:
        sizes = map(max, sizes, stablehlo.TypeExtensions(kind.encoding).bounds)
    bits: int = getattr(kind.element_type, "width", 64)
    return int(math.prod(sizes)) * math.ceil(bits / 8)


def _simplify(module: ir.Module) -> None:
    """Takes out the wrappers and hints that make no difference to a value."""
    for call in editing.find(module, flow.CUSTOM_CALL):
        operations.make_plain(call, flow.name_of(call))
    for composite in editing.find(module, "stablehlo.composite"):
        operations.adapt_composite(module, composite)
    for composite in editing.find(module, "stablehlo.composite"):
        editing.replace_with_call(composite, composite.attributes["decomposition"].value)


def _inline(module: ir.Module) -> None:
    symbols = ir.SymbolTable(module.operation)

    @functools.cache
    def without_calls(name: str) -> Any:
        function = symbols[name].operation
        for call in editing.find(function, "func.call"):
            callee = without_calls(call.attributes["callee"].value)
            editing.replace(call, private.inline(callee, call))
        return function

    without_calls("main")


def _reach(starts: Iterable[Any], neighbours: Callable[[Any], Iterable[Any]]) -> set[Any]:
    found = set(starts)
    waiting = list(found)
    while waiting:
        fresh = set(neighbours(waiting.pop())) - found
        found |= fresh
        waiting += fresh
    return found


class Dependence:
    """It looks no further back than the first large array, and so sees little of a large step."""

    def __init__(self, module: ir.Module) -> None:
        _simplify(module)
        _inline(module)
        self.module = module
        main = ir.SymbolTable(module.operation)["main"]
        self.block = main.regions[0].blocks[0]
        self.arguments = list(self.block.arguments)
        self.outputs = list(flow.returned(main, 0))
        if len(self.outputs) == 1 and isinstance(self.outputs[0].type, ir.TupleType):
            self.outputs = _elements(self.outputs[0], self.block)
        self._bytes = functools.cache(_bytes)
        self._sources: dict[Any, Sequence[Any]] = {}
        self._users: dict[Any, list[Any]] = collections.defaultdict(list)
        self._unknowable: list[Any] = []
        _reach(self.outputs, self._visit)

    def _visit(self, value: Any) -> Sequence[Any]:
        is_small = self._bytes(value.type) <= wire.REHEARSED_BYTES
        sources = self._find_sources(value) if is_small else None
        if sources is None:
            self._unknowable.append(value)
            return ()
        self._sources[value] = sources
        for source in sources:
            self._users[source].append(value)
        return sources

    def _find_sources(self, value: Any) -> Sequence[Any] | None:
        """None if it cannot be computed here. A loop's result stands for all that it carries."""
        operation, index, is_argument = flow.origin(value)
        name = flow.name_of(operation)
        if name == "func.func":
            return []
        if name == flow.WHILE:
            if is_argument:
                return [operation.results[index]]
            ends = flow.returned(operation, 0)[0], flow.returned(operation, 1)[index]
            return [operation.operands[index], *ends]
        if name in flow.BRANCHES:
            branches = range(len(operation.regions))
            return [operation.operands[0], *(flow.returned(operation, b)[index] for b in branches)]
        if name == flow.MANUAL:
            end = (operation.operands if is_argument else flow.returned(operation, 0))[index]
            return [end] if peers.can_spread(operation, self._bytes(end.type)) else None
        if name in peers.COLLECTIVES:
            can_meet = peers.can_meet(operation, self._bytes(operation.operands[index].type))
            return [operation.operands[index]] if can_meet else None
        if (alias := flow.alias_of(operation, index)) is not None:
            return [alias]
        is_computable = name in SUBSTITUTES or _COMPUTABLE.fullmatch(name)
        return [*operation.operands, *flow.captured(operation)] if is_computable else None

    def true_outputs(self, stand_ins: Iterable[int]) -> tuple[int, ...]:
        """`stand_ins` are the numbers of arguments."""
        starts = [*self._unknowable, *(self.arguments[index] for index in stand_ins)]
        spoiled = _reach(starts, lambda value: self._users.get(value, ()))
        return tuple(index for index, value in enumerate(self.outputs) if value not in spoiled)

    def needs(self, values: Iterable[Any], known: Iterable[Any] = ()) -> set[Any]:
        """The values, and all that they are computed from, back to those that are `known`."""
        ends = set(known)
        return _reach(values, lambda value: () if value in ends else self._sources[value])


def _elements(whole: Any, block: Any) -> list[Any]:
    with ir.InsertionPoint(editing.terminator(block)):
        return [stablehlo.get_tuple_element(whole, index) for index in range(whole.type.num_types)]
