"""torch_xla's profiler and metrics."""

import tempfile
from pathlib import Path

import torch
import torch_xla
from checks import run_checks
from torch_xla.debug import metrics, profiler

DEVICE = torch_xla.device()


def check_profiler():
    ones = torch.ones(4, device=DEVICE)
    with tempfile.TemporaryDirectory() as folder:
        profiler.start_trace(folder)
        with profiler.Trace("our_own_span"):
            assert ones.sum().item() == 4
        profiler.stop_trace()
        (trace,) = Path(folder).rglob("*.xplane.pb")
        assert b"our_own_span" in trace.read_bytes()


run_checks(globals())
