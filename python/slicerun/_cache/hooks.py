"""Gives each framework its cache when it is imported, so that an unused one costs nothing."""

from __future__ import annotations

from typing import Any

from .._worker.imports import after_import


def _serve_jax(compiler: Any) -> None:
    from . import with_jax

    with_jax.install(compiler)


def _serve_torch(_torch_xla: Any) -> None:
    from . import with_torch

    with_torch.install()


def install() -> None:
    after_import("jax._src.compiler", _serve_jax)
    after_import("torch_xla", _serve_torch)
