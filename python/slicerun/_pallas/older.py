"""What differs in JAX 0.7.1, which torch_xla 2.9 asks for."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax._src import dtypes, tpu_custom_call
from jax._src.state import discharge
from jax._src.state.types import TransformedRef

from .._repairs.patch import Patch

IS_RUNNING = jax.__version_info__ < (0, 10, 2)

new_ref: Callable[[Any], Any] = getattr(jax, "new_ref", None) or jax.array_ref
bits_of: Callable[[Any], int] = getattr(dtypes, "itemsize_bits", None) or dtypes.bit_width

_PARTS_OF_A_COPY = 5


def accept_any_libtpu(patch: Patch, registration: Any) -> None:
    """The lowering looks for libtpu's build date, and takes a version without one for too old."""
    for module in registration.lowering, tpu_custom_call:
        patch.replace(module, "is_cloud_tpu_older_than", lambda *_: False)


def whole_array(mapping: Any) -> Any:
    return getattr(mapping, "array_aval", None) or mapping.array_shape_dtype


def bind(primitive: Any, operands: Sequence[Any], parameters: dict[str, Any]) -> Any:
    settings = primitive.get_bind_params(parameters)
    functions, settings = settings if isinstance(settings, tuple) else ((), settings)
    return primitive.bind(*functions, *operands, **settings)


def parts_of_copy(tree: Any, operands: Sequence[Any]) -> Sequence[Any]:
    """Source, target, two semaphores and device. Each of the four once came with its slices."""
    parts = list(tree.unflatten(operands))
    if len(parts) == _PARTS_OF_A_COPY:
        return parts
    pairs = zip(parts[::2], parts[1::2])
    return [*(TransformedRef(ref, slices) if slices else ref for ref, slices in pairs), parts[-1]]


def _repeat(_step: Any, operands: Sequence[Any], repeats: int, axis: int) -> list[Any]:
    """A TPU repeats the whole array, and JAX's portable version of this each element."""
    return [jnp.concatenate([operands[0]] * repeats, axis)]


def _masked_swap(_step: Any, operands: Sequence[Any], args_tree: Any, **_: Any) -> list[Any]:
    """JAX's portable version takes a view for the whole buffer."""
    buffer, slices, value, mask = args_tree.unflatten(operands)
    view = TransformedRef(buffer, tuple(slices))
    before = view[...]
    view[...] = value if mask is None else jnp.where(mask, value, before)
    return [before if mask is None else jnp.where(mask, before, value)]


RULES: dict[str, Any] = {"repeat": _repeat, "masked_swap": _masked_swap} if IS_RUNNING else {}


def while_loop(goes_on: Callable[[Any], Any], body: Callable[[Any], Any], first: Any) -> Any:
    """lax's own could not read a buffer in its condition, so the body computes that."""

    def with_verdict(carry: Any) -> tuple[Any, Any]:
        return goes_on(carry), carry

    return jax.lax.while_loop(
        lambda state: state[0], lambda state: with_verdict(body(state[1])), with_verdict(first)
    )[1]


def without_refs(function: Callable[..., Any]) -> Callable[..., Any]:
    """Later releases do this themselves when they lower a function."""
    if not IS_RUNNING:
        return function

    def pure(*arrays: Any) -> Any:
        traced = jax.make_jaxpr(function)(*arrays)
        return jax.core.eval_jaxpr(*discharge.discharge_state(traced.jaxpr, traced.consts), *arrays)

    return pure
