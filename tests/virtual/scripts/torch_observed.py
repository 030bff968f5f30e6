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


def check_a_launch_is_reported_before_its_result_arrives():
    for _ in range(20):
        metrics.clear_all()
        mean = (torch.ones(8, device=DEVICE) * 2).mean()
        torch_xla.sync()
        assert mean.item() == 2
        assert metrics.metric_data("ExecuteTime")
        torch_xla.sync(wait=True)


run_checks(globals())
