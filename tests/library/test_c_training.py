"""libslicerun trains as Optax does in one process, and its checkpoints survive what can happen."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from conftest import EXECUTABLE, ROOT, Slicerun
from scripts.c_training_cases import CASES, GLOBAL_BATCH, NAMES, UPDATES, X, Y
from virtual_support import results

pytestmark = pytest.mark.frameworks

SCRIPTS = Path(__file__).parent / "scripts"
LIBRARY = EXECUTABLE.parent.parent / "lib/libslicerun.so"
INVALID, NOT_FOUND, UNSUPPORTED, FAILED = 1, 2, 3, 6
ODD = {"scalar": np.array(8.0), "long": (np.arange(20001) % 2003 - 1000).astype(np.float16)}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    on_cpu = {**os.environ, "PJRT_DEVICE": "CPU", "JAX_PLATFORMS": "cpu"}
    for script in ROOT / "examples/export_torch.py", SCRIPTS / "c_training_reference.py":
        subprocess.run([sys.executable, script, folder], env=on_cpu, check=True)
    return folder


class Job:
    """Launches of the driver in one folder."""

    def __init__(self, folder, inputs):
        self.folder, self.inputs = folder, inputs

    def launch(self, slice_type, *scenarios, status=0):
        driver = sys.executable, SCRIPTS / "c_training.py", LIBRARY, self.inputs, *scenarios
        slicerun = Slicerun(self.folder)
        try:
            run = slicerun("launch", "--virtual", slice_type, "--no_python", *driver, status=status)
        finally:
            slicerun.close()
        self.each = results(run)
        return run

    def agreed(self, key):
        assert all(other[key] == self.each[0][key] for other in self.each), key
        return self.each[0][key]

    def assert_refused(self, key, code, words):
        for result in self.each:
            assert result[key][0] == code and words in result[key][1], result[key]

    def path(self, name):
        return self.folder / f"{name}.safetensors"

    def metadata(self, name):
        with safe_open(self.path(name), "np") as file:
            return file.metadata()


@pytest.fixture(scope="module")
def trained(tmp_path_factory, inputs):
    jobs = {name: Job(tmp_path_factory.mktemp(name), inputs) for name in ("v3-8", "v4-16")}
    save_file(ODD, jobs["v3-8"].path("odd"))
    jobs["v3-8"].launch("v3-8", "parity", "odd_shapes")
    jobs["v4-16"].launch("v4-16", "parity", "first_values", "refusals")
    assert len(jobs["v4-16"].each) > 1
    return jobs


def assert_close(found, wanted, names, tolerance):
    for name in names:
        np.testing.assert_allclose(found[name], wanted[name], rtol=0, atol=tolerance, err_msg=name)


@pytest.mark.parametrize("shard", [False, True])
@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("slice_type", ["v3-8", "v4-16"])
def test_the_weights_match_optax(trained, inputs, slice_type, case, shard):
    job, wanted = trained[slice_type], np.load(inputs / f"{case}.npz")
    saved, live = load_file(job.path(f"{case}-{shard}")), job.agreed(f"{case}-{shard}")
    first = load_file(inputs / "torch.safetensors")
    assert all(abs(wanted[name] - first[name]).max() > 3e-3 for name in NAMES)
    assert_close(saved, wanted, NAMES, 1e-4)
    assert_close(live, wanted, ["loss", "norm"], 1e-3 if case == "bf16" else 1e-4)
    for name in NAMES:
        np.testing.assert_allclose(live[name], saved[name], rtol=2**-8 if case == "bf16" else 0)
    assert job.metadata(f"{case}-{shard}")["updates"] == str(UPDATES)


def test_a_checkpoint_holds_the_whole_state_in_either_mode(trained):
    job = trained["v4-16"]
    whole, sharded = (load_file(job.path(f"adamw-{shard}")) for shard in (False, True))
    prefixes = "", "optimizer/mu/", "optimizer/nu/"
    assert set(whole) == set(sharded) == {prefix + name for prefix in prefixes for name in NAMES}
    assert_close(sharded, whole, whole, 1e-5)
    epoch, samples = divmod(UPDATES * GLOBAL_BATCH, len(X))
    wanted = {"slicerun_checkpoint": "1", "epoch": str(epoch), "samples": str(samples), "seed": "7"}
    assert wanted.items() <= job.metadata("adamw-True").items()
    assert set(load_file(job.path("new/folder/names"))) == {'a"b', "c\\d", "é/中", "x y"}


def test_a_scalar_and_a_long_half_precision_vector_train(trained):
    job = trained["v3-8"]
    for shard, factor in (False, 1 / 2), (True, 1 / 4):
        wanted = {name: first * factor for name, first in ODD.items()}
        assert_close(load_file(job.path(f"odd-{shard}")), wanted, ODD, 0)
        assert job.agreed(f"odd loss {shard}") == 3


def test_first_values_come_in_any_float_and_can_be_evaluated(trained, inputs):
    job, first = trained["v4-16"], load_file(inputs / "torch.safetensors")
    assert_close(job.agreed("from file"), np.load(inputs / "mixed.npz"), NAMES, 0)
    cut = {name: (w.view(np.uint32) & 0xFFFF0000).view(np.float32) for name, w in first.items()}
    assert_close(job.agreed("from bf16"), cut, NAMES, 0)
    w1, b1, w2, b2 = (first[name] for name in NAMES)
    errors = np.tanh(X @ w1.T + b1) @ w2.T + b2 - Y
    assert job.agreed("evaluated") == pytest.approx(np.mean(errors[:GLOBAL_BATCH] ** 2), rel=1e-5)


@pytest.mark.parametrize(
    ("key", "code", "words"),
    [
        ("no file", NOT_FOUND, "missing.safetensors: No such file"),
        ("no value", INVALID, "0.weight has no data"),
        ("short value", INVALID, "28 bytes in float32, but its data has 12"),
        ("few", INVALID, "has 6 input(s) and 5 output(s)"),
        ("twice", INVALID, "0 and 2 are both named a"),
        ("reserved", INVALID, "keep the name optimizer/mu/a"),
        ("beta", INVALID, "beta2 must be below 1"),
        ("rate", INVALID, "learning_rate must be finite"),
        ("no loss", INVALID, "no update"),
        ("batch", INVALID, "a batch of 2 tensor(s), not 1"),
        ("half", INVALID, "after 1 of an update's 2 batches"),
    ],
)
def test_a_mistake_is_an_error_in_every_process(trained, key, code, words):
    trained["v4-16"].assert_refused(key, code, words)


def write_bad_files(job):
    bad, good = job.folder / "bad", job.path("seventh").read_bytes()
    tensors, metadata = load_file(job.path("seventh")), job.metadata("seventh")
    (bad / "folder").mkdir(parents=True)
    (bad / "empty").touch()
    (bad / "cut").write_bytes(good[:-4])
    (bad / "header").write_bytes(good.replace(b'"shape":', b'"shape";', 1))
    (bad / "bit").write_bytes(good[:-9] + bytes([good[-9] ^ 1]) + good[-8:])
    (bad / "count").write_bytes(good.replace(b'"updates":"7"', b'"updates":"8"'))
    save_file(tensors, bad / "plain")
    save_file(tensors, bad / "later", {**metadata, "slicerun_checkpoint": "2"})
    save_file(tensors, bad / "sgd", {**metadata, "optimizer": "sgd"})
    save_file({**tensors, "0.weight": tensors["0.weight"].T.copy()}, bad / "shape", metadata)
    save_file({**tensors, "3.bias": tensors["2.bias"]}, bad / "more", metadata)
    save_file({k: v for k, v in tensors.items() if k != "2.bias"}, bad / "less", metadata)
    del metadata["checksum"]
    save_file(tensors, bad / "far", {**metadata, "samples": "999999"})


@pytest.fixture(scope="module")
def resumed(tmp_path_factory, inputs):
    job = Job(tmp_path_factory.mktemp("resumed"), inputs)
    job.killed = job.launch("v4-16", "killed", status=None)
    assert job.path("unbroken").exists(), job.killed.stderr
    job.drafts = [path.stat().st_size for path in job.folder.glob("*.tmp")]
    shutil.copy(job.path("state"), job.path("seventh"))
    write_bad_files(job)
    job.launch("v4-16", "resumed", "uneven_hosts", "damaged")
    return job


def test_a_kill_during_a_save_leaves_the_last_checkpoint(resumed):
    assert resumed.killed.returncode != 0 and "SIGXFSZ" in resumed.killed.stderr
    assert resumed.path("seventh").stat().st_size - 400 in resumed.drafts
    assert resumed.agreed("loaded") == 7
    assert not list(resumed.folder.glob("*.tmp"))


@pytest.mark.parametrize("name", ["state", "rewound", "undisturbed"])
def test_the_run_goes_on_bit_for_bit(resumed, name):
    """After the kill, after a load in mid-accumulation, and after many loads that were refused."""
    assert resumed.path(name).read_bytes() == resumed.path("unbroken").read_bytes()


def test_it_resumes_on_another_size_in_either_mode(resumed, inputs, tmp_path):
    job = Job(tmp_path, inputs)
    # The package writes the tensors in another order.
    save_file(load_file(resumed.path("seventh")), job.path("seventh"), resumed.metadata("seventh"))
    job.launch("v4-8", "resized")
    assert job.agreed("ranks") == 4
    wanted = load_file(resumed.path("unbroken"))
    for shard in False, True:
        assert_close(load_file(job.path(f"resized-{shard}")), wanted, wanted, 1e-5)


def test_the_newest_copy_of_any_host_is_taken(resumed):
    assert (resumed.agreed("newest"), resumed.agreed("only copy")) == (9, 7)


def test_a_failure_on_one_host_is_an_error_on_all(resumed):
    resumed.assert_refused("one damaged", INVALID, "bad/cut: it is cut short")
    resumed.assert_refused("one full", FAILED, "kept-True.safetensors: File too large")
    assert [resumed.metadata(f"kept-{is_last}")["updates"] for is_last in (False, True)] == [
        "7"
    ] * 2


@pytest.mark.parametrize(
    ("name", "code", "words"),
    [
        ("missing", NOT_FOUND, "no host has a checkpoint at missing"),
        ("folder", INVALID, "not a regular file"),
        ("empty", INVALID, "cut short"),
        ("cut", INVALID, "cut short"),
        ("header", INVALID, "header is damaged"),
        ("bit", INVALID, "do not match its checksum"),
        ("count", INVALID, "do not match its checksum"),
        ("plain", INVALID, "no checkpoint"),
        ("later", UNSUPPORTED, "format 2"),
        ("sgd", INVALID, "optimizer is sgd, not adamw"),
        ("shape", INVALID, "tensor<5x7xf32>, but the program needs a tensor<7x5xf32>"),
        ("more", INVALID, "13 tensors, not 12"),
        ("less", INVALID, "no tensor named 2.bias"),
        ("far", INVALID, "999999"),
    ],
)
def test_a_bad_checkpoint_is_refused(resumed, name, code, words):
    resumed.assert_refused(name, code, words)
