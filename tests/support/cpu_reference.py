"""A JAX program on one CPU device, without slicerun, for the numbers that a job must match."""

import subprocess


def run_on_cpu(slicerun, *command):
    env = slicerun.env | {"JAX_PLATFORMS": "cpu"}
    run = subprocess.run(
        command, env=env, cwd=slicerun.folder, capture_output=True, text=True, timeout=600
    )
    assert run.returncode == 0, run.stderr[-6000:]
    return run
