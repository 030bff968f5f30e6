"""Makes Accelerate's and torch_xla's collectives take on a TPU what they take on CPUs."""

from __future__ import annotations

from typing import Any

from .patch import Function, Patch


def is_on_xla(*_arguments: Any, **_keywords: Any) -> bool:
    """False for a script that has told Accelerate to use the CPU."""
    from accelerate.state import PartialState

    return bool(PartialState().distributed_type == "XLA")


def is_on_torch_tpu(*_arguments: Any, **_keywords: Any) -> bool:
    from accelerate.state import PartialState

    return bool(PartialState().device.type == "tpu")


def reduce_any_object(patch: Patch, xla_model: Any) -> None:
    def mesh_reduce(_original: Function, tag: str, data: Any, reduce_fn: Function) -> Any:
        from . import ranks

        return reduce_fn(ranks.gather_objects(xla_model._maybe_convert_to_cpu(data)))

    patch.replace(xla_model, "mesh_reduce", mesh_reduce)


def gather_objects(patch: Patch, operations: Any) -> None:
    def gather_object(_original: Function, object: Any) -> Any:
        from . import ranks

        return [item for items in ranks.gather_objects(object) for item in items]

    patch.replace(operations, "gather_object", gather_object, only_if=is_on_xla)


def broadcast_in_place(patch: Patch, operations: Any) -> None:
    def broadcast(_original: Function, tensor: Any, src: int = 0, **_named: Any) -> Any:
        from . import ranks

        def receive(one: Any) -> Any:
            if one.device.type == "xla":
                ranks.broadcast([one], src)
            else:
                one.detach().copy_(ranks.broadcast_object(one.detach(), src))
            return one

        return operations.recursively_apply(receive, tensor, error_on_other_type=True)

    patch.replace(operations, "_tpu_broadcast", broadcast)


def _has_host_tensor(tensor: Any, *_rest: Any, **_named: Any) -> bool:
    from accelerate.utils import recursively_apply

    places: set[str] = set()
    recursively_apply(lambda one: places.add(one.device.type), tensor)
    return "cpu" in places and (is_on_xla() or is_on_torch_tpu())


def _through_device(original: Function, tensor: Any, *rest: Any, **named: Any) -> Any:
    from accelerate.utils import operations

    device = operations.PartialState().device
    return operations.recursively_apply(
        lambda one: original(one.to(device), *rest, **named).to(one.device),
        tensor,
        error_on_other_type=True,
    )


def take_host_tensors(patch: Patch, operations: Any) -> None:
    for name in "_tpu_gather", "reduce":
        patch.replace(operations, name, _through_device, only_if=_has_host_tensor)


def take_host_tensors_in_groups(patch: Patch, operations: Any) -> None:
    def broadcast(original: Function, data: Any, *rest: Any, **named: Any) -> Any:
        def receive(one: Any) -> Any:
            one.detach().copy_(_through_device(original, one.detach(), *rest, **named))
            return one

        return operations.recursively_apply(receive, data, error_on_other_type=True)

    for name in "_gpu_gather", "reduce":
        patch.replace(operations, name, _through_device, only_if=_has_host_tensor)
    patch.replace(operations, "_gpu_broadcast", broadcast, only_if=_has_host_tensor)
