"""The checks, in order, and the problem that both frameworks train on."""

from __future__ import annotations

import abc
import sys
import time

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._task import status

STEPS = 8
ROWS_PER_DEVICE = 4
FEATURES = 8
LEARNING_RATE = 0.1
LATENESS = 0.3  # seconds by which one rank comes late to the barrier

# A TPU rounds the inputs of a matrix product to bfloat16, which keeps eight bits.
MATMUL_TOLERANCE = 2e-2

Floats = NDArray[np.float32]


class CheckError(Exception):
    pass


def expect(what: str, got: ArrayLike, wanted: ArrayLike, tolerance: float = 0) -> float:
    """Returns the largest error, relative to the largest wanted value."""
    actual, expected = np.asarray(got, np.float64), np.asarray(wanted, np.float64)
    if actual.shape != expected.shape:
        raise CheckError(f"{what} has shape {actual.shape}, not {expected.shape}")
    error = float(np.abs(actual - expected).max() / (np.abs(expected).max() or 1))
    if not error <= tolerance:
        with np.printoptions(threshold=8):
            raise CheckError(f"{what} is {actual.ravel()}, not {expected.ravel()}")
    return error


def random_floats(seed: int, *shape: int) -> Floats:
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def training_data(devices: int) -> tuple[Floats, Floats]:
    """Inputs and targets of a noisy linear problem, by step and row."""
    rows = devices * ROWS_PER_DEVICE
    inputs = random_floats(1, STEPS, rows, FEATURES)
    return inputs, inputs @ random_floats(2, FEATURES) + random_floats(3, STEPS, rows) / 10


def compare_with_baseline(devices: int, weights: ArrayLike) -> str:
    """The baseline is gradient descent on the whole batches, in one process on the CPU."""
    baseline = np.zeros(FEATURES)
    for inputs, targets in zip(*training_data(devices)):
        baseline -= LEARNING_RATE * 2 * inputs.T @ (inputs @ baseline - targets) / len(targets)
    error = expect("the trained weights", weights, baseline, MATMUL_TOLERANCE)
    return f"{STEPS} steps; weights within {error:.1e} of one process on the CPU"


class Suite(abc.ABC):
    """Each check raises, or returns a line about what it saw."""

    def __init__(self) -> None:
        self.platform = sys.argv[1]  # "tpu" or "cpu"
        self.world_size = int(sys.argv[2])

    @abc.abstractmethod
    def devices(self) -> str: ...

    @abc.abstractmethod
    def arithmetic(self) -> str: ...

    @abc.abstractmethod
    def collectives(self) -> str: ...

    @abc.abstractmethod
    def data_sharding(self) -> str: ...

    @abc.abstractmethod
    def training(self) -> str: ...

    @abc.abstractmethod
    def is_last(self) -> bool: ...

    @abc.abstractmethod
    def wait_for_everyone(self) -> None: ...

    def barrier(self) -> str:
        """Each rank reads only its own clock. The second call has nothing left to compile."""
        self.wait_for_everyone()
        start = time.monotonic()
        self.wait_for_everyone()
        if self.is_last():
            time.sleep(LATENESS)
        self.wait_for_everyone()
        waited = time.monotonic() - start
        if waited < LATENESS * 0.9:
            raise CheckError(f"passed after {waited:.2f} s, with a rank {LATENESS} s late")
        return "every rank waited for a late one"

    def run(self) -> None:
        for check in (
            self.devices,
            self.arithmetic,
            self.barrier,
            self.collectives,
            self.data_sharding,
            self.training,
        ):
            name = check.__name__.replace("_", "-")
            start = time.monotonic()
            try:
                detail = check()
            except Exception as error:
                status.send(f"check {name} failed {time.monotonic() - start:.3f} {error}")
                if isinstance(error, CheckError):
                    sys.exit(f"the {name} check failed: {error}")
                raise
            status.send(f"check {name} passed {time.monotonic() - start:.3f} {detail}")

    def expect_devices(self, platform: str, count: int) -> None:
        if platform.lower() != self.platform:
            raise CheckError(f"the job runs on the {platform.upper()}, not {self.platform.upper()}")
        if count != self.world_size:
            raise CheckError(f"the world size is {count}, not {self.world_size}")
