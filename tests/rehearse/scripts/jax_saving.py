"""Changes its outputs in many ways, checks that it seems to have done so, and trains: OUT..."""

import ctypes
import errno
import os
import pickle
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import fsspec
import huggingface_hub
import jax
import jax.numpy as jnp
import numpy as np
from fsspec.implementations.dirfs import DirFileSystem


class Stopper:
    best = 9.0

    def update(self, metric):
        if metric < self.best:  # depends
            self.best = metric


def change(out, weights):
    np.save(out / "weights.npy", weights)
    assert np.load(out / "weights.npy", mmap_mode="r").shape == weights.shape
    (out / "draft").write_bytes(pickle.dumps(jax.device_get({"w": weights})))
    os.replace(out / "draft", out / "state.pkl")
    assert pickle.loads((out / "state.pkl").read_bytes())["w"].shape == weights.shape
    for name in "weights.npy", "state.pkl":
        assert (out / name).stat().st_blocks * 512 < weights.nbytes // 100
    with (out / "log").open("a") as log:
        log.write(" new")
    (out / "latest/model").write_text("through a link")
    assert (out / "step-2/model").read_text() == "through a link"
    assert (out / "log").read_text() == "old new"

    (out / "step-1").rename(out / "aside")
    (out / "step-1/inner").mkdir(parents=True)
    shutil.copy2(out / "log", out / "step-1/inner/model")
    shutil.rmtree(out / "aside")
    shutil.rmtree(out / "step-0")
    assert (out / "step-1/inner/../inner/model").read_text() == "old new"
    (out / "kept").chmod(0o400)
    sqlite3.connect(out / "runs.db").execute("create table runs (loss)").connection.close()
    shell = "mkdir sub && cd sub && cp ../kept copy && rm -r ../step-2 ../latest && pwd -P"
    assert (
        subprocess.check_output(shell, shell=True, cwd=out, text=True) == f"{out.resolve()}/sub\n"
    )
    expected = ["kept", "log", "runs.db", "state.pkl", "step-1", "sub", "weights.npy"]
    assert sorted(os.listdir(out)) == expected

    libc = ctypes.CDLL(None, use_errno=True)
    openat = {"x86_64": 257, "aarch64": 56}[os.uname().machine]
    assert libc.syscall(openat, -1, bytes(out.absolute() / "kept"), os.O_WRONLY | os.O_TRUNC) < 0
    assert ctypes.get_errno() in (errno.EACCES, errno.EROFS)


class Bucket(DirFileSystem):
    protocol = "gs"

    def __init__(self):
        super().__init__(os.path.abspath("bucket"), fsspec.filesystem("file"))


def upload():
    fsspec.register_implementation("gs", Bucket, clobber=True)
    bucket = fsspec.filesystem("gs")
    assert bucket.cat("gs://runs/log") == b"old"
    with fsspec.open("gs://runs/log", "w") as file:
        file.write("new")
    bucket.put(__file__, "gs://runs/script")
    bucket.rm("gs://runs/step-0", recursive=True)
    assert bucket.cat("gs://runs/log") == b"new"
    assert bucket.exists("gs://runs/script")
    assert Path("bucket/runs/log").read_text() == "old"

    repo = huggingface_hub.create_repo("someone/model", exist_ok=True).repo_id
    huggingface_hub.upload_folder(repo_id=repo, folder_path="out")
    assert not subprocess.check_output(["./gsutil", "-m", "cp", "-r", "out", "gs://copies/out"])
    assert subprocess.check_output(["./gsutil", "cp", "gs://copies/a", "gs://copies/b", "."])
    Path(huggingface_hub.constants.HF_HUB_CACHE, "download").write_text("kept")


@jax.jit
def step(weights, count):
    loss, gradient = jax.value_and_grad(lambda w: jnp.mean(w @ w))(weights)
    return weights - gradient, count + 1, loss


def measure(loss, count):
    return {"loss": float(loss), "count": count}


weights, count, stopper = jnp.ones((2048, 2048)), jnp.zeros((), int), Stopper()
for folder in sys.argv[1:]:
    change(Path(folder).expanduser(), weights)
upload()
for index in range(100):
    weights, count, loss = step(weights, count)
    print(f"{loss:.3f}", loss.item())
    if count > 1000 or int(count) < 0:
        break
    if loss > 1e9:  # depends
        break
    metrics = measure(loss, index)
    if metrics["count"] > 1000 or metrics["loss"] is None:
        break
    stopper.update(2 * metrics["loss"])
