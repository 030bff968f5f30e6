"""Every use of a private part of JAX or jaxlib. These change from one release to the next."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax._src.interpreters import mlir
from jax._src.lax.linalg import _lu_python
from jax._src.lib import _xla, jax_mlir_ext
from jaxlib import _jax, lapack, xla_client
from jaxlib.mlir import ir
from numpy.typing import NDArray

_LOOPBACK = "127.0.0.1"
_NEVER = 10**7  # seconds; the clients share a process, so heartbeats tell them nothing
_BEFORE_SCHEDULING, _AFTER_SCHEDULING = 0, 1
_CHECKS_RESULTS = "_skip_checks" in (_jax.array_result_handler.__doc__ or "")

# Newer releases would turn a traced function's larger constants into further arguments.
if hasattr(jax.config, "jax_embedded_constants_max_bytes"):
    jax.config.update("jax_embedded_constants_max_bytes", -1)

lu_decomposition: Callable[..., Any] = _lu_python
ir_context: Callable[[], Any] = mlir.make_ir_context
ir_type_of: Callable[[Any], Any] = mlir.dtype_to_ir_type


def start_coordinator(address: str, count: int) -> object:
    return _jax.get_distributed_runtime_service(address, count, heartbeat_timeout=_NEVER)


def cpu_client(address: str, rank: int, count: int) -> Any:
    """A client with one device. It returns when all `count` have joined."""
    coordinator = _jax.get_distributed_runtime_client(
        address, rank, heartbeat_timeout=_NEVER, shutdown_on_destruction=False
    )
    coordinator.connect()
    return xla_client.make_cpu_client(
        asynchronous=False,
        distributed_client=coordinator,
        node_id=rank,
        num_nodes=count,
        collectives=_jax.make_gloo_tcp_collectives(coordinator, hostname=_LOOPBACK),
        num_devices=1,
    )


def lone_cpu_client() -> Any:
    return xla_client.make_cpu_client(asynchronous=False, num_devices=1)


def device_list(devices: Sequence[Any]) -> Any:
    return _jax.DeviceList(tuple(devices))


def only_on(device: Any) -> Any:
    make = getattr(jax.sharding, "make_single_device_sharding", None)
    return (make or jax.sharding.SingleDeviceSharding)(device)


def adopt(array: NDArray[Any], sharding: Any, device: Any) -> Any:
    shape = jax.core.ShapedArray(array.shape, array.dtype)
    return _jax.batched_device_put(shape, sharding, [array], [device], enable_x64=True)


def result_wrapper(like: Any, sharding: Any) -> Any:
    """For `consume_with_handlers`. Its arrays can go to another program, or to `own_shard`."""
    unchecked = {"_skip_checks": True} if _CHECKS_RESULTS else {}
    return _jax.array_result_handler(like.aval, sharding, committed=True, **unchecked)


def own_shard(array: Any) -> Any:
    return array._arrays[0]


def cpu_options(options: bytes, device_ids: NDArray[Any], flags: Sequence[tuple[str, Any]]) -> Any:
    parsed = _jax.CompileOptions.ParseFromString(options)
    parsed.device_assignment = _jax.DeviceAssignment.create(device_ids)
    parsed.env_option_overrides = list(flags)  # and not the TPU's flags
    parsed.compile_portable_executable = False
    parsed.parameter_is_tupled_arguments = False
    return parsed


def option_overrides(options: bytes) -> list[tuple[str, Any]]:
    return list(_jax.CompileOptions.ParseFromString(options).env_option_overrides)


def options_for_one(device: Any, flags: Sequence[tuple[str, Any]]) -> Any:
    return cpu_options(_jax.CompileOptions().SerializeAsString(), np.array([[device.id]]), flags)


def add_last_pass(name: str, transform: Callable[[bytes], bytes | None]) -> None:
    """`transform` gets each scheduled HloModuleProto, and returns another, or None to keep it."""
    _xla.register_xla_transform(name, _AFTER_SCHEDULING, transform)


def add_pass_before_scheduling(name: str, transform: Callable[[bytes], bytes | None]) -> None:
    _xla.register_xla_transform(name, _BEFORE_SCHEDULING, transform)


def costs(client: Any, module: bytes) -> dict[str, float]:
    parsed = xla_client.XlaComputation(module).as_hlo_module()
    return dict(_jax.hlo_module_cost_analysis(client, parsed))


def tiles(sharding: bytes) -> NDArray[Any]:
    """The partition that holds each tile of an OpSharding. Any further axes are for copies."""
    proto = xla_client.OpSharding()
    proto.ParseFromString(sharding)
    parsed = xla_client.HloSharding.from_proto(proto)
    return np.reshape(parsed.tile_assignment_devices(), parsed.tile_assignment_dimensions())


def add_partitioner(target: str, *callbacks: Callable[..., Any]) -> None:
    """The callbacks propagate a sharding backwards, partition, and propagate one forwards."""
    xla_client.register_custom_call_partitioner(target, *callbacks, True)


def hlo_to_stablehlo(module: bytes) -> bytes:
    return bytes(_jax.mlir.hlo_to_stablehlo(module))


def read_stablehlo(code: bytes, context: ir.Context) -> ir.Module:
    return _jax.mlir.deserialize_portable_artifact(code, context)


def merge_modules(target: ir.Module, name: str, source: ir.Module) -> str:
    """Returns the name that `source`'s main function has in `target`."""
    return str(mlir.merge_mlir_modules(target, name, source))


def inline(callee: Any, call: Any) -> list[Any]:
    """Copies a function's body to just before a call of it, and returns the results."""
    with ir.InsertionPoint(call):
        return list(jax_mlir_ext.inlined_func_call(callee, list(call.operands), call.location))


def load_lapack() -> None:
    """Until then, jaxlib's LAPACK calls jump to address zero."""
    lapack.prepare_lapack_call("potrf_ffi", np.dtype("float32"))


def address_of_inspector(callback: Callable[[Any], None]) -> bytes:
    """The config of an InspectSharding call. It does not keep `callback` alive."""
    return bytes(xla_client.encode_inspect_sharding_callback(callback))


def sharding_proto(sharding: Any) -> bytes:
    return bytes(sharding.to_proto().SerializeToString())


def shape_proto(text: str) -> bytes:
    return bytes(xla_client.Shape(text).to_serialized_proto())
