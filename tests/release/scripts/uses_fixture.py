"""A library's own tests, which test_install.py runs against the installed wheel."""

import dataclasses
import os
import sys

import pytest

# Libraries do this to keep their other tests off accelerators.
os.environ["JAX_PLATFORMS"] = "cpu"


@dataclasses.dataclass
class Seen:
    rank: int
    platform: str
    total: int


def look(factor):
    import jax
    from jax.experimental.multihost_utils import process_allgather

    rank = jax.process_index()
    return Seen(rank, jax.default_backend(), int(process_allgather(rank + 1).sum()) * factor)


def test_the_plugin_has_imported_nothing():
    loaded = {name for name in sys.modules if name.startswith(("slicerun", "cloudpickle", "jax"))}
    assert loaded == {"slicerun", "slicerun.pytest_plugin"}


def test_a_function_runs_on_every_rank(virtual_tpu):
    assert virtual_tpu("v4-16").call(look, 10) == [Seen(0, "tpu", 30), Seen(1, "tpu", 30)]


def test_an_assertion_comes_back_with_its_values(virtual_tpu):
    def check(number):
        assert number + 1 == 3

    with pytest.raises(AssertionError, match=r"assert \(41 \+ 1\) == 3"):
        virtual_tpu().call(check, 41)


def test_a_script_runs_with_flags_and_arguments(virtual_tpu, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import os, sys; print(os.environ['WORD'], sys.argv[2]); exit(int(sys.argv[1]))"
    )
    tpu = virtual_tpu("v4-8", "--env", "WORD=one", "--process-model=host")
    assert tpu.run(script, 0, "two words").stdout == "one two words\n"
    assert tpu.run(script, 7, "", status=7).returncode == 7
    with pytest.raises(RuntimeError, match="status 7, not 0"):
        tpu.run(script, 7, "")


def test_a_fault_is_injected(virtual_tpu, tmp_path):
    script = tmp_path / "script.py"
    script.write_text("import time; print('step 1', flush=True); time.sleep(60)")
    tpu = virtual_tpu("v4-16", "--inject", "lose:1@step 1", "--process-model=host")
    assert tpu.run(script, status=None).returncode == 69


def test_a_wrong_type_is_named(virtual_tpu):
    with pytest.raises(RuntimeError, match="v99-8"):
        virtual_tpu("v99-8").call(print)
