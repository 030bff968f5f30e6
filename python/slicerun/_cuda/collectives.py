"""What scripts ask of NCCL and TorchTPU lacks, made from its all-reduce."""

from __future__ import annotations

from typing import Any

import torch
import torch.distributed as dist

from .._repairs.patch import Function, Patch


def _reduce(
    _original: Function,
    tensor: Any,
    dst: int | None = None,
    op: Any = dist.ReduceOp.SUM,
    group: Any = None,
    async_op: bool = False,
    group_dst: int | None = None,
) -> Any:
    is_receiver = dist.get_rank(group) == group_dst if dst is None else dist.get_rank() == dst
    return dist.all_reduce(tensor if is_receiver else tensor.detach().clone(), op, group, async_op)


class _SumOverRanks(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, tensor: Any, group: Any) -> Any:
        context.group = group
        total = tensor.clone()
        dist.all_reduce(total, group=group)
        return total

    @staticmethod
    def backward(context: Any, gradient: Any) -> Any:
        return _SumOverRanks.apply(gradient, context.group), None


def _normalize_over_ranks(batch: Any, weight: Any, bias: Any, *settings: Any) -> Any:
    running_mean, running_variance, epsilon, momentum, group, _size = settings
    values = batch.float().movedim(1, -1)
    rows = values.flatten(0, -2)
    sums = _SumOverRanks.apply(torch.cat([rows.sum(0), rows.new_full([1], len(rows))]), group)
    count = sums[-1].detach()
    mean = sums[:-1] / count
    squares = _SumOverRanks.apply((rows - mean).square().sum(0), group)
    if running_mean is not None:
        with torch.no_grad():
            running_mean.lerp_(mean.to(running_mean), momentum)
            running_variance.lerp_((squares / (count - 1)).to(running_variance), momentum)
    result = (values - mean) * (squares / count + epsilon).rsqrt()
    result = result if weight is None else result * weight
    result = result if bias is None else result + bias
    return result.movedim(-1, 1).to(batch.dtype).contiguous()


def add_missing(patch: Patch) -> None:
    patch.replace(dist, "reduce", _reduce, only_if=lambda tensor, *_, **__: tensor.is_tpu)
    patch.set(
        torch.nn.modules._functions.SyncBatchNorm, "apply", staticmethod(_normalize_over_ranks)
    )
