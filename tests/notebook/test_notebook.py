"""notebook_launcher with plain Python workers."""

import functools
import os
import pickle
import signal
import sys
import threading
import types
from pathlib import Path

import pytest

from kernel import PACKAGES, Kernel
from processes import marked, wait_until

sys.path.append(str(PACKAGES))
from slicerun import LaunchError, detect, notebook_launcher
from slicerun._notebook import flags, script


@pytest.fixture
def launch(slicerun, monkeypatch):
    """Runs on two CPU processes, from this process."""
    for name in os.environ.keys() - slicerun.env.keys():
        monkeypatch.delenv(name)
    for name, value in {**slicerun.env, "SLICERUN": slicerun.path}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.chdir(slicerun.folder)
    return functools.partial(notebook_launcher, num_processes=2)


def on_virtual_host(slicerun, kind, code):
    command = [sys.executable, "-c", f"from slicerun import *\n{code}"]
    env = {"PYTHONPATH": str(PACKAGES), "SLICERUN": slicerun.path}
    return slicerun("exec", "--virtual", kind, "--", *command, env=env, status=None)


def test_results_are_in_rank_order_and_of_the_callers_classes(launch, capsys):
    class Point:
        def __init__(self, x):
            self.x = x

    def work(scale):
        print("é", os.environ["RANK"])
        return Point(scale * int(os.environ["RANK"]))

    constructor = Point.__init__
    results = launch(work, (10,), num_processes=3)
    assert [(type(point), point.x) for point in results] == [(Point, x) for x in (0, 10, 20)]
    assert Point.__init__ is constructor
    assert "[w0.2] é 2\n" in capsys.readouterr().out


def test_without_a_tpu_the_default_is_one_process(launch):
    assert detect() is None
    assert launch(lambda: sys.exit(0), num_processes=None) == [None]


def test_colab_without_a_tpu_gets_one_process(launch, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "google.colab", types.ModuleType("google.colab"))
    assert launch(int, num_processes=8) == [0]
    assert "asks for 8 devices; using the 1 available" in capsys.readouterr().err
    assert launch(int, cpu=True) == [0, 0]


def test_path_folder_and_variables_carry_over_but_not_the_config(launch, slicerun, monkeypatch):
    monkeypatch.syspath_prepend(slicerun.write("a 'é' b/helper.py", "VALUE = 7").parent)
    monkeypatch.setenv("GREETING", "hello")
    slicerun.write(".huggingface/accelerate/default_config.yaml", "distributed_type: XLA")

    def work():
        return __import__("helper").VALUE, os.getcwd(), os.environ["GREETING"]

    assert launch(work, num_processes=1) == [(7, str(slicerun.folder), "hello")]


def test_accelerates_arguments_reach_the_workers(launch):
    names = "ACCELERATE_MIXED_PRECISION", "MASTER_ADDR", "MASTER_PORT", "TORCHELASTIC_RUN_ID"

    def work():
        return [os.environ[name] for name in names]

    assert launch(work, mixed_precision="FP16", use_port="1234", rdzv_id="x")[1] == [
        *("fp16", "127.0.0.1", "1234", "x")
    ]
    assert launch(work, rdzv_endpoint="localhost:99")[0][1:3] == ["localhost", "99"]


def test_each_node_returns_its_own_ranks(launch):
    def work():
        return os.environ["RANK"], os.environ["WORLD_SIZE"]

    assert launch(work, num_nodes=2, node_rank=1) == [("2", "4"), ("3", "4")]


@pytest.mark.parametrize(
    "argument",
    [
        {"rdzv_backend": "c10d"},
        {"rdzv_conf": {"timeout": 1}},
        {"log_line_prefix_template": "${rank}"},
        {"node_rank": 1},
        {"framework": "tensorflow"},
        {"args": "text"},
        {"mixed_precision": "int3"},
        {"num_processes": 0},
    ],
    ids=str,
)
def test_a_refusal_names_the_argument(launch, argument):
    with pytest.raises((ValueError, LaunchError), match=next(iter(argument))):
        launch(print, **argument)


def test_an_exception_keeps_its_type_rank_and_traceback(launch):
    def work():
        if os.environ["RANK"] == "1":
            Path("missing").read_text()
        signal.pause()

    with pytest.raises(FileNotFoundError) as caught:
        launch(work)
    assert (caught.value.filename, caught.value.__cause__.rank) == ("missing", 1)
    assert 'Path("missing").read_text()' in caught.value.__cause__.text


def test_exceptions_that_pickle_cannot_carry(launch):
    class TwoParts(Exception):
        def __init__(self, step, loss):
            super().__init__(f"{loss} at {step}")

    class Locked(Exception):
        def __init__(self, step, loss):
            self.lock, self.step = threading.Lock(), step

        def __str__(self):
            return f"locked at {self.step}"

    def work(kind):
        raise kind(3, "nan")

    with pytest.raises(TwoParts, match=r"^nan at 3$"):
        launch(work, (TwoParts,))
    with pytest.raises(LaunchError, match=r"^Locked: locked at 3$"):
        launch(work, (Locked,))


def test_only_the_last_attempt_counts(launch):
    def work():
        attempt = int(os.environ["TORCHELASTIC_RESTART_COUNT"])
        return attempt / attempt if os.environ["RANK"] == "1" else attempt

    assert launch(work, max_restarts=1) == [1, 1]


@pytest.mark.parametrize(
    ("leave", "status", "message"),
    [
        (lambda: os.kill(os.getpid(), signal.SIGKILL), 137, r"(?s)rank 1 .*SIGKILL.*of memory"),
        (lambda: sys.exit(3), 3, r"rank 1 .*status 3"),
        (lambda: os._exit(0), None, r"only the ranks \[0\] of 2 returned"),
    ],
)
def test_an_end_without_an_exception_is_explained(launch, leave, status, message):
    with pytest.raises(LaunchError, match=message) as caught:
        launch(lambda: os.environ["RANK"] == "1" and leave())
    assert pickle.loads(pickle.dumps(caught.value)).status == status


def test_what_cannot_be_pickled_is_named(launch):
    class Log:
        def __init__(self):
            self.locks = {"write": threading.Lock()}

    log = Log()

    def helper():
        return log

    with pytest.raises(
        LaunchError, match=r"`log.locks\['write'\]` \(of type lock, used by .*helper"
    ):
        launch(lambda: [helper() for _ in "a"])
    with pytest.raises(LaunchError, match=r"`args\[1\]` \(of type generator\) to the workers"):
        launch(print, (1, (x for x in "a")))
    with pytest.raises(LaunchError, match=r"`result\[0\].locks\['write'\]` .* to the notebook"):
        launch(lambda: [Log()])


def test_no_descriptor_is_left_open(launch):
    before = os.listdir("/proc/self/fd")
    assert launch(lambda: bytes(5 << 20)) == [bytes(5 << 20)] * 2
    assert os.listdir("/proc/self/fd") == before


def test_a_held_tpu_is_refused_before_anything_starts(slicerun):
    call = "notebook_launcher(print)"
    run = on_virtual_host(slicerun, "v6e-4", f"chip = open('/dev/vfio/2')\n{call}")
    assert "holds the TPU" in run.stderr
    child = f"[{sys.executable!r}, '-c', 'from slicerun import *; {call}']"
    run = on_virtual_host(
        slicerun, "v3-8", f"import subprocess\nchip = open('/dev/accel0')\nsubprocess.run({child})"
    )
    assert "the TPU is in use, so nothing was started:\n  pid " in run.stderr


@pytest.mark.parametrize("part", ["", "num_processes=8", "num_processes=16", "workers=0"])
def test_a_pod_is_refused(slicerun, part):
    code = f"if detect()['worker_id']: notebook_launcher(print, {part})"
    run = on_virtual_host(slicerun, "v4-16", code)
    assert "this v4-16 has 2 hosts" in run.stderr
    assert "workers=1" in run.stderr


@pytest.mark.parametrize(
    ("part", "chip", "is_warned"),
    [("num_processes=1", 0, False), ("chips=3, num_processes=8", 3, True)],
)
def test_a_pods_host_can_use_its_own_chips(slicerun, part, chip, is_warned):
    work = "lambda: __import__('os').environ['TPU_VISIBLE_CHIPS']"
    code = f"if detect()['worker_id']: print(notebook_launcher({work}, framework='jax', {part}))"
    run = on_virtual_host(slicerun, "v4-16", code)
    assert f"['{chip}']" in run.stdout, run.stderr
    assert ("asks for 8 devices; using the 1 available" in run.stderr) == is_warned


BAR = """
import os, sys, time
from slicerun import notebook_launcher

def work():
    print("\\r50%", end="", file=sys.stderr, flush=True)
    time.sleep(900)

notebook_launcher(work, num_processes=2, cpu=True)
"""


def test_bars_an_interrupt_and_a_killed_kernel(slicerun):
    slicerun.env["TMPDIR"] = str(scratch := slicerun.write("scratch/kept", "").parent)

    def has_both_bars(cell):
        return any("[w0.0] 50%\n[w0.1] 50%" in display for display in cell.displays)

    with Kernel(slicerun) as kernel:
        cell = kernel.interrupt(kernel.attempt(BAR, until=has_both_bars))
        assert cell.error.startswith("KeyboardInterrupt")
        assert "\x1b" not in cell.stdout + cell.stderr
        assert cell.displays[-1] == ""
        assert marked(kernel.mark) == []

        kernel.attempt(BAR, until=has_both_bars)
        assert len(marked(kernel.mark)) > 2
        os.kill(kernel.pid, signal.SIGKILL)
        wait_until(lambda: not marked(kernel.mark))
    assert os.listdir(scratch) == ["kept"]


@pytest.mark.usefixtures("launch")
@pytest.mark.parametrize(
    ("referred_to", "imported", "framework"),
    [
        ("accelerate torch_tpu", "", "torch_tpu"),
        ("jax torch_xla", "", "torch"),
        ("optax torch", "torch_xla", "jax"),
        ("jaxlib", "torch", "jax"),
        ("transformers", "jax", "torch"),
        ("lightning", "jax", "torch"),
        ("numpy", "flax torch", "jax"),
        ("", "numpy", None),
    ],
)
def test_the_framework_follows_from_the_packages(monkeypatch, referred_to, imported, framework):
    monkeypatch.setattr(script, "sys", types.SimpleNamespace(modules=imported.split()))
    monkeypatch.setattr(script, "_is_installed", lambda _: False)
    assert script.choose_framework(set(referred_to.split())) == framework


@pytest.mark.usefixtures("launch")
@pytest.mark.parametrize(("visible", "flag"), [("0,1", "--multi_gpu"), ("-1", "--cpu")])
def test_gpus_are_counted_as_launch_counts_them(slicerun, monkeypatch, visible, flag):
    for node in (1, 2):
        slicerun.write(f"host/sys/class/kfd/kfd/topology/nodes/{node}/gpu_id", "7\n")
    monkeypatch.setenv("SLICERUN_VIRTUAL_HOST", str(slicerun.folder / "host"))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert flags.without_tpu(2) == [flag]
