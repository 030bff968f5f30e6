"""One Jupyter kernel on a virtual v3-8, with the variables that Kaggle sets."""

import json
from pathlib import Path

import pytest

from kernel import Kernel
from processes import marked

pytestmark = pytest.mark.frameworks


EXAMPLE = Path(__file__).parents[2] / "examples/notebook.ipynb"
KAGGLE = (
    "KAGGLE_KERNEL_RUN_TYPE=Interactive",
    "ISTPUVM=1",
    "PJRT_DEVICE=TPU",
    "TPU_SKIP_MDS_QUERY=1",
    "TPU_ACCELERATOR_TYPE=v3-8",
    "TPU_HOST_BOUNDS=1,1,1",
    "TPU_CHIPS_PER_HOST_BOUNDS=2,2,1",
    "TPU_WORKER_ID=0",
    "TPU_WORKER_HOSTNAMES=localhost",
    "TPU_PROCESS_ADDRESSES=local",
    "CLOUD_TPU_TASK_ID=0",
)

ON_ONE_CPU = """
def train_alone(learning_rate):
    model = Line()
    optimizer = torch.optim.SGD(model.parameters(), lr=learning_rate)
    for x, y in DataLoader(data, batch_size=64):
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(model(x), y).backward()
        optimizer.step()
    return model.weight.flatten().tolist()
"""
# The two threads of a process must not share globals, not even through a class.
AGAIN = """
class Reporter:
    def rank(self):
        return own_rank

def train_again():
    global own_rank
    own_rank = Accelerator().process_index
    result = train(0.05)
    torch.save(Line(), f"line{own_rank}.pt")
    return {**result, "rank": Reporter().rank()}

results = notebook_launcher(train_again, num_processes=8)
"""
FAIL = """
class Diverged(ArithmeticError):
    pass

def fail():
    accelerator = Accelerator()
    if accelerator.process_index == 5:
        raise Diverged("the loss is nan")
    accelerator.wait_for_everyone()

notebook_launcher(fail)
"""
WAIT = """
def wait():
    import time
    print("waiting on", Accelerator().device.type)
    time.sleep(900)

notebook_launcher(wait)
"""
WITH_JAX = """
def with_jax():
    import jax
    return jax.pmap(lambda x: jax.lax.psum(x, "i"), "i")(jax.numpy.arange(jax.device_count()))

(sums,) = notebook_launcher(with_jax)
"""


def check_training(kernel, cell, learning_rate):
    assert "trained on 8 devices" in cell.stdout
    assert kernel.evaluate("[r['rank'] for r in results]") == list(range(8))
    assert kernel.evaluate("{(type(r['model']) is Line, r['loss'].is_cpu) for r in results}") == {
        (True, True)
    }
    expected = kernel.evaluate(f"train_alone({learning_rate})")
    for weights in kernel.evaluate("[r['model'].weight.flatten().tolist() for r in results]"):
        assert weights == pytest.approx(expected, abs=1e-4)


def test_a_session_on_kaggle(slicerun):
    with Kernel(
        slicerun, slicerun.path, "exec", "--virtual", "v3-8", "--", "env", *KAGGLE
    ) as kernel:
        sources = [c for c in json.loads(EXAMPLE.read_text())["cells"] if c["cell_type"] == "code"]
        cells = [kernel.run("".join(cell["source"])) for cell in sources]
        assert cells[0].stdout == "v3-8\n"
        kernel.run(ON_ONE_CPU)
        check_training(kernel, cells[-1], 0.3)
        check_training(kernel, kernel.run(AGAIN), 0.05)
        assert kernel.evaluate("type(torch.load('line7.pt', weights_only=False)) is Line")

        cell = kernel.attempt(WAIT, until=lambda cell: cell.stdout.count("waiting on xla") == 8)
        assert len(marked(kernel.mark)) > 4, cell
        assert kernel.interrupt(cell).error.startswith("KeyboardInterrupt")
        assert marked(kernel.mark) == []

        cell = kernel.attempt(FAIL)
        assert cell.error == "Diverged: the loss is nan"
        assert "on rank 5" in cell.traceback
        assert 'in fail\n    raise Diverged("the loss is nan")' in cell.traceback

        kernel.run(WITH_JAX)
        assert kernel.evaluate("(type(sums).__name__, sums.tolist())") == ("ndarray", [28] * 8)
        assert kernel.evaluate("detect()['holders']") == []

        kernel.run("accelerator = Accelerator()")
        cell = kernel.attempt("notebook_launcher(train, args=(0.3,))")
        assert f"kernel (pid {kernel.pid}) holds the TPU" in cell.error
        assert "restart the kernel" in cell.error
        assert (cell.stdout, cell.stderr) == ("", "")

        cell = kernel.attempt("notebook_launcher(lambda: accelerator.device, virtual='v3-8')")
        assert "cannot send `accelerator` (of type Accelerator, used by <lambda>)" in cell.error
