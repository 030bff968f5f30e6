"""torch_xla's own Pallas kernels, and one of the user's, against PyTorch on the CPU."""

import torch
import torch_xla
from checks import raises, run_checks
from torch_xla.experimental import custom_kernel

DEVICE = torch_xla.device()
torch.manual_seed(0)


def close(tensor, expected):
    torch.testing.assert_close(tensor.cpu(), expected, atol=1e-5, rtol=1e-5)


def check_flash_attention():
    *inputs, gradient = (torch.randn(1, 2, 128, 32) for _ in range(4))
    theirs = [tensor.to(DEVICE).requires_grad_() for tensor in inputs]
    ours = [tensor.requires_grad_() for tensor in inputs]
    out = custom_kernel.flash_attention(*theirs, causal=True, sm_scale=0.2)
    expected = torch.nn.functional.scaled_dot_product_attention(*ours, is_causal=True, scale=0.2)
    out.backward(gradient.to(DEVICE))
    expected.backward(gradient)
    torch_xla.sync()
    close(out, expected)
    for their, our in zip(theirs, ours, strict=True):
        close(their.grad, our.grad)


def check_paged_attention():
    query = torch.randn(2, 8, 128) / 8
    keys, values = torch.randn(2, 1, 8, 16, 128).bfloat16().float()  # as the kernel rounds them
    lengths, pages = torch.tensor([50, 20]).int(), torch.randperm(8).reshape(2, 4).int()
    tensors = (tensor.to(DEVICE) for tensor in (query, keys, values, lengths, pages))
    out = custom_kernel.paged_attention(*tensors, pages_per_compute_block=2).cpu()
    for row, length in enumerate(lengths):
        key, value = (cache[0, pages[row]].reshape(-1, 128)[:length] for cache in (keys, values))
        close(out[row], (query[row] @ key.T).softmax(-1) @ value)


def check_a_kernel_of_the_users():
    from jax.experimental import pallas

    def subtract(left, right, out):
        out[...] = left[...] - right[...]

    def kernel(left, right):
        return pallas.pallas_call(subtract, left)(left, right)

    x, y = torch.randn(2, 8, 128)
    wrong = custom_kernel.make_kernel_from_pallas(kernel, lambda x, _: [(x.T.shape, x.dtype)])
    with raises(Exception, match="Pallas kernel subtract was traced as"):
        wrong(x.to(DEVICE), y.to(DEVICE)).cpu()
    right = custom_kernel.make_kernel_from_pallas(kernel, lambda x, _: [(x.shape, x.dtype)])
    close(right(x.to(DEVICE), y.to(DEVICE)), x - y)


run_checks(globals())
