"""Copies what feeds some outputs of a program into a program for one device, unpartitioned."""

from __future__ import annotations

import collections
import functools
from collections.abc import Callable, Iterable, MutableMapping, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import func, stablehlo

from .. import editing, rewrite
from ..placement import Placement
from . import flow, peers
from .dependence import Dependence

_SHARDINGS = ("mhlo.sharding", "sdy.sharding")
_POSITIONS = {"stablehlo.replica_id": jnp.floor_divide, "stablehlo.partition_id": jnp.remainder}


def _constant(value: int) -> Any:
    return stablehlo.constant(ir.DenseElementsAttr.get(np.array(value, np.int32)))


def _fill(region: Any, types: Sequence[Any], body: Callable[..., Sequence[Any]]) -> None:
    block = region.blocks.append(*types)
    with ir.InsertionPoint(block):
        stablehlo.return_(list(body(*block.arguments)))


def _loop(
    first: Sequence[Any], goes_on: Callable[..., Sequence[Any]], body: Callable[..., Sequence[Any]]
) -> Sequence[Any]:
    types = [value.type for value in first]
    loop = ir.Operation.create(flow.WHILE, types, list(first), regions=2)
    _fill(loop.regions[0], types, goes_on)
    _fill(loop.regions[1], types, body)
    return list(loop.results)


class _Scope:
    """Knows the copy of each value, as one device computes it."""

    def __init__(
        self,
        writer: _Writer,
        needed: set[Any],
        device: Any,
        copies: MutableMapping[Any, Any],
    ) -> None:
        self._writer = writer
        self._needed = needed
        self._device = device
        self.copies = copies

    def _inner(self, copies: Iterable[tuple[Any, Any]] = ()) -> _Scope:
        known = collections.ChainMap(dict(copies), self.copies)
        return _Scope(self._writer, self._needed, self._device, known)

    def copy_block(self, block: Any, wanted: Iterable[Any]) -> list[Any]:
        for operation in block.operations:
            results = operation.results
            indices = [
                index
                for index, result in enumerate(results)
                if result in self._needed and result not in self.copies
            ]
            if indices:
                copies = self._copy(operation.operation, indices)
                self.copies.update(zip((results[index] for index in indices), copies, strict=True))
        return [self.copies[value] for value in wanted]

    def _copy(self, operation: Any, indices: list[int]) -> Sequence[Any]:
        name, writer = operation.name, self._writer
        if name == flow.WHILE:
            return self._copy_loop(operation, indices)
        if name in flow.BRANCHES:
            return self._copy_branches(operation, indices)
        if name == flow.MANUAL:
            return self._copy_manual(operation, indices)
        if name in peers.COLLECTIVES or name == peers.EXCHANGE:
            return self._meet_equals(operation, indices)
        if name in _POSITIONS:
            count = writer.placement.partitions
            return [writer.call(lambda at: jnp.uint32(_POSITIONS[name](at, count)), self._device)]
        if flow.alias_of(operation, indices[0]) is not None:
            return [self.copies[flow.alias_of(operation, index)] for index in indices]
        if name == "sdy.constant":
            return [stablehlo.constant(operation.attributes["value"])]
        results = self._clone(operation).results
        return [results[index] for index in indices]

    def _meet_equals(self, collective: Any, indices: list[int]) -> Sequence[Any]:
        writer, count = self._writer, self._writer.placement.ranks.size
        operands = [self.copies.get(operand) for operand in collective.operands]
        if collective.name == peers.EXCHANGE:
            choose = functools.partial(peers.piece_from_equals, collective, count)
            return [writer.call(choose, self._device, *operands)] * len(indices)
        receive = functools.partial(peers.from_equals, collective)
        return [
            writer.call(functools.partial(receive, index, count), operands[index], self._device)
            for index in indices
        ]

    def _clone(self, operation: Any) -> Any:
        copy = operation.clone()
        for part in [copy, *flow.inside(copy)]:
            for index, operand in enumerate(list(part.operands)):
                part.operands[index] = self.copies.get(operand, operand)
            for attribute in _SHARDINGS:
                if attribute in part.attributes:
                    del part.attributes[attribute]
        for hint in editing.find(copy, "sdy.sharding_constraint"):
            editing.replace(hint, hint.operands)
        if "called_computations" in copy.attributes:
            for callee in copy.attributes["called_computations"]:
                self._writer.take_function(callee.value)
        return copy

    def _copy_loop(self, loop: Any, indices: list[int]) -> Sequence[Any]:
        def copy_region(region: int, ends: Sequence[int], *carried: Any) -> list[Any]:
            block, returned = loop.regions[region].blocks[0], flow.returned(loop, region)
            inner = self._inner(zip((block.arguments[index] for index in indices), carried))
            return inner.copy_block(block, (returned[index] for index in ends))

        return _loop(
            [self.copies[loop.operands[index]] for index in indices],
            functools.partial(copy_region, 0, [0]),
            functools.partial(copy_region, 1, indices),
        )

    def _copy_branches(self, choice: Any, indices: list[int]) -> Sequence[Any]:
        types = [choice.results[index].type for index in indices]
        selector = self.copies[choice.operands[0]]
        copy = ir.Operation.create(choice.name, types, [selector], regions=len(choice.regions))
        for number, region in enumerate(choice.regions):
            ends = [flow.returned(choice, number)[index] for index in indices]
            branch = functools.partial(self._inner().copy_block, region.blocks[0], ends)
            _fill(copy.regions[number], [], branch)
        return list(copy.results)

    def _copy_manual(self, manual: Any, indices: list[int]) -> Sequence[Any]:
        """Each collective, and then the end, gets a loop over the devices for its operands."""
        block = manual.regions[0].blocks[0]
        # What gives a device each value that it does not compute, and from which array.
        given: dict[Any, tuple[Callable[..., Any], Any]] = {
            value: (functools.partial(peers.argument, manual, i), self.copies[manual.operands[i]])
            for i, value in enumerate(block.arguments)
            if value in self._needed
        }
        for operation in (each.operation for each in block.operations):
            if operation.name in peers.COLLECTIVES:
                pairs = [
                    p for p in zip(operation.results, operation.operands) if p[0] in self._needed
                ]
                stacks = self._stack(manual, given, [operand for _, operand in pairs])
                receive = functools.partial(peers.from_stack, operation)
                given.update((result, (receive, s)) for (result, _), s in zip(pairs, stacks))
        stacks = self._stack(manual, given, [flow.returned(manual, 0)[index] for index in indices])
        return [
            self._writer.call(functools.partial(peers.result, manual, index), stack)
            for index, stack in zip(indices, stacks)
        ]

    def _stack(
        self, manual: Any, given: dict[Any, tuple[Callable[..., Any], Any]], values: list[Any]
    ) -> Sequence[Any]:
        if not values:
            return []
        writer, count = self._writer, peers.device_count(manual)
        needed = writer.dependence.needs(values, known=given)

        def goes_on(device: Any, *_stacks: Any) -> list[Any]:
            below = stablehlo.ComparisonDirectionAttr.get("LT")
            return [stablehlo.compare(device, _constant(count), below)]

        def turn(device: Any, *stacks: Any) -> list[Any]:
            copies = {v: writer.call(*how, device) for v, how in given.items() if v in needed}
            scope = _Scope(writer, needed, device, copies)
            own = scope.copy_block(manual.regions[0].blocks[0], values)
            updated = (writer.call(_put_row, *each, device) for each in zip(stacks, own))
            return [stablehlo.add(device, _constant(1)), *updated]

        empty = [
            writer.call(functools.partial(jnp.zeros, (count, *array.shape), array.dtype))
            for array in map(editing.array_type, values)
        ]
        return _loop([_constant(0), *empty], goes_on, turn)[1:]


def _put_row(stack: Any, row: Any, index: Any) -> Any:
    return lax.dynamic_update_index_in_dim(stack, row, index, 0)


class _Writer:
    def __init__(self, dependence: Dependence, placement: Placement) -> None:
        self.dependence = dependence
        self.placement = placement
        self.module = ir.Module.create()

    def take_function(self, name: str) -> None:
        if name not in ir.SymbolTable(self.module.operation):
            function = ir.SymbolTable(self.dependence.module.operation)[name]
            function.operation.clone(ir.InsertionPoint(self.module.body))

    def call(self, function: Callable[..., Any], *operands: Any) -> Any:
        return editing.call_traced(self.module, function, *operands)[0]


def extract(
    dependence: Dependence, outputs: Sequence[int], placement: Placement
) -> tuple[ir.Module, list[int]]:
    """The new program takes the device's position, and then the arguments that are listed."""
    wanted = [dependence.outputs[index] for index in outputs]
    needed = dependence.needs(wanted)
    taken = {index: value for index, value in enumerate(dependence.arguments) if value in needed}
    writer = _Writer(dependence, placement)
    inputs = [editing.tensor_type((), np.int32), *(value.type for value in taken.values())]
    with ir.InsertionPoint(writer.module.body):
        main = func.FuncOp("main", (inputs, [value.type for value in wanted]))
    with ir.InsertionPoint(main.add_entry_block()):
        device, *arguments = main.arguments
        scope = _Scope(writer, needed, device, dict(zip(taken.values(), arguments)))
        func.ReturnOp(scope.copy_block(dependence.block, wanted))
    rewrite.adapt_for_cpu(writer.module, [], [])
    return writer.module, list(taken)
