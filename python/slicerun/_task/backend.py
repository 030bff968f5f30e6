"""Finds out what a script will reach the TPU through, without importing it."""

from __future__ import annotations

import glob
import importlib.util
import os
import sys

from . import status

_PACKAGES = {"torch": ("torch", "torch_xla"), "torch_tpu": ("torch", "torch_tpu"), "jax": ("jax",)}
_INSTALL = {
    "torch": "torch==2.9.0 'torch_xla[tpu]==2.9.0'",
    "torch_tpu": "torch-tpu",
    "jax": "'jax[tpu]'",
}
_IF_JAX = "; if it reaches the TPU through JAX, add --process-model host"


def _is_installed(package: str) -> bool:
    return package in sys.modules or importlib.util.find_spec(package) is not None


def _check_chips_for_torch_tpu() -> None:
    """Where it finds no chip it says nothing, and torch has no such device as "tpu"."""
    if not glob.glob("/dev/vfio/[0-9]*"):
        status.refuse(
            f"TorchTPU cannot use this {os.environ.get('TPU_ACCELERATOR_TYPE', 'TPU')}: it needs "
            "a v4 or later, with its chips under /dev/vfio",
            "use a v5e, v5p, v6e or tpu7x, or run the script with torch_xla",
        )


def _can_only_be_jax() -> bool:
    return "jax" in sys.modules and not any(map(_is_installed, ("torch_xla", "torch_tpu")))


def require(framework: str) -> str:
    """Returns the framework to start. Without its backend, a script may quietly use the CPU."""
    if framework == "torch_tpu":
        _check_chips_for_torch_tpu()
    for package in _PACKAGES.get(framework, ()):
        if not _is_installed(package):
            status.refuse(
                f"the script needs {package} to use the TPU, and {sys.executable} lacks it",
                f"run `pip install {_INSTALL[framework]}`, or name another interpreter with "
                "--python" + (_IF_JAX if package == "torch_xla" and _is_installed("jax") else ""),
            )
    return framework


def settle_open_choice() -> str:
    """For a script that names no framework, but whose imports have loaded torch."""
    if _can_only_be_jax():
        return "any"
    is_torch_tpu = _is_installed("torch_tpu") and not _is_installed("torch_xla")
    return require("torch_tpu" if is_torch_tpu else "torch")
