"""Data parallelism with DDP, or by hand for a caller that has torch_xla's functions."""

import resource

import torch
import torch.distributed as dist


def peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def meet(xm):
    size, side = dist.get_world_size(), dist.new_group(backend="gloo")
    ranks, words, total = [None] * size, ["word"], torch.tensor([2])
    dist.all_gather_object(ranks, "own", group=side)
    dist.broadcast_object_list(words)
    dist.all_reduce(total, group=side)
    dist.barrier(side)
    dist.barrier()
    assert (ranks, words) == (["own"] * size, ["word"]), ranks
    assert total.item() == 2 * size, total
    if xm:
        assert xm.rendezvous("start", b"own") == [b"own"] * size


def main(xm=None):
    dist.init_process_group(*(("xla", "xla://") if xm else ("tpu_dist",)))
    meet(xm)
    device, before = torch.device("xla" if xm else "tpu"), peak_bytes()
    model = torch.nn.Sequential(*(torch.nn.Linear(16384, 16384, bias=False) for _ in range(2)))
    torch.nn.init.trunc_normal_(model[0].weight)
    model = model.bfloat16().to(device)
    torch.save(model.state_dict(), "out/model.pt")
    model.load_state_dict(torch.load("out/model.pt"))
    if not xm:
        model = torch.nn.parallel.DistributedDataParallel(model)
    optimizer, best = torch.optim.SGD(model.parameters(), lr=0.1), 9.0
    for _ in range(100):
        loss = model(torch.ones(8, 16384, dtype=torch.bfloat16).to(device)).mean()
        loss.backward()
        xm.optimizer_step(optimizer) if xm else optimizer.step()
        optimizer.zero_grad()
        if xm:
            xm.mark_step()
        value = loss.item()
        if value < best:  # depends
            best = value
            (xm.save if xm else torch.save)(model.state_dict(), "out/best.pt")
        print("GROWTH", peak_bytes() - before, flush=True)


if __name__ == "__main__":
    main()
