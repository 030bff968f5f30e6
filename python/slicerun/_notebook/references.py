"""Follows what a function or a value refers to."""

from __future__ import annotations

import collections
import dis
import functools
import types
from collections.abc import Iterator
from typing import Any

import cloudpickle


def names_in(code: types.CodeType, *operations: str) -> Iterator[str]:
    """The names that these operations use, in nested functions too."""
    for instruction in dis.get_instructions(code):
        if instruction.opname in operations:
            yield instruction.argval
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from names_in(constant, *operations)


def is_sent_whole(value: object) -> bool:
    """Whether it is a function or a class that a task cannot import."""
    return isinstance(value, (type, types.FunctionType)) and (
        value.__module__ == "__main__"
        or "<" in value.__qualname__
        or value.__module__ in cloudpickle.list_registry_pickle_by_value()
    )


def _variables(function: types.FunctionType) -> dict[str, Any]:
    names = names_in(function.__code__, "LOAD_GLOBAL", "LOAD_NAME", "STORE_GLOBAL")
    variables = {name: function.__globals__.get(name) for name in names}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        if cell != types.CellType():  # not yet assigned
            variables[name] = cell.cell_contents
    return variables


def _parts(value: Any, path: str, user: str) -> Iterator[tuple[Any, str, str]]:
    """Each part, with the expression for it and the function that uses that expression."""
    if isinstance(value, (type, types.FunctionType, types.ModuleType)) and not is_sent_whole(value):
        return
    if isinstance(value, types.FunctionType):
        for name, variable in _variables(value).items():
            yield variable, name, value.__qualname__
        yield value.__defaults__, f"{value.__name__}.__defaults__", ""
    elif isinstance(value, types.MethodType):
        yield value.__self__, "self", value.__func__.__qualname__
    elif isinstance(value, functools.partial):
        for name in "func", "args", "keywords":
            yield getattr(value, name), f"{path}.{name}", user
    elif isinstance(value, (dict, list, tuple)):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield item, f"{path}[{key!r}]", user
    for name, attribute in getattr(value, "__dict__", {}).items():
        yield attribute, f"{path}.{name}", user
    yield type(value), type(value).__name__, ""


def describe(wanted: object, roots: dict[str, Any]) -> str:
    """Names `wanted` as its user would: "`log.lock` (of type lock, used by train)"."""
    kind = f"of type {type(wanted).__name__}"
    queue = collections.deque((value, name, "") for name, value in roots.items())
    seen = set()
    while queue:
        value, path, user = queue.popleft()
        if value is wanted:
            return f"`{path}` ({kind}{user and f', used by {user}'})"
        if id(value) not in seen:
            seen.add(id(value))
            queue.extend(_parts(value, path, user))
    return f"an object {kind}"
