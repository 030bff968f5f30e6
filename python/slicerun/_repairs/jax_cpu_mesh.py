"""On a pod the TPU numbers its processes by their place, and the CPU backend by their worker."""

from __future__ import annotations

from typing import Any

from .patch import Function, Patch


def use_own_process_index(patch: Patch, module: Any) -> None:
    """JAX finds the local part of any mesh by the TPU's number."""
    patch.require(module.Mesh, "_local_mesh")

    def is_numbered_otherwise(mesh: Any) -> bool:
        client = None if mesh.empty else getattr(mesh.devices.flat[0], "client", None)
        return client is not None and client.process_index() != module.xb.process_index()

    def local_mesh(_original: Function, mesh: Any) -> Any:
        return mesh._local_mesh(mesh.devices.flat[0].client.process_index())

    patch.replace(module.Mesh, "local_mesh", local_mesh, only_if=is_numbered_otherwise)
