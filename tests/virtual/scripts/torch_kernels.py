"""The kernels that torch_xla can trace only with the JAX that it asks for, against the CPU."""

import os
import sys

sys.path.insert(0, sys.argv[1])  # that JAX; under PYTHONPATH it would also hide the compiler
os.environ["XLA_USE_SPMD"] = "1"  # which splash attention needs

import jax
import torch
import torch_xla
import torch_xla.distributed.spmd as xs
from checks import run_checks
from torch_xla.experimental import custom_kernel, splash_attention
from torch_xla.experimental.pallas_kernels.quantized_matmul_kernel import quantized_matmul_int8

assert jax.__version__ == "0.7.1"
DEVICE = torch_xla.device()
torch.manual_seed(0)


def close(tensor, expected):
    torch.testing.assert_close(tensor.cpu(), expected, atol=1e-4, rtol=1e-4)


def compare_with_gradients(kernel, reference, *inputs):
    theirs = [tensor.to(DEVICE).requires_grad_() for tensor in inputs]
    ours = [tensor.requires_grad_() for tensor in inputs]
    out, expected = kernel(*theirs), reference(*ours)
    gradient = torch.randn_like(expected)
    out.backward(gradient.to(DEVICE))
    expected.backward(gradient)
    torch_xla.sync()
    close(out, expected)
    for their, our in zip(theirs, ours, strict=True):
        close(their.grad, our.grad)


def check_gmm():
    sizes = [100, 0, 156]
    groups = torch.tensor(sizes).int().to(DEVICE)
    compare_with_gradients(
        lambda rows, experts: custom_kernel.GMM.apply(rows, experts, groups, (128, 128, 128)),
        lambda rows, experts: torch.cat(list(map(torch.mm, rows.split(sizes), experts))),
        torch.randn(256, 128),
        torch.randn(3, 128, 128),
    )


def check_splash_attention():
    mesh = xs.Mesh(range(4), (2, 2), ("data", "fsdp"))
    xs.set_global_mesh(mesh)
    config = splash_attention.SplashAttentionConfig(mesh=str(mesh)).to_json()
    compare_with_gradients(
        lambda *qkv: splash_attention.splash_attention(*qkv, config),
        lambda *qkv: torch.nn.functional.scaled_dot_product_attention(*qkv, None, 0, True, scale=1),
        *(torch.randn(4, 1, 128, 128) / 4 for _ in range(3)),
    )


def check_quantized_matmul():
    inputs, scales = torch.randn(8, 256) / 8, torch.rand(128) / 128
    weights = torch.randint(-127, 128, (128, 256), dtype=torch.int8)
    tensors = [tensor.to(DEVICE) for tensor in (inputs, weights, scales)]
    blocks = {"batch_block_size": 8, "out_block_size": 128, "in_block_size": 128}
    out = torch_xla.core.xla_builder.call_jax(quantized_matmul_int8, tensors, blocks)
    close(out, inputs @ weights.float().T * scales)


def check_ragged_paged_attention():
    query, pages = torch.randn(16, 2, 128) / 8, torch.randn(8, 16, 2, 128)
    numbers = [40, 20], torch.randperm(8).reshape(2, 4).tolist(), [0, 13, 16], [2]
    inputs = query, pages, *(torch.tensor(values).int() for values in numbers)
    out = custom_kernel.ragged_paged_attention(
        *(tensor.to(DEVICE) for tensor in inputs), num_kv_pages_per_block=2, num_queries_per_block=8
    )
    close(out, custom_kernel.ragged_paged_attention(*inputs, use_kernel=False))


def check_repeat_tiles():
    """JAX's own portable version repeats each element."""
    from jax.experimental import pallas
    from jax.experimental.pallas import tpu

    def twice(block, out):
        out[...] = tpu.repeat(block[...], 2, 1)

    kernel = custom_kernel.make_kernel_from_pallas(
        pallas.pallas_call(twice, jax.ShapeDtypeStruct((8, 256), "float32")),
        lambda block: [((8, 256), block.dtype)],
    )
    block = torch.randn(8, 128)
    close(kernel(block.to(DEVICE)), block.repeat(1, 2))


run_checks(globals())
