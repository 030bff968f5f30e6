"""JAX among a rehearsal's phantom processes, which are taken to do as the first one does."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from .patch import Function, Patch

_OWN_THREAD_MS = 1000  # for a key that another thread of this process may be about to set


class _Peers:
    """The client of a service that has one process, made to look like that of them all."""

    def __init__(self, client: Any, count: int) -> None:
        self._client = client
        self._count = count
        self._shared: set[str] = set()  # own keys that the phantoms are known to have too

    def __getattr__(self, name: str) -> Any:
        return getattr(self._client, name)

    def wait_at_barrier(
        self, barrier_id: str, timeout_in_ms: int, process_ids: Sequence[int] | None = None
    ) -> None:
        del process_ids
        self._client.wait_at_barrier(barrier_id, timeout_in_ms)

    def get_live_nodes(self, process_ids: Sequence[int]) -> Any:
        live = self._client.get_live_nodes([0])
        return dict.fromkeys(process_ids, live[0]) if isinstance(live, dict) else list(process_ids)

    def _has(self, key: str, timeout_in_ms: int = 0) -> bool:
        try:
            if timeout_in_ms:
                self._client.blocking_key_value_get_bytes(key, timeout_in_ms)
            else:
                self._client.key_value_try_get_bytes(key)
        except RuntimeError:
            return False
        return True

    def _own_spellings(self, key: str) -> Iterator[str]:
        """The key with 0 in place of what may be a phantom's number."""
        for number in re.finditer(r"\d+", key):
            if 0 < int(number[0]) < self._count:
                yield f"{key[: number.start()]}0{key[number.end() :]}"

    def _resolve(self, key: str) -> str:
        own = None if self._has(key) else next(filter(self._has, self._own_spellings(key)), None)
        if own is None or (own not in self._shared and self._has(key, _OWN_THREAD_MS)):
            return key
        self._shared.add(own)
        return own

    def blocking_key_value_get(self, key: str, timeout_in_ms: int) -> Any:
        return self._client.blocking_key_value_get(self._resolve(key), timeout_in_ms)

    def blocking_key_value_get_bytes(self, key: str, timeout_in_ms: int) -> Any:
        return self._client.blocking_key_value_get_bytes(self._resolve(key), timeout_in_ms)

    def _for_each_process(self, entries: list[tuple[str, Any]]) -> list[tuple[str, Any]]:
        if len(entries) != 1 or not re.search(r"(?<!\d)0$", entries[0][0]):
            return entries
        key, value = entries[0]
        return [(f"{key[:-1]}{process}", value) for process in range(self._count)]

    def key_value_dir_get(self, key: str) -> list[tuple[str, Any]]:
        return self._for_each_process(self._client.key_value_dir_get(key))

    def key_value_dir_get_bytes(self, key: str) -> list[tuple[str, Any]]:
        return self._for_each_process(self._client.key_value_dir_get_bytes(key))


def join_alone(patch: Patch, module: Any) -> None:
    def serve(original: Function, address: str, _count: int, /, *rest: Any, **options: Any) -> Any:
        return original(address, 1, *rest, **options)

    def initialize(original: Function, state: Any, /, *arguments: Any, **options: Any) -> None:
        original(state, *arguments, **options)
        state.client = _Peers(state.client, state.num_processes)

    native = getattr(module, "_jax", None) or module.xla_extension
    patch.replace(native, "get_distributed_runtime_service", serve)
    patch.replace(module.State, "initialize", initialize)


def open_alone(patch: Patch, module: Any) -> None:
    """The virtual TPU knows its slice without the service. The CPU backend keeps to this host."""

    def init_backend(original: Function, platform: str) -> Any:
        joined = module.distributed.global_state
        module.distributed.global_state = module.distributed.State()
        try:
            return original(platform)
        finally:
            module.distributed.global_state = joined

    patch.replace(module, "_init_backend", init_backend)


def broadcast_own(patch: Patch, module: Any) -> None:
    def broadcast(_original: Function, in_tree: Any, is_source: bool | None = None) -> Any:
        del is_source
        jax = sys.modules["jax"]

        def as_received(leaf: Any) -> Any:
            array = module.np.asarray(leaf)
            return array.astype(jax.dtypes.canonicalize_dtype(array.dtype))

        return jax.tree_util.tree_map(as_received, in_tree)

    patch.replace(module, "broadcast_one_to_all", broadcast)


def skip_cache(patch: Patch, module: Any) -> None:
    patch.replace(module, "is_cache_used", lambda _original, *_: False)
