"""Puts calls of `hooks` where Python code may name CUDA or ask about it. Lines stay as they are."""

from __future__ import annotations

import ast
import copy
from typing import Any

KEYWORDS = frozenset(
    [
        "device",
        "device_type",
        "device_id",
        "device_ids",
        "devices",
        "device_map",
        "output_device",
        "map_location",
    ]
)
# By the last part of their names, since most are methods or have several homes.
_TAKE_DEVICE_FIRST = frozenset(
    [
        "to",
        "to_empty",
        "set_default_device",
        "get_device_module",
        "Generator",
        "Stream",
        "Event",
        "autocast",
        "is_autocast_available",
        "is_autocast_enabled",
        "set_autocast_enabled",
        "get_autocast_dtype",
        "set_autocast_dtype",
        "init_device_mesh",
        "DeviceMesh",
        "get_default_backend_for_device",
    ]
)
# The keys of facade.COUNTERPARTS.
_REPLACED = (
    "torch.cuda",
    "torch.accelerator.current_device_index",
    "torch.accelerator.device_count",
    "torch.accelerator.device_index",
    "torch.accelerator.set_device_index",
    "torch.set_default_tensor_type",
    "torch.backends.cuda.sdp_kernel",
    "torch.nn.attention.sdpa_kernel",
    "torch.get_autocast_gpu_dtype",
    "torch.is_autocast_enabled",
    "torch.profiler.ProfilerActivity.CUDA",
)
_GPU_PACKAGES = frozenset(
    [
        "flash_attn",
        "flash_attn_interface",
        "bitsandbytes",
        "xformers",
        "apex",
        "cupy",
        "pycuda",
        "transformer_engine",
        "unsloth",
    ]
)
_CUDA_WORDS = ("cuda", "nccl")


def builtin_name(hook: str) -> str:
    """Each is a builtin while the flag is on, so that no module's globals change."""
    return f"__cuda_{hook}__"


def _hook(name: str, *arguments: ast.expr | str) -> ast.Call:
    values = [ast.Constant(a) if isinstance(a, str) else a for a in arguments]
    return ast.Call(ast.Name(builtin_name(name), ast.Load()), values, [])


def _is_repeatable(node: ast.AST) -> bool:
    """Whether it may be evaluated twice."""
    if isinstance(node, ast.Call):
        return isinstance(node.func, ast.Name) and node.func.id == "super"
    if isinstance(node, ast.Attribute):
        return _is_repeatable(node.value)
    return isinstance(node, ast.Name)


def _names_cuda(node: ast.AST) -> bool:
    if isinstance(node, (ast.Tuple, ast.List, ast.Set)):
        return any(map(_names_cuda, node.elts))
    if isinstance(node, ast.JoinedStr):
        return any(map(_names_cuda, node.values[:1]))
    if isinstance(node, ast.Attribute):
        return node.attr == "NCCL"
    text = node.value if isinstance(node, ast.Constant) else None
    return isinstance(text, str) and text.startswith(_CUDA_WORDS)


def _bindings(node: ast.AST) -> dict[str, str]:
    """For an import, the full name of what each of its names stands for."""
    if isinstance(node, ast.Import):
        return {alias.asname: alias.name for alias in node.names if alias.asname}
    if isinstance(node, ast.ImportFrom) and not node.level:
        return {a.asname or a.name: f"{node.module}.{a.name}" for a in node.names if a.name != "*"}
    return {}


def _counterpart(name: str) -> ast.expr | None:
    for replaced in _REPLACED:
        if f"{name}.".startswith(f"{replaced}."):
            found: ast.expr = _hook("counterpart", replaced)
            for part in name[len(replaced) :].split(".")[1:]:
                found = ast.Attribute(found, part, ast.Load())
            return found
    return None


class _Rewriter(ast.NodeTransformer):
    def __init__(self, tree: ast.Module) -> None:
        self._origins: dict[str, str] = {}
        for node in ast.walk(tree):
            self._origins.update(_bindings(node))

    def _full_name(self, node: ast.AST) -> str:
        if isinstance(node, ast.Attribute):
            return f"{self._full_name(node.value)}.{node.attr}"
        return self._origins.get(node.id, node.id) if isinstance(node, ast.Name) else ""

    def _around_import(self, node: ast.stmt, modules: list[str]) -> list[ast.stmt]:
        packages = sorted({module.partition(".")[0] for module in modules} & _GPU_PACKAGES)
        statements = [*(ast.Expr(_hook("refuse_import", name)) for name in packages), node]
        for name, origin in _bindings(node).items():
            if counterpart := _counterpart(origin):
                statements.append(ast.Assign([ast.Name(name, ast.Store())], counterpart))
        return [ast.copy_location(statement, node) for statement in statements]

    def visit_Import(self, node: ast.Import) -> list[ast.stmt]:
        return self._around_import(node, [alias.name for alias in node.names])

    def visit_ImportFrom(self, node: ast.ImportFrom) -> list[ast.stmt]:
        return self._around_import(node, [node.module] if node.module and not node.level else [])

    def visit_match_case(self, node: Any) -> Any:
        """A pattern may hold no call."""
        pattern, node.pattern = node.pattern, None
        self.generic_visit(node)
        node.pattern = pattern
        return node

    def visit_Attribute(self, node: ast.Attribute, is_called: bool = False) -> ast.expr:
        name = self._full_name(node)
        self.generic_visit(node)
        if not isinstance(node.ctx, ast.Load):
            return node
        if name in _REPLACED:
            return ast.copy_location(_hook("counterpart", name), node)
        if node.attr == "is_cuda" and not is_called:
            return ast.copy_location(_hook("is_cuda", node.value), node)
        if node.attr in ("type", "index") and not is_called:
            node.value = _hook("device_as_cuda", node.value)
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        sides = [node.left, *node.comparators]
        if any(map(_names_cuda, sides)):
            node.left, *node.comparators = (
                side if _names_cuda(side) else _hook("text_as_cuda", side) for side in sides
            )
        return node

    def _visit_parts(self, call: ast.Call) -> None:
        is_method = isinstance(call.func, ast.Attribute)
        call.func = self.visit_Attribute(call.func, True) if is_method else self.visit(call.func)  # type: ignore[arg-type]
        call.args = list(map(self.visit, call.args))
        call.keywords = list(map(self.visit, call.keywords))

    def visit_Call(self, node: ast.Call) -> ast.expr:
        name = self._full_name(node.func)
        first = self._full_name(node.args[0]) if node.args else ""
        is_partial = name == "functools.partial" and bool(node.args)
        is_repeatable = _is_repeatable(node.args[0] if is_partial else node.func)
        self._visit_parts(node)
        if name == "torch.device":
            return ast.copy_location(_hook("device", node), node)
        if name == "getattr" and first == "torch":
            return ast.copy_location(_hook("module_as_cuda", node), node)
        is_test = isinstance(node.func, ast.Attribute) and node.func.attr == "startswith"
        if is_test and any(map(_names_cuda, node.args)):
            node.func.value = _hook("text_as_cuda", node.func.value)  # type: ignore[attr-defined]
        callee = node.args[0] if is_partial else node.func
        _map_arguments(node, name, callee if is_repeatable else ast.Constant(None))
        return node


def _map_arguments(call: ast.Call, name: str, callee: ast.expr) -> None:
    """The hooks are shown the callee, and do not call it: the stack stays as the script has it."""

    def mapped(hook: str, *arguments: ast.expr | str) -> ast.expr:
        return _hook(hook, copy.deepcopy(callee), *arguments)

    if call.args and name.rpartition(".")[2] in _TAKE_DEVICE_FIRST:
        first = call.args[0]
        if isinstance(first, ast.Starred):
            first.value = mapped("arguments", first.value)
        else:
            call.args[0] = mapped("argument", "device", first)
    for keyword in call.keywords:
        if keyword.arg is None:
            keyword.value = mapped("keywords", keyword.value)
        elif keyword.arg in KEYWORDS:
            keyword.value = mapped("argument", keyword.arg, keyword.value)


def rewrite(tree: ast.Module) -> ast.Module:
    return ast.fix_missing_locations(_Rewriter(tree).visit(tree))  # type: ignore[no-any-return]
