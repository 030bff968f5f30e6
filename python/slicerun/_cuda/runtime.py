"""Changes for every caller, since nobody could use these names of CUDA's on a TPU as they are."""

from __future__ import annotations

import os
import sys
import warnings
from typing import Any

from .._repairs.patch import Function, Patch
from . import hooks, spawning

_BEFORE_CUDAS_OWN = 19  # among torch's ways to restore a storage
_GPU_COMPILERS = (None, "inductor", "cudagraphs")


def _map_tensors(patch: Patch, torch: Any) -> None:
    from torch._subclasses.functional_tensor import FunctionalTensor

    def cuda(self: Any, device: Any = None, non_blocking: bool = False, **keywords: Any) -> Any:
        return self.to("tpu", non_blocking=non_blocking, **keywords)

    def restore(storage: Any, location: str) -> Any:
        if location.startswith("cuda"):
            return torch.serialization.default_restore_location(storage, "tpu:0")
        return None

    patch.set(torch.Tensor, "cuda", cuda)
    patch.set(FunctionalTensor, "cuda", cuda)  # as torch.compile traces
    patch.set(torch.UntypedStorage, "cuda", lambda self, *_, **__: restore(self, "cuda"))
    patch.set(torch.Tensor, "record_stream", lambda self, stream: None)  # the runtime keeps track
    torch.serialization.register_package(_BEFORE_CUDAS_OWN, lambda _: None, restore)


def _let_data_move(patch: Patch, torch: Any) -> None:
    """`p.data = p.to(device)`, as in fully_shard, works between the CPU and CUDA alone."""
    from .._repairs import parameters

    data = torch.Tensor.data

    def set_data(tensor: Any, value: Any) -> None:
        if not isinstance(value, torch.Tensor) or not parameters.has_moved(tensor, value):
            data.__set__(tensor, value)
            return
        moved = value.detach().requires_grad_(tensor.requires_grad)
        if tensor.is_leaf and tensor.grad is not None:
            moved.grad = tensor.grad.to(moved)
        parameters.put_into(tensor, moved)

    patch.set(torch.Tensor, "data", property(data.__get__, set_data))


def _map_compiler(patch: Patch, torch: Any) -> None:
    def compile_(original: Function, *arguments: Any, **keywords: Any) -> Any:
        if keywords.get("backend") in _GPU_COMPILERS:
            for name in "backend", "mode", "options":
                keywords.pop(name, None)
        return original(*arguments, **keywords)

    patch.replace(torch, "compile", compile_)


def _map_precision(patch: Patch, torch: Any) -> None:
    """CUDA multiplies float32 in full unless told otherwise, and TorchTPU in bfloat16."""

    def set_option(original: Function, self: Any, name: str, value: Any) -> None:
        original(self, name, value)
        if name in ("allow_tf32", "fp32_precision"):
            torch.set_float32_matmul_precision("high" if value in (True, "tf32") else "highest")

    torch.set_float32_matmul_precision("highest")
    patch.replace(type(torch.backends.cuda.matmul), "__setattr__", set_option)


def map_torch(patch: Patch, _loader: Any) -> None:
    """Runs once TorchTPU has made its own changes, at the end of torch's import."""
    from . import collectives, facade, scaling, tensor_types

    torch = sys.modules["torch"]
    warnings.filterwarnings("ignore", "<TorchTpu/ApiStage/", module=__package__)
    hooks.torch, hooks.facade = torch, facade
    hooks.own_devices = torch.device("tpu", 0), torch.device("tpu")
    _map_tensors(patch, torch)
    _let_data_move(patch, torch)
    _map_compiler(patch, torch)
    _map_precision(patch, torch)
    collectives.add_missing(patch)
    scaling.map_scaler(patch)
    tensor_types.map_conversion(patch)
    spawning.seed_without_opening(patch, torch.tpu)


def _backend(name: Any) -> Any:
    if not isinstance(name, str):
        return name
    if name.lower() == "gloo":  # which carries CUDA's tensors too
        return "cpu:gloo,tpu:tpu_dist"
    return (
        name.lower()
        .replace("cuda:gloo", "cuda:nccl")
        .replace("cuda:", "tpu:")
        .replace("nccl", "tpu_dist")
    )


def _without_nccl_options(keywords: dict[str, Any]) -> dict[str, Any]:
    """They only say when and how it connects."""
    return {k: v for k, v in keywords.items() if k not in ("device_id", "pg_options")}


def map_process_groups(patch: Patch, c10d: Any) -> None:
    def init_process_group(
        original: Function, backend: Any = None, *rest: Any, **keywords: Any
    ) -> Any:
        addresses = os.environ.get("TORCH_TPU_SLICEBUILDER_ADDRESSES")
        if addresses and keywords.get("world_size", -1) > 0:
            spawning.check_count("world_size", keywords["world_size"], len(addresses.split(",")))
        return original(_backend(backend), *rest, **_without_nccl_options(keywords))

    def new_group(
        original: Function,
        ranks: Any = None,
        timeout: Any = None,
        backend: Any = None,
        *rest: Any,
        **keywords: Any,
    ) -> Any:
        mapped = backend if backend == "gloo" else _backend(backend)
        return original(ranks, timeout, mapped, *rest, **_without_nccl_options(keywords))

    patch.replace(c10d, "init_process_group", init_process_group)
    patch.replace(c10d, "new_group", new_group)


class _Moving:
    """An open safetensors file, or a slice in one, whose tensors go on to the TPU."""

    def __init__(self, source: Any) -> None:
        self._source = source

    def __enter__(self) -> _Moving:
        self._source.__enter__()
        return self

    def __exit__(self, *error: object) -> None:
        self._source.__exit__(*error)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._source, name)

    def __getitem__(self, index: Any) -> Any:
        return self._source[index].to("tpu")

    def get_tensor(self, name: str) -> Any:
        return self._source.get_tensor(name).to("tpu")

    def get_tensors(self) -> dict[str, Any]:
        return {name: self.get_tensor(name) for name in self._source.keys()}  # noqa: SIM118

    def get_slice(self, name: str) -> _Moving:
        return _Moving(self._source.get_slice(name))


def map_safetensors(patch: Patch, safetensors: Any) -> None:
    """It knows no device by the name of "tpu"."""
    original = safetensors.safe_open

    def safe_open(filename: Any, framework: str, device: Any = "cpu", **keywords: Any) -> Any:
        if not str(hooks.device(device)).startswith("tpu"):
            return original(filename, framework, device, **keywords)
        return _Moving(original(filename, framework, "cpu", **keywords))

    patch.set(safetensors, "safe_open", safe_open)
