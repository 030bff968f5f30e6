"""The user's script, cut in two so that the TPU can be opened in between.

Scripts set variables and import libraries before they use the device, and that order matters. So
the prologue, which does nothing else, runs first; then the runtime starts; then the body runs.
"""

from __future__ import annotations
import __future__

import ast
import builtins
import importlib.machinery
import importlib.util
import os
import sys
import types
from collections.abc import Iterable
from typing import Any

from . import status

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_SETTINGS = {("os", "environ"), ("os", "putenv"), ("sys", "path"), ("warnings", "filterwarnings")}
_FUTURE_FLAGS = __future__.annotations.compiler_flag


def _is_setting(node: ast.AST) -> bool:
    return (
        isinstance(node, ast.Attribute)
        and isinstance(node.value, ast.Name)
        and (node.value.id, node.attr) in _SETTINGS
    )


def _belongs_to_prologue(statement: ast.stmt) -> bool:
    if isinstance(statement, (ast.Import, ast.ImportFrom, ast.Pass)):
        return True
    if isinstance(statement, ast.If) and not _is_guard(statement):
        return all(map(_belongs_to_prologue, statement.body + statement.orelse))
    if isinstance(statement, ast.Try):
        return all(map(_belongs_to_prologue, statement.body + statement.orelse))
    value = getattr(statement, "value", None)
    if isinstance(value, ast.Constant):
        return True
    if isinstance(statement, ast.Assign):
        return all(any(map(_is_setting, ast.walk(target))) for target in statement.targets)
    if isinstance(statement, ast.AugAssign):
        return any(map(_is_setting, ast.walk(statement.target)))
    is_call = isinstance(statement, ast.Expr) and isinstance(value, ast.Call)
    return is_call and any(map(_is_setting, ast.walk(value.func)))  # type: ignore[union-attr]


def _names_read(nodes: Iterable[ast.AST]) -> set[str]:
    return {
        node.id
        for root in nodes
        for node in ast.walk(root)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
    }


def _is_guard(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and "__name__" in _names_read([statement.test])


def _has_entry_point(statements: list[ast.stmt], function: str) -> bool:
    """Whether the script has a main guard, or its top level can come to call `function`."""
    if any(map(_is_guard, statements)):
        return True
    definitions = {s.name: s for s in statements if isinstance(s, _DEFINITIONS)}
    reached = _names_read(s for s in statements if not isinstance(s, _DEFINITIONS))
    while fresh := [definitions.pop(name) for name in reached & definitions.keys()]:
        reached |= _names_read(fresh)
    return function in reached


def _defines(statements: list[ast.stmt], function: str) -> bool:
    for statement in statements:
        if isinstance(statement, ast.FunctionDef) and statement.name == function:
            return True
        if isinstance(statement, ast.ImportFrom) and any(
            (alias.asname or alias.name) == function for alias in statement.names
        ):
            return True
    return False


class Script:
    def __init__(self, path: str, source: bytes | str, attributes: dict[str, Any]) -> None:
        self.path = path
        self.module = types.ModuleType("__main__")
        vars(self.module).update(attributes, __file__=path, __builtins__=builtins)
        self._statements = ast.parse(source, path).body
        length = 0
        while length < len(self._statements) and _belongs_to_prologue(self._statements[length]):
            length += 1
        self.prologue = self._compile(self._statements[:length], 0)
        self.body = self._compile(self._statements[length:], self.prologue.co_flags & _FUTURE_FLAGS)

    def _compile(self, statements: list[ast.stmt], flags: int) -> types.CodeType:
        code: types.CodeType = compile(ast.Module(statements, []), self.path, "exec", flags, True)
        return code

    def needs_call(self, function: str) -> bool:
        return _defines(self._statements, function) and not self.has_entry_point(function)

    def has_entry_point(self, function: str) -> bool:
        return _has_entry_point(self._statements, function)

    def only_defines(self) -> bool:
        """Whether running it would call nothing at the top level."""
        inert = (*_DEFINITIONS, ast.Assign, ast.AnnAssign)
        return any(isinstance(s, ast.FunctionDef) for s in self._statements) and all(
            isinstance(s, inert) or _belongs_to_prologue(s) for s in self._statements
        )


def from_file(path: str) -> Script:
    """As `python PATH` does."""
    if os.path.isdir(path):
        path = os.path.join(path, "__main__.py")
    sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
    path = os.path.abspath(path)
    loader = importlib.machinery.SourceFileLoader("__main__", path)
    return Script(path, loader.get_data(path), {"__loader__": loader, "__cached__": None})


def from_module(name: str) -> Script:
    """As `python -m NAME` does."""
    sys.path.insert(0, os.getcwd())
    try:
        spec = importlib.util.find_spec(name)
        if spec and spec.submodule_search_locations is not None:
            name += ".__main__"
            spec = importlib.util.find_spec(name)
    except ModuleNotFoundError as missing:
        if not f"{name}.".startswith(f"{missing.name}."):
            raise
        spec = None
    source = getattr(spec.loader, "get_source", lambda _: None)(name) if spec else None
    if not spec or not spec.origin or source is None:
        status.refuse(
            f"{sys.executable} has no Python source for the module {name}",
            "check the name, or choose another interpreter with --python",
        )
    sys.argv[0] = spec.origin
    attributes = {"__spec__": spec, "__loader__": spec.loader, "__package__": spec.parent}
    return Script(spec.origin, source, attributes)
