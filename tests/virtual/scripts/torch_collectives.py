"""Every collective of torch_xla, on each device of the slice. Prints one line per rank."""

import json
import os

import torch
import torch_xla
import torch_xla.core.xla_model as xm
import torch_xla.runtime as xr
from checks import worker_id


def on_device(values, dtype=torch.float32):
    return torch.tensor(values, dtype=dtype).to(torch_xla.device())


def expect(tensor, values):
    torch_xla.sync()  # or each graph would hold all the collectives before it
    assert tensor.cpu().tolist() == values, (tensor.cpu().tolist(), values)


def check_all_reduce(rank, world):
    total = sum(range(world))
    expect(xm.all_reduce("sum", on_device([rank, 1])), [total, world])
    expect(xm.all_reduce("max", on_device([rank], torch.int64)), [world - 1])
    expect(xm.all_reduce("min", on_device([rank + 1], torch.bfloat16)), [1])
    expect(xm.all_reduce("or", on_device([rank == 1, False], torch.bool)), [True, False])
    expect(xm.all_reduce("or", on_device([1 << rank % 4], torch.int32)), [15])
    expect(xm.all_reduce("and", on_device([31 ^ 1 << rank % 4], torch.int32)), [16])

    several = [on_device([rank]), on_device([[2, 3]]), on_device([rank], torch.int32)]
    xm.all_reduce("sum", several)
    torch_xla.sync()
    for tensor, values in zip(several, ([total], [[2 * world, 3 * world]], [total]), strict=True):
        expect(tensor, values)

    halves = [list(range(0, world, 2)), list(range(1, world, 2))]
    expect(xm.all_reduce("sum", on_device([rank]), groups=halves), [sum(halves[rank % 2])])


def check_gather_and_scatter(rank, world):
    ranks = list(range(world))
    for pin_layout in True, False:
        expect(xm.all_gather(on_device([rank]), pin_layout=pin_layout), ranks)

    def scatter(values):
        return xm.reduce_scatter("sum", values, 1.0, 0, world, pin_layout=False)

    expect(scatter(on_device(ranks)), [rank * world])
    first, second = scatter([on_device(ranks), on_device([rank] * world)])
    expect(torch.cat([first, second]), [rank * world, sum(ranks)])

    exchanged = xm.all_to_all(on_device([100 * rank + i for i in ranks]), 0, 0, world)
    expect(exchanged, [100 * i + rank for i in ranks])


def check_permute_and_broadcast(rank, world):
    ring = [[i, (i + 1) % world] for i in range(world)]
    expect(xm.collective_permute(on_device([rank]), ring), [(rank - 1) % world])
    value = on_device([rank + 0.5])
    xm.collective_broadcast([value], root_ordinal=1)
    expect(value, [1.5])


def check_host_collectives(rank, world):
    assert xm.rendezvous("names", b"x" * rank) == [b"x" * i for i in range(world)]
    assert xm.mesh_reduce("ranks", rank, sum) == sum(range(world))


def check_ranks_may_run_different_programs(rank, world):
    value = on_device([3.0])
    value = value * value if rank % 2 else value - 2
    expect(xm.all_reduce("sum", value), [world / 2 * 10])


def main(_index):
    rank, world = xr.global_ordinal(), xr.world_size()
    check_all_reduce(rank, world)
    check_gather_and_scatter(rank, world)
    check_permute_and_broadcast(rank, world)
    check_host_collectives(rank, world)
    check_ranks_may_run_different_programs(rank, world)
    place = {"rank": rank, "world": world, "worker": worker_id(), "pid": os.getpid()}
    os.write(1, f"RESULT {json.dumps(place)}\n".encode())


if __name__ == "__main__":
    torch_xla.launch(main)
