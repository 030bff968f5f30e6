"""Follows a value that the user's code has read from a device to the conditions that use it.

A float cannot be marked without changing what the script sees, so this reads the source instead.
It follows assignments, containers, arithmetic, and the user's own functions. It ignores the order
of statements, and so also finds a branch that lies beyond the rehearsal's few steps.
"""

from __future__ import annotations

import ast
import functools
import linecache
import os
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any, Tuple

Place = Tuple[str, int]
Slot = Tuple[Any, ...]  # the keys that lead to the value inside a container; () is the value itself

_ANY_KEY = object()
_MAX_DEPTH = 4
_MAX_NAMESAKES = 2

_READERS = {
    "array", "asarray", "bool", "cpu", "device_get", "evaluate", "float", "int", "isfinite",
    "isinf", "isnan", "item", "map", "mean", "numpy", "process_allgather", "to", "tolist",
    "tree_map",
}  # fmt: skip
_ARITHMETIC = _READERS | {
    "abs", "all", "allclose", "any", "average", "exp", "isclose", "max", "median", "min", "round",
    "sqrt", "stack", "sum", "tensor",
}  # fmt: skip
_TRUE_ATTRIBUTES = {"device", "dim", "dtype", "keys", "ndim", "numel", "shape", "size"}
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_CARRIERS = (ast.BinOp, ast.BoolOp, ast.UnaryOp, ast.IfExp, ast.Lambda, ast.Starred, ast.Await)
_COLLECTIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)

_OURS = os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + os.sep
_STANDARD = os.path.dirname(os.__file__) + os.sep

_parents: dict[ast.AST, ast.AST] = {}
_files: dict[ast.AST, str] = {}


def _is_users_file(file: str) -> bool:
    return not file.startswith(("<", _OURS, _STANDARD)) and "-packages" + os.sep not in file


def is_users(frame: FrameType) -> bool:
    """The package that was launched counts, wherever it is installed."""
    launched = (sys.modules["__main__"].__package__ or "__main__").partition(".")[0]
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    file = frame.f_code.co_filename
    return _is_users_file(file) or (package in (launched, "__main__") and _OURS not in file)


def caller_of_hook(frame: FrameType | None) -> FrameType | None:
    while frame and frame.f_code.co_filename.startswith(_OURS):
        frame = frame.f_back
    return frame


@functools.lru_cache(maxsize=None)
def _parse(file: str) -> ast.AST:
    try:
        tree = ast.parse("".join(linecache.getlines(file)))
    except (SyntaxError, ValueError):
        tree = ast.parse("")
    _files[tree] = file
    for node in ast.walk(tree):
        _parents.update(dict.fromkeys(ast.iter_child_nodes(node), node))
    return tree


def _enclosing(node: ast.AST, kinds: Any = ()) -> ast.AST:
    """The module, if nothing nearer is of those kinds."""
    while node in _parents:
        node = _parents[node]
        if isinstance(node, kinds):
            break
    return node


def _last_name(node: ast.AST) -> str | None:
    return getattr(node, "id", None) or getattr(node, "attr", None)


def _dotted(node: ast.AST) -> str | None:
    if isinstance(node, ast.Attribute):
        owner = _dotted(node.value)
        return owner and f"{owner}.{node.attr}"
    return getattr(node, "id", None)


def _key(node: Any) -> Any:
    node = node.value if type(node).__name__ == "Index" else node  # Python 3.8
    return node.value if isinstance(node, ast.Constant) else _ANY_KEY


@functools.lru_cache(maxsize=None)
def _definitions(name: str, own_file: str) -> list[Any]:
    """The user's functions of that name, unless there are too many to tell which is meant."""
    loaded = (getattr(module, "__dict__", {}).get("__file__") for module in [*sys.modules.values()])
    files = {own_file, *(f for f in loaded if isinstance(f, str) and _is_users_file(f))}
    found = [
        node
        for file in files
        if file.endswith(".py") and f"def {name}(" in "".join(linecache.getlines(file))
        for node in ast.walk(_parse(file))
        if isinstance(node, _FUNCTIONS) and node.name == name
    ]
    return found if len(found) <= _MAX_NAMESAKES else []


def _callees(call: ast.Call) -> list[Any]:
    file, name = _files[_enclosing(call)], _last_name(call.func) or ""
    found = _definitions(name, file)
    if found or not isinstance(call.func, ast.Name) or name in sys.modules["builtins"].__dict__:
        return found
    return _definitions("__call__", file)


class _Trail:
    def __init__(self) -> None:
        self.branches: set[Place] = set()
        self.returned: dict[ast.AST, set[Slot]] = {}
        self._seen: set[tuple[ast.AST, Slot]] = set()

    def follow(self, node: Any, slot: Slot) -> None:
        """`node` is an expression that has the value at `slot`."""
        if (node, slot) in self._seen or len(slot) > _MAX_DEPTH:
            return
        self._seen.add((node, slot))
        parent: Any = _parents[node]
        if node is getattr(parent, "test", None) or node in getattr(parent, "ifs", ()):
            if not slot:  # else it only asks whether a container is empty
                self.branches.add((_files[_enclosing(node)], node.lineno))
        elif isinstance(parent, ast.expr) and not isinstance(parent, ast.NamedExpr):
            self._follow_within(parent, node, slot)
        elif isinstance(parent, ast.keyword):
            self._pass(_parents[parent], parent, slot)
        elif isinstance(parent, ast.Return):
            self.returned.setdefault(_enclosing(node, _FUNCTIONS), set()).add(slot)
        elif node is getattr(parent, "iter", None):
            self._assign(parent.target, slot[1:])
        elif node is getattr(parent, "value", None) and not isinstance(parent, ast.Expr):
            for target in getattr(parent, "targets", None) or [getattr(parent, "target", None)]:
                self._assign(target, slot)
            if isinstance(parent, ast.NamedExpr):
                self.follow(parent, slot)

    def _follow_within(self, parent: Any, node: Any, slot: Slot) -> None:
        if isinstance(parent, _CARRIERS):
            self.follow(parent, slot)
        elif isinstance(parent, ast.Compare):
            if not isinstance(parent.ops[0], (ast.Is, ast.IsNot, ast.In, ast.NotIn)):
                self.follow(parent, slot)
        elif isinstance(parent, ast.Attribute):
            if parent.attr not in _TRUE_ATTRIBUTES:
                self.follow(parent, slot)
        elif isinstance(parent, ast.Subscript) and node is parent.value:
            key = _key(parent.slice)
            if not slot or _ANY_KEY in (key, slot[0]) or key == slot[0]:
                self.follow(parent, slot[1:])
        elif isinstance(parent, (ast.Tuple, ast.List)):
            self.follow(parent, (parent.elts.index(node), *slot))
        elif isinstance(parent, ast.Dict) and node in parent.values:
            self.follow(parent, (_key(parent.keys[parent.values.index(node)]), *slot))
        elif isinstance(parent, _COLLECTIONS):
            self.follow(parent, (_ANY_KEY, *slot))
        elif isinstance(parent, ast.Call) and node is parent.func:
            self.follow(parent, slot)
        elif isinstance(parent, ast.Call):
            self._pass(parent, node, slot)

    def _pass(self, call: Any, argument: Any, slot: Slot) -> None:
        name = _last_name(call.func)
        if name in _ARITHMETIC:
            self.follow(call, ())
            return
        if name == "append" and isinstance(call.func, ast.Attribute):
            self._assign(call.func.value, (_ANY_KEY, *slot))
        for function in _callees(call):
            names = [each.arg for each in function.args.args if each.arg not in ("self", "cls")]
            places = dict(zip(call.args, names))
            parameter = argument.arg if argument in call.keywords else places.get(argument)
            self._follow_uses(function, parameter, slot)
            for result in [*self.returned.get(function, ())]:
                self.follow(call, result)

    def _assign(self, target: Any, slot: Slot) -> None:
        if isinstance(target, (ast.Tuple, ast.List)):
            for index, part in enumerate(target.elts):
                if not slot or slot[0] in (index, _ANY_KEY):
                    self._assign(part, slot[1:])
        elif isinstance(target, ast.Subscript):
            self._assign(target.value, (_key(target.slice), *slot))
        elif isinstance(target, (ast.Name, ast.Attribute)):
            scopes = (*_FUNCTIONS, *_COLLECTIONS) if isinstance(target, ast.Name) else ast.ClassDef
            self._follow_uses(_enclosing(target, scopes), _dotted(target), slot)

    def _follow_uses(self, scope: ast.AST, name: str | None, slot: Slot) -> None:
        for node in _outside_of_shadows(scope, name):
            if name and _dotted(node) == name and isinstance(getattr(node, "ctx", None), ast.Load):
                self.follow(node, slot)


def _outside_of_shadows(scope: ast.AST, name: str | None) -> Iterator[ast.AST]:
    """All in the scope but the functions that have their own variable of that name."""
    for child in ast.iter_child_nodes(scope):
        if not (isinstance(child, (*_FUNCTIONS, ast.Lambda)) and _binds(child, name)):
            yield child
            yield from _outside_of_shadows(child, name)


def _binds(function: ast.AST, name: str | None) -> bool:
    return any(
        (isinstance(node, ast.arg) and node.arg == name)
        or (isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Store))
        for node in ast.walk(function)
    )


@functools.lru_cache(maxsize=None)
def _branches(stack: tuple[tuple[str, int], ...]) -> list[Place]:
    """`stack` has the user's frames, from the one that reads outward."""
    trail = _Trail()
    names: Any = _READERS
    slots: set[Slot] = {()}
    for file, line in stack:
        calls = [
            node
            for node in ast.walk(_parse(file))
            if isinstance(node, ast.Call)
            and node.lineno <= line <= (node.end_lineno or 0)
            and _last_name(node.func) in names
        ]
        for call in calls:
            for slot in slots:
                trail.follow(call, slot)
        function: Any = calls and _enclosing(calls[0], _FUNCTIONS)
        if not calls or function not in trail.returned:
            break
        names, slots = {function.name}, set(trail.returned[function])
    return sorted(trail.branches)


def branches_after(frame: FrameType | None) -> list[Place]:
    stack = []
    after_inline = False
    while frame:
        is_inline = frame.f_code.co_name.endswith(("comp>", "genexpr>", "lambda>"))
        was_inline, after_inline = after_inline, is_inline or (after_inline and not is_users(frame))
        if is_users(frame) and not was_inline:  # an inline frame has stood for its function's
            stack.append((frame.f_code.co_filename, frame.f_lineno))
        frame = frame.f_back
    return _branches(tuple(stack))
