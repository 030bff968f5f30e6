"""Compares libslicerun's sampler with Accelerate's own classes. The argument is the library."""

import ctypes
import json
import random
import sys
from ctypes import byref, c_bool, c_int, c_size_t, c_uint64, c_void_p
from itertools import count, product

from accelerate.data_loader import BatchSamplerShard, SeedableRandomSampler
from torch.utils.data import BatchSampler

library = ctypes.CDLL(sys.argv[1])
library.slicerun_sampler_create.restype = c_void_p
library.slicerun_sampler_batch_count.restype = c_size_t
library.slicerun_sampler_batch.restype = c_size_t
library.slicerun_sampler_batch.argtypes = c_void_p, c_uint64, c_size_t, c_int, c_void_p


class Options(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("sample_count", c_size_t),
        ("batch_size", c_size_t),
        ("shuffle", c_bool),
        ("seed", c_uint64),
        ("even_batches", c_bool),
        ("split_batches", c_bool),
        ("drop_last", c_bool),
    )


def our_batches(sampler, epoch, rank, batch_size):
    indices = (c_size_t * batch_size)()
    for step in count():
        size = library.slicerun_sampler_batch(sampler, epoch, step, rank, indices)
        if size == 0:
            assert step == library.slicerun_sampler_batch_count(sampler, rank)
            return
        yield indices[:size]


def compare(samples, size, ranks, even, split, drop, seed=None, epochs=1):
    """Returns how many batches were compared."""
    batch_size = size * ranks if split else size
    shuffle = seed is not None
    case = samples, batch_size, shuffle, seed or 0, even, split, drop
    options, sampler = Options(ctypes.sizeof(Options), *case), c_void_p()
    assert not library.slicerun_sampler_create(byref(options), ranks, byref(sampler)), case
    compared = 0
    for rank in range(ranks):
        order = SeedableRandomSampler(range(samples), data_seed=seed) if shuffle else range(samples)
        shard = BatchSamplerShard(BatchSampler(order, batch_size, drop), ranks, rank, split, even)
        for epoch in range(epochs):
            # The sampler counts its own epochs.
            theirs = list(shard)
            ours = list(our_batches(sampler, epoch, rank, batch_size))
            assert ours == theirs, f"{case}, rank {rank} of {ranks}, epoch {epoch}"
            compared += len(ours)
    library.slicerun_sampler_destroy(sampler)
    return compared


def small_cases():
    """All of them, which includes no samples, and fewer than one batch or one step."""
    flag = False, True
    return product(range(26), range(1, 5), range(1, 5), flag, flag, flag)


def random_cases():
    draw = random.Random(1)
    for number in range(3000):
        size, ranks = draw.randint(1, 12), draw.choice([1, 2, 3, 4, 5, 8, 16, 32])
        samples = draw.randint(1, size * ranks * draw.choice([1, 2, 5]))
        flags = [draw.random() < 0.5 for _ in range(3)]
        yield samples, size, ranks, *flags, draw.getrandbits(40) if number % 4 == 0 else None


def shuffle_cases():
    """Round the twister's 624 words, and with seeds whose epochs pass 32 and 63 bits."""
    seeds = 0, 42, 2**32 - 2, 2**63 - 2, 2**64 - 5
    for samples, seed in product([1, 2, 624, 625, 626, 1249, 20_000], seeds):
        yield samples, 500, 1, False, False, False, seed, 4


counts = {}
for cases in small_cases, random_cases, shuffle_cases:
    batches = [compare(*case) for case in cases()]
    counts[cases.__name__] = len(batches), sum(batches)
print("RESULT", json.dumps(counts))
