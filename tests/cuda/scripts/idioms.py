"""Each check holds on a GPU as it stands, except those of what --map-cuda leaves alone."""

import functools
import io
import json
import os
import traceback

import torch
import torch.distributed as dist
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import cuda, nn
from torch.cuda.amp import autocast
from torch.profiler import ProfilerActivity, profile

RANK = int(os.environ["LOCAL_RANK"])


def is_on_tpu(tensor):
    return repr(tensor.device) == "device(type='tpu', index=0)"


class Wide(nn.Linear):
    pass


def check_devices():
    one, options = torch.ones(2), {"device": "cuda"}
    tensors = [
        one.cuda(),
        one.to(RANK),
        one.to(*["cuda", torch.int32]),
        one.pin_memory().to(f"cuda:{RANK}", non_blocking=True),
        one.new_ones(2, device=cuda.current_device()),
        torch.ones(2, **options),
        torch.ones_like(one, device=torch.device("cuda", RANK)),
        functools.partial(torch.ones, device="cuda")(2),
        torch.cuda.FloatTensor([1, 1]),
        one.type(torch.cuda.LongTensor),
    ]
    assert all(is_on_tpu(t) and t.tolist() == [1, 1] for t in tensors)
    assert is_on_tpu(Wide(1, 1, device="cuda").weight)
    with torch.device("cuda"), cuda.device(RANK):
        assert is_on_tpu(torch.ones(2))
    assert dict(**options) == options


def check_moving_in_place():
    weight = nn.Parameter(torch.ones(2))
    weight.sum().backward()
    weight.data = weight.data.cuda()
    weight.grad.data = weight.grad.data.cuda()
    weight.sum().backward()
    assert is_on_tpu(weight)
    copy = weight.grad.to("cpu", non_blocking=True)
    cuda.current_stream().synchronize()
    assert copy.tolist() == [2, 2]


def check_questions():
    tensor = torch.ones(2, device="cuda")
    assert tensor.is_cuda
    assert isinstance(tensor, cuda.FloatTensor)
    assert tensor.cpu().type() == "torch.FloatTensor"
    assert torch.accelerator.current_device_index() == RANK
    assert not tensor.cpu().is_cuda
    assert (tensor.device.type, tensor.device.index) == ("cuda", RANK)
    assert tensor.device == torch.device("cuda", RANK)
    assert str(tensor.device) == f"cuda:{RANK}"
    assert str(tensor.device).startswith("cuda")
    assert "nccl" in dist.get_backend()
    assert getattr(torch, tensor.device.type).device_count() == 2
    assert cuda.is_bf16_supported()
    assert cuda.get_device_capability() >= (8, 0)


def check_reduce():
    tensor = torch.tensor([RANK + 1.0]).cuda()
    dist.reduce(tensor, dst=1)
    assert tensor.item() == [1, 3][RANK]


def check_sync_batch_norm():
    batch = torch.randn(4, 3, 2, generator=torch.Generator().manual_seed(0), requires_grad=True)
    whole, shared = nn.BatchNorm1d(3), nn.SyncBatchNorm(3).cuda()
    part = batch.detach()[RANK::2].cuda().requires_grad_()
    whole(batch).exp().sum().backward()
    shared(part).exp().sum().backward()
    torch.testing.assert_close(part.grad.cpu(), batch.grad[RANK::2])
    torch.testing.assert_close(shared.running_var.cpu(), whole.running_var)


def check_memory():
    cuda.synchronize()
    before = cuda.memory_allocated()
    held = torch.ones(1 << 18).cuda()
    held.cpu()
    assert cuda.max_memory_allocated() >= cuda.memory_allocated() >= before + (1 << 19)
    free, total = cuda.mem_get_info()
    assert 0 < free < total <= cuda.get_device_properties(RANK).total_memory


def check_streams():
    side = cuda.Stream()
    start, end = cuda.Event(enable_timing=True), cuda.Event(enable_timing=True)
    start.record()
    with cuda.stream(side), cuda.nvtx.range("copy"):
        tensor = torch.ones(2).cuda(non_blocking=True)
    cuda.current_stream().wait_stream(side)
    tensor.record_stream(cuda.current_stream())
    end.record()
    end.synchronize()
    assert start.elapsed_time(end) >= 0
    assert tensor.tolist() == [1, 1]


def check_seeds():
    def draw(**options):
        return torch.rand(2, device="cuda", **options).tolist()

    cuda.manual_seed(5)
    first, state, second = draw(), cuda.get_rng_state(), draw()
    cuda.set_rng_state(state)
    assert draw() == second != first
    cuda.manual_seed_all(5)
    assert (draw(), cuda.initial_seed()) == (first, 5)
    own = torch.Generator(device="cuda")
    assert draw(generator=own.manual_seed(1)) == draw(generator=own.manual_seed(1))


def check_autocast():
    square = torch.ones(2, 2, device="cuda")
    for context, dtype in (
        (autocast(), torch.float16),
        (torch.cuda.amp.autocast(dtype=torch.bfloat16), torch.bfloat16),
        (torch.autocast("cuda", torch.bfloat16), torch.bfloat16),
        (torch.amp.autocast(device_type=square.device.type), torch.float16),
    ):
        with context:
            assert torch.is_autocast_enabled()
            assert (square @ square).dtype == torch.get_autocast_gpu_dtype() == dtype


def check_scaler():
    for fused in False, True:
        weight = nn.Parameter(torch.ones(2, device="cuda"))
        optimizer = torch.optim.SGD([weight], lr=0.25, fused=fused)
        scaler = torch.amp.GradScaler(init_scale=8, growth_interval=2)
        seen = []
        for slope in 1, float("inf"), 1, 1:
            optimizer.zero_grad()
            scaler.scale((weight * slope).sum()).backward()
            scaler.step(optimizer)
            scaler.update()
            seen.append((weight[0].item(), scaler.get_scale()))
        assert seen == [(0.75, 8), (0.75, 4), (0.5, 4), (0.25, 8)], (fused, seen)


def check_loading():
    saved = io.BytesIO()
    torch.save(torch.ones(2), saved)
    path = f"{RANK}.safetensors"
    save_file({"one": torch.ones(2)}, path)
    places = "cuda", torch.device("cuda", RANK), {"cpu": f"cuda:{RANK}"}, lambda s, _: s.cuda(RANK)
    loaded = [torch.load(io.BytesIO(saved.getvalue()), place) for place in places]
    loaded.append(load_file(path, "cuda")["one"])
    with safe_open(path, framework="pt", device=RANK) as file:
        loaded += file.get_tensor("one"), file.get_slice("one")[:]
    assert all(is_on_tpu(tensor) and tensor.tolist() == [1, 1] for tensor in loaded)


def check_compile():
    @torch.compile(mode="max-autotune", fullgraph=True)
    def function(x, **options):
        assert x.is_cuda
        assert x.device.type == "cuda"
        with autocast(enabled=False):
            return (
                x.data.to(x.device)
                + torch.ones(2, device="cuda")
                + torch.ones_like(x, **options).cuda()
            )

    assert function(torch.ones(2).cuda(), dtype=torch.float32).tolist() == [3, 3]


def check_profiler():
    with profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]) as profiler:
        torch.ones(2, device="cuda").cpu()
    assert "aten::ones" in profiler.key_averages().table(sort_by="cuda_time_total")


def check_libraries_see_no_cuda():
    from accelerate.utils import is_cuda_available

    assert not is_cuda_available()


def launch_triton():
    import triton

    @triton.jit
    def kernel():
        pass

    kernel[(1,)]()


def import_flash_attn():
    import flash_attn  # noqa: F401


def build_extension():
    from torch.utils.cpp_extension import load

    load("fast", ["fast.cu"])


def check_limits():
    for use, what, offset in (
        (launch_triton, "a Triton kernel", 7),
        (import_flash_attn, "flash_attn", 1),
        (build_extension, "the CUDA extension fast", 3),
        (lambda: cuda.CUDAGraph(), "CUDA graphs", 0),  # noqa: PLW0108
        (lambda: cuda.cudart(), "CUDA itself", 0),  # noqa: PLW0108
    ):
        said = ""
        try:
            use()
        except (RuntimeError, ImportError) as error:
            said = str(error)
        assert f"idioms.py:{use.__code__.co_firstlineno + offset} uses {what}" in said, said


def check_all():
    outcomes = {}
    for name, check in list(globals().items()):
        if name.startswith("check_") and check is not check_all:
            try:
                outcomes[name] = check()
            except Exception:
                outcomes[name] = traceback.format_exc()
    print("RESULT", json.dumps(outcomes))
