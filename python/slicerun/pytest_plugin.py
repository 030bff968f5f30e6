"""The `virtual_tpu` fixture.

pytest loads this into every test run of an environment that has slicerun. So it has no hooks and
no options, and imports the rest only for a test that asks.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from collections.abc import Callable

    from ._testing import VirtualSlice


@pytest.fixture(scope="session")
def virtual_tpu(tmp_path_factory: pytest.TempPathFactory) -> Callable[..., VirtualSlice]:
    """`virtual_tpu("v4-16", *launch_flags)` is a slice, with `call(function)` and `run(script)`."""
    from ._testing import VirtualSlice

    logs = tmp_path_factory.mktemp("slicerun")

    def choose(accelerator_type: str = "v4-8", *flags: object) -> VirtualSlice:
        return VirtualSlice([f"--virtual={accelerator_type}", f"--log_dir={logs}", *flags])

    return choose
