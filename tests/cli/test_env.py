"""`slicerun env`, and through it the search for installed packages."""

import importlib.metadata
import json
import platform
import sys

import pytest
import yaml

from processes import by_label


def report(slicerun, *flags, **options):
    """Both forms say the same, and neither shows a secret."""
    text = slicerun("env", *flags, **options)
    data = slicerun("env", "--json", *flags, **options)
    assert "hunter2" not in text.stdout + text.stderr + data.stdout + data.stderr
    assert yaml.safe_load(text.stdout) == json.loads(data.stdout)
    return json.loads(data.stdout)


def installed_version(name):
    return next((d.version for d in importlib.metadata.distributions(name=name)), None)


@pytest.mark.parametrize("wrapped", [False, True])
def test_versions_are_those_that_python_finds_and_nothing_is_imported(slicerun, wrapped):
    wrapper = slicerun.write("wrapper", f'#!/bin/sh\necho hello\nexec {sys.executable} "$@"\n')
    wrapper.chmod(0o755)
    slicerun.write("extra/flax-9.1.dist-info/METADATA", "")
    for name in "flax", "torch", "jax":
        slicerun.write(f"extra/{name}.py", "import os; os.abort()")
    flags = ["--python", wrapper] if wrapped else []
    python = report(slicerun, *flags, env={"PYTHONPATH": "extra"})["python"]
    assert python["version"] == platform.python_version()
    assert python["packages"].pop("flax") == "9.1"
    assert python["packages"] == {name: installed_version(name) for name in python["packages"]}


def test_each_host_reports_its_slice(slicerun):
    result = slicerun("exec", "--virtual", "v4-16", "--no-fold", "--", slicerun.path, "env")
    slices = [yaml.safe_load("\n".join(text))["slice"] for text in by_label(result.stdout).values()]
    facts = {(s["accelerator_type"], s["num_devices"], s["worker_id"]) for s in slices}
    assert facts == {("v4-16", 8, 0), ("v4-16", 8, 1)}


def test_secrets_are_masked(slicerun):
    path = slicerun.write(
        "c.yaml",
        "distributed_type: XLA\nCommands: login hunter2\n"
        "tpu_env: [HF_TOKEN=hunter2, PLAIN=hunter2, XLA_USE_BF16=1]\n"
        "command_file: https://me:a/hunter2@host.invalid/x?sig=hunter2\n"
        "deepspeed_config: {stage: 3, wandb: {api_key: [hunter2]}}\n",
    )
    variables = {
        "HF_TOKEN": "hunter2",
        "TPU_API_KEY": "hunter2",
        "XLA_FLAGS": "--a=1 --auth=hunter2 --password hunter2 --b=caf\udce9",
    }
    facts = report(slicerun, "--config_file", path, env=variables)
    assert facts["variables"]["XLA_FLAGS"] == "--a=1 --auth=*** --password *** --b=caf?"
    assert facts["config"]["values"] == {
        "distributed_type": "XLA",
        "commands": ["***"],
        "tpu_env": ["HF_TOKEN=***", "PLAIN=***", "XLA_USE_BF16=1"],
        "command_file": "https://***@host.invalid/x?***",
        "deepspeed_config": {"stage": 3, "wandb": {"api_key": "***"}},
    }


def test_tokens_are_masked_under_any_name(slicerun):
    section = {"hub": "hf_" + "hunter2" * 5, "header": "Bearer hunter2", "cache": "/data/hf_home"}
    path = slicerun.write("c.yaml", json.dumps({"deepspeed_config": section}))
    masked = report(slicerun, "--config_file", path)["config"]["values"]["deepspeed_config"]
    assert masked == {**section, "hub": "***", "header": "Bearer ***"}


@pytest.mark.parametrize("line", ["tpu_env: [hunter2]", "debug: it's hunter2", "debug: *hunter2"])
def test_broken_parts_are_reported_with_the_rest(slicerun, line):
    flags = ["--config_file", slicerun.write("c.yaml", line), "--python", "false"]
    facts = report(slicerun, *flags, env={"TPU_ACCELERATOR_TYPE": "v99-8"})
    assert "c.yaml:1: " in facts["config"]["error"]
    assert "does not run as a Python" in facts["python"]["error"]
    assert "v99" in facts["slice"]["error"]
    assert facts["machine"]["cpus"] >= 1
