"""The checks of two_threads.py in the children of xmp.spawn, seeded before their threads start."""

import random

import numpy
import torch
import torch_xla.distributed.xla_multiprocessing as xmp
from two_threads import main

random.seed(7)
numpy.random.seed(7)
torch.manual_seed(7)

if __name__ == "__main__":
    xmp.spawn(main)
