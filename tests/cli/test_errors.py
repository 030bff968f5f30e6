"""Bad input gets one error that names the cause, and starts nothing."""

import subprocess
import sys

import pytest

from conftest import ROOT


def one_error(result):
    errors = [line for line in result.stderr.splitlines() if line.startswith("slicerun: error: ")]
    assert len(errors) == 1, result.stderr
    assert "Traceback" not in result.stderr
    assert result.stdout == ""
    return result.stderr


@pytest.mark.parametrize(
    ("command", "cause", "next_step"),
    [
        ("launch --tpu ok.py", "this machine has none", "--virtual v5e-4"),
        ("launch --config_file xla.yaml ok.py", "xla.yaml:1 asks for a TPU", "--virtual v5e-4"),
        ("launch --config_file gpu.yaml ok.py", "gpu.yaml:1", "--cpu"),
        ("launch --config_file both.yaml ok.py", "use_cpu is true", "--tpu or --cpu"),
        ("launch --virtual v9-8 ok.py", "v9-8", "v4"),
        ("launch --virtual v4-12 ok.py", "v4-12", "v4-16"),
        ("launch --virtual v4-16 missing.py", "no script missing.py", "check the path"),
        ("launch --virtual v4-8 -m missing.module", "missing.module", "check the name"),
        ("launch --virtual v4-8 --python /none ok.py", "/none", "--python"),
        ("launch --config_file typo.yaml ok.py", "typo.yaml:2", "num_processes"),
        ("launch --config_file broken.yaml ok.py", "broken.yaml:", ""),
        ("launch --config_file none.yaml ok.py", "none.yaml", ""),
        ("launch --virtual v4-8 --num_processes 3 ok.py", "no 3 devices", "2 and 4"),
        ("launch --num_processes 4 ok.py", "no TPU", "--cpu"),
        ("launch --num_processes many ok.py", "not 'many'", ""),
        ("launch --virtaul v4-8 ok.py", "unknown flag --virtaul", "--virtual"),
        ("launch --virtual", "needs a value", ""),
        ("launch --cpu --virtual v4-8 ok.py", "exclude each other", ""),
        ("launch --virtual v4-8 --virtual-hbm lots ok.py", "not 'lots'", "512M"),
        ("launch --hosts a --accelerator-type v4-16 --dry-run ok.py", "has 2 hosts", ""),
        ("launch --hosts=-oProxyCommand=x --dry-run ok.py", "starts with '-'", ""),
        ("launch --log_dir ok.py/logs ok.py", "ok.py", "--log_dir"),
        ("launch", "no script", "SCRIPT"),
        ("topology --virtual v4-8 --hosts a", "exclude each other", ""),
        ("lanch", "unknown command", "launch"),
        ("test", "no TPU", "--virtual"),
        ("exec --virtual v4-8", "no command", "COMMAND"),
        ("topology v4", "v4", "hint"),
    ],
)
def test_usage_errors(slicerun, command, cause, next_step):
    slicerun.write("ok.py", "print('started')")
    slicerun.write("xla.yaml", "distributed_type: XLA\n")
    slicerun.write("both.yaml", "distributed_type: XLA\nuse_cpu: true\n")
    slicerun.write("gpu.yaml", "distributed_type: DEEPSPEED\n")
    slicerun.write("typo.yaml", "debug: false\nnum_proceses: 4\n")
    slicerun.write("broken.yaml", "tpu_env: [\n")
    message = one_error(slicerun(*command.split(), status=2))
    assert cause in message
    assert next_step in message


def test_a_tpu_that_is_only_described_is_not_a_tpu(slicerun):
    env = {"TPU_ACCELERATOR_TYPE": "v4-8"}
    result = slicerun("launch", "--tpu", slicerun.write("ok.py", ""), env=env, status=2)
    assert "has none" in one_error(result)


@pytest.fixture(scope="module")
def bare_python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bare")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    return folder / "bin/python"


@pytest.mark.parametrize(("source", "package"), [("accelerate", "torch"), ("jax", "jax")])
def test_a_missing_framework_is_reported_once(slicerun, bare_python, source, package):
    script = slicerun.write("train.py", f"import {source}")
    result = slicerun("launch", "--virtual", "v4-16", "--python", bare_python, script, status=2)
    assert f"needs {package} to use the TPU" in one_error(result)
    assert "pip install" in result.stderr


def test_the_checks_on_the_cpu_need_a_framework(slicerun, bare_python):
    result = slicerun("test", "--cpu", "--python", bare_python, status=2)
    assert "has neither torch nor jax" in one_error(result)


def test_the_reference_is_the_option_table(slicerun):
    assert slicerun("help", "--markdown").stdout == (ROOT / "docs/reference.md").read_text()
    assert "--virtual TYPE" in slicerun("launch", "--help").stdout
