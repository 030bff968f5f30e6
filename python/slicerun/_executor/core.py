"""One virtual core: a jaxlib CPU client of its own, and the thread that runs its launches.

One client with many devices would not do, since it cannot launch on only some of them.
"""

from __future__ import annotations

import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import private
from .rewrite import HostCall, HostCaller
from .tasks import Tasks
from .wire import Code, DeviceError

_ALIGNMENT = 64  # with which jaxlib adopts an array and does not copy it
_IDS_PER_CLIENT = 2048  # how jaxlib numbers CPU devices


def _no_launch(_call: HostCall, _operands: tuple[Any, ...]) -> tuple[Any, ...]:
    raise DeviceError(Code.INTERNAL, "A program called the host outside of a launch.")


class Core:
    def __init__(self, rank: int, client: Any) -> None:
        self.rank = rank
        self.client = client
        self.call_host: HostCaller = _no_launch  # set by each launch
        self._device = client.local_devices()[0]
        self._sharding = private.only_on(self._device)
        self.tasks = Tasks(rank)

    def put(self, array: NDArray[Any]) -> Any:
        """Takes the array over."""
        return private.adopt(array, self._sharding, self._device)

    def run(self, executable: Any, arguments: list[Any], wrappers: list[Any]) -> list[Any]:
        """A program's first run fills `wrappers`, which spare later ones a third of their time."""
        results = executable.execute_sharded(arguments, True)
        results.consume_token().block_until_ready()
        if wrappers:
            return list(results.consume_with_handlers(wrappers))
        arrays = [shards[0] for shards in results.disassemble_into_single_device_arrays()]
        wrappers += [private.result_wrapper(array, self._sharding) for array in arrays]
        return arrays

    def device_list(self, ranks: NDArray[Any]) -> Any:
        by_id = {device.id: device for device in self.client.devices()}
        return private.device_list([by_id[i] for i in cpu_device_ids(ranks).ravel()])


def cpu_device_ids(ranks: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(ranks * _IDS_PER_CLIENT)


def aligned_bytes(size: int) -> NDArray[np.uint8]:
    padded = np.empty(size + _ALIGNMENT, np.uint8)
    start = -padded.ctypes.data % _ALIGNMENT
    return padded[start : start + size]


class Cores:
    """All cores of the slice. jaxlib compiles for several clients only if Gloo joins them, but
    detour.py sees to it that no data goes that way."""

    def __init__(self, count: int) -> None:
        # Every client would start a thread for each of the machine's CPUs.
        cpus = len(os.sched_getaffinity(0))
        os.environ["PJRT_NPROC"] = str(min(cpus, max(2, 2 * cpus // count)))
        # The service cannot say which port it got, and a free one may be taken before it binds.
        address = f"unix-abstract:slicerun-{os.urandom(16).hex()}"
        self._coordinator = private.start_coordinator(address, count)

        def start(rank: int) -> Core:
            return Core(rank, private.cpu_client(address, rank, count))

        with ThreadPoolExecutor(count) as threads:
            self.all = list(threads.map(start, range(count)))
