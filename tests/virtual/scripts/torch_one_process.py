"""torch_xla's features in one process that owns the whole host, against PyTorch on the CPU."""

import copy
import os

import pytest
import torch
import torch.nn.functional as F
import torch_xla
import torch_xla.core.xla_model as xm
import torch_xla.debug.metrics as metrics
import torch_xla.experimental.quantized
from checks import run_checks
from torch_xla.experimental.xla_quantized_matmul import quantized_matmul_xla

os.environ["XLA_EXPERIMENTAL"] = "nonzero:masked_select"
DEVICE = torch_xla.device()
torch.manual_seed(0)


def check_addition():
    assert xm.xla_device_hw(DEVICE) == "TPU"
    assert (torch.ones(3, device=DEVICE) + torch.arange(3.0).to(DEVICE)).tolist() == [1, 2, 3]
    assert metrics.metric_data("ExecuteTime")[0] == 1


def check_transfers():
    types = torch.bool, torch.uint8, torch.int64, torch.bfloat16, torch.float64, torch.complex64
    for dtype in types:
        tensor = (torch.arange(120).reshape(2, 3, 4, 5) % 7).to(dtype)
        for view in tensor, tensor.permute(3, 0, 2, 1), tensor[:0], tensor[1, 1, 1, 1]:
            assert torch.equal(view.to(DEVICE).cpu(), view)
        assert torch.equal(tensor.to(DEVICE).transpose(0, 3).cpu(), tensor.transpose(0, 3))


def check_other_device():
    moved = (torch.arange(3.0).to(DEVICE) + 1).to("xla:3") * 2
    assert moved.device.index == 3
    assert moved.tolist() == [2, 4, 6]


def check_training():
    reference = torch.nn.Sequential(
        torch.nn.Conv2d(3, 4, 3, bias=False),
        torch.nn.BatchNorm2d(4),
        torch.nn.MaxPool2d(2),
        torch.nn.Flatten(),
        torch.nn.Linear(36, 5),
    )
    model = copy.deepcopy(reference).to(DEVICE)
    images, labels = torch.randn(8, 3, 8, 8), torch.arange(8) % 5
    for network, device in (reference, "cpu"), (model, DEVICE):
        optimizer = torch.optim.SGD(network.parameters(), lr=0.1, momentum=0.9)
        for _ in range(4):
            optimizer.zero_grad()
            F.cross_entropy(network(images.to(device)), labels.to(device)).backward()
            optimizer.step()
            torch_xla.sync()
    torch.testing.assert_close(list(model.cpu().parameters()), list(reference.parameters()))


def check_upsampling():
    for options in (
        {"mode": "nearest"},
        {"mode": "bilinear", "align_corners": False},
        {"mode": "bilinear", "align_corners": True},
    ):
        images, weights = torch.randn(2, 3, 4, 5), torch.randn(2, 3, 7, 10)
        results = []
        for device in "cpu", DEVICE:
            leaf = images.to(device, copy=True).requires_grad_()
            resized = F.interpolate(leaf, size=(7, 10), **options)
            resized.backward(weights.to(device))
            results.append((resized.detach().cpu(), leaf.grad.cpu()))
        torch.testing.assert_close(*results)


def check_random_numbers():
    kept = F.dropout(torch.ones(10_000, device=DEVICE), 0.25).cpu() != 0
    assert 7200 < kept.sum() < 7800
    shuffled = torch.randperm(50, device=DEVICE).tolist()
    assert shuffled != sorted(shuffled) == list(range(50))


def check_updates_in_place_take_no_more_memory():
    weights = torch.zeros(1 << 22).to("xla:2")
    for _ in range(3):
        weights += torch.ones((), device="xla:2")
        torch_xla._XLAC._xla_step_marker("xla:2", [], wait=True)
    assert weights[0].item() == 3
    memory = xm.get_memory_info(weights.device)
    assert weights.nbytes <= memory["peak_bytes_used"] < 1.5 * weights.nbytes, memory


def check_more_arguments_than_xla_passes_untupled():
    tensors = [torch.tensor([float(i), 1]).to(DEVICE) for i in range(3300)]
    tensors[7] += tensors[3299]
    stacked = torch.stack(tensors)
    torch_xla.sync()
    assert stacked.cpu()[:, 0].tolist() == [*range(7), 3306, *range(8, 3300)]
    assert tensors[7].tolist() == [3306, 2]


def check_dynamic_shapes():
    """One program serves every size, and a size lasts from one program to the next."""
    values = torch.arange(1.0, 7).reshape(2, 3)
    compilations = []
    for least in 2, 0, 6, 4:
        mask = values > least
        places = mask.to(DEVICE).nonzero()
        chosen = values.to(DEVICE).masked_select(mask.to(DEVICE))
        turned, is_large, narrow = places.t(), chosen > 4, chosen.bfloat16()
        torch_xla.sync()
        assert places.cpu().tolist() == mask.nonzero().tolist()
        assert turned.cpu().tolist() == mask.nonzero().t().tolist()
        assert is_large.cpu().tolist() == (values[mask] > 4).tolist()
        assert (narrow + 1).sum().item() == (values[mask] + 1).sum().item()
        compilations.append(metrics.metric_data("CompileTime")[0])
    assert compilations[0] == compilations[-1]
    with pytest.raises(RuntimeError, match="cumsum or pooling, along an axis of dynamic size"):
        chosen.cumsum(0).sum().item()


def check_64_bit_operations_that_a_tpu_lacks():
    longs = torch.full((2, 2), 3).to(DEVICE)
    doubles = torch.ones(1, 1, 2, 2, dtype=torch.float64).to(DEVICE)
    for name, compute in {
        "dot": lambda: longs @ longs,
        "power": lambda: longs**longs,
        "ResizeBilinear": lambda: F.interpolate(doubles, (4, 4), mode="bilinear"),
    }.items():
        with pytest.raises(RuntimeError, match=f"X64 element types.* {name}"):
            compute().cpu()
    assert (longs.int() @ longs.int() + longs * longs).tolist() == [[27, 27]] * 2
    assert (doubles @ doubles).sum().item() == 8


def check_operations_that_are_only_for_export():
    quantize = torch.ops.quantized_decomposed.quantize_per_tensor
    with pytest.raises(RuntimeError, match=r"cannot run mhlo\.uniform_quantize"):
        quantize(torch.ones(2).to(DEVICE), 0.1, 0, -128, 127, torch.int8).cpu()


def check_a_bias_is_added_before_rounding():
    """257 is no bfloat16."""
    rows, weight, bias = (
        torch.tensor(values, dtype=torch.bfloat16).to(DEVICE)
        for values in ([[[256, 1]] * 2] * 3, [[1, 1]] * 2, [-256] * 2)
    )
    for result in (
        F.linear(rows, weight, bias),
        F.linear(rows[0], weight, bias),
        torch.einsum("bik,kj->ibj", rows, weight) + bias,
    ):
        assert result.dtype == torch.bfloat16
        assert (result.cpu() == 1).all()


def check_int4_weights():
    inputs, scales = torch.randn(3, 8), torch.rand(5)
    weights = torch.randint(-8, 8, (5, 8), dtype=torch.int8)
    tensors = (tensor.to(DEVICE) for tensor in (inputs, weights, scales))
    result = quantized_matmul_xla(*tensors, int4_weight=True)
    torch.testing.assert_close(result.cpu(), inputs @ weights.float().T * scales)


def check_forked_child_cannot_use_the_device():
    tensor = torch.ones(2).to(DEVICE)
    if os.fork() == 0:
        try:
            with pytest.raises(RuntimeError, match="before this process was forked"):
                tensor.cpu()
            os._exit(0)
        finally:
            os._exit(1)
    assert os.wait()[1] == 0
    assert (tensor * 2).tolist() == [2, 2]


run_checks(globals())
