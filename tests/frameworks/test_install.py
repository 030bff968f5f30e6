"""`pip install .` into an empty environment, used away from the checkout."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CELL = """
from slicerun import notebook_launcher
from slicerun._notebook import executable

print(executable.find(), notebook_launcher(lambda: 7, num_processes=2, cpu=True))
"""


def test_pip_installs_a_package_that_finds_its_command(slicerun):
    def run(*command, **options):
        result = subprocess.run(command, capture_output=True, text=True, **options)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    folder = slicerun.folder / "environment"
    python, command = folder / "bin/python", folder / "bin/slicerun"
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    run(ROOT / "build/tools/bin/pip", "--python", python, "install", ROOT)

    env = {k: v for k, v in slicerun.env.items() if k not in ("SLICERUN", "PYTHONPATH")}
    away = {"cwd": slicerun.folder, "env": {**env, "PATH": "/usr/bin:/bin"}}
    assert run(python, "-c", CELL, **away) == f"{command} [7, 7]\n"

    # The virtual TPU needs the libraries and the executor that were installed beside the command.
    script = slicerun.write("count.py", "import jax; print(jax.device_count())")
    flags = "--virtual", "v4-8", "--python", sys.executable
    assert run(command, "launch", *flags, script, **away) == "4\n"
