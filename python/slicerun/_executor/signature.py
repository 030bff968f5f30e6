"""Where a program's arguments and results are said to lie: in which memory, and in which layout.

The CPU has one memory, and the executor keeps every array row-major. Both are therefore taken out
of the program, and come back only in what the framework is told.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from jaxlib.mlir import ir

from . import editing, layouts, private
from .hlo import ProgramShape, Shape
from .proto import Proto, field, fields

_MEMORY_KINDS = ("device", "pinned_host", "unpinned_host")  # numbered as in the plugin
_MEMORY_SPACE = 8  # a field of XLA's LayoutProto
_HOST_SPACE = 5
_LAYOUT = "mhlo.layout_mode"


class Place(NamedTuple):
    memory: int = 0
    layout: str = ""  # as XLA prints it; empty for row-major


Places = Mapping[int, Place]  # by position; those that are left out are row-major, in HBM


class Signature(NamedTuple):
    arguments: Places
    results: Places


def _attribute_lists(function: Any, name: str, count: int) -> list[dict[str, Any]]:
    if name not in function.attributes:
        return [{} for _ in range(count)]
    return [editing.named(ir.DictAttr(item)) for item in function.attributes[name]]


def _choose_layouts(
    main: Any, arguments: list[dict[str, Any]], results: list[dict[str, Any]]
) -> None:
    def mode(attributes: dict[str, Any]) -> str:
        return str(getattr(attributes.get(_LAYOUT), "value", "default"))

    given = [layout if layout.startswith("{") else "" for layout in map(mode, arguments)]
    operations = main.body.blocks[0].operations
    for attributes, value in zip(results, operations[len(operations) - 1].operands, strict=True):
        if mode(attributes) == "auto" and isinstance(value.type, ir.RankedTensorType):
            attributes[_LAYOUT] = ir.StringAttr.get(layouts.automatic(value, given) or "default")


def _take_place(attributes: dict[str, Any], tensor: Any) -> Place:
    memory = getattr(attributes.pop("mhlo.memory_kind", None), "value", "device")
    layout = getattr(attributes.pop(_LAYOUT, None), "value", "default")
    if layout in ("default", "auto", "{}"):  # the last is a scalar's, which XLA cannot parse
        layout = ""
    elif ":" not in layout and 1 < (bits := getattr(tensor.element_type, "width", 8)) < 8:
        layout = f"{layout[:-1]}:E({bits})}}"  # JAX expects to be told that these are packed
    return Place(_MEMORY_KINDS.index(memory), layout)


def take_from(main: Any, donors: set[int]) -> Signature:
    """Also marks the donors."""
    arguments = _attribute_lists(main, "arg_attrs", len(main.type.inputs))
    results = _attribute_lists(main, "res_attrs", len(main.type.results))
    for index in donors:
        arguments[index]["jax.buffer_donor"] = ir.BoolAttr.get(True)
    _choose_layouts(main, arguments, results)
    taken = []
    for name, lists, types in (
        ("arg_attrs", arguments, main.type.inputs),
        ("res_attrs", results, main.type.results),
    ):
        places = enumerate(map(_take_place, lists, types))
        taken.append({index: place for index, place in places if place != Place()})
        main.attributes[name] = ir.ArrayAttr.get([ir.DictAttr.get(a) for a in lists])
    return Signature(*taken)


def _label(data: bytes, place: Place) -> bytes:
    shape = Proto(data)
    if Shape.LAYOUT not in shape:  # a token
        return data
    layout = shape.blob(Shape.LAYOUT)
    if place.layout:
        sizes = ",".join(map(str, shape.integers(Shape.SIZES)))
        layout = Proto(private.shape_proto(f"f32[{sizes}]{place.layout}")).blob(Shape.LAYOUT)
    if place.memory:
        layout += field(_MEMORY_SPACE, _HOST_SPACE)
    return shape.without(Shape.LAYOUT) + field(Shape.LAYOUT, layout)


def _label_each(shapes: Sequence[bytes], places: Places) -> list[bytes]:
    return [_label(shape, places[i]) if i in places else shape for i, shape in enumerate(shapes)]


def labelled(program_shape: Proto, signature: Signature) -> bytes:
    """XLA's ProgramShapeProto, from which a framework learns the layouts."""
    parameters = _label_each(program_shape.blobs(ProgramShape.PARAMETERS), signature.arguments)
    result = program_shape.child(ProgramShape.RESULT)
    if Shape.ELEMENTS in result:
        elements = _label_each(result.blobs(Shape.ELEMENTS), signature.results)
        whole = result.without(Shape.ELEMENTS) + fields(Shape.ELEMENTS, elements)
    else:
        (whole,) = _label_each([result.data], signature.results)
    return (
        program_shape.without(ProgramShape.PARAMETERS, ProgramShape.RESULT)
        + fields(ProgramShape.PARAMETERS, parameters)
        + field(ProgramShape.RESULT, whole)
    )
