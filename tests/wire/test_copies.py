"""Facts that both C and Python must hold, since neither can ask the other in time."""

import ast
import re

from conftest import ROOT

PYTHON = ROOT / "python/slicerun"


def members(path, name):
    """Parsed, so that the executor's dependencies need not be there."""
    tree = ast.parse(path.read_text())
    (enum,) = (node for node in tree.body if getattr(node, "name", None) == name)
    return {n.targets[0].id: n.value.value for n in enum.body if isinstance(n, ast.Assign)}


def constants(text, prefix):
    return {name: int(value) for name, value in re.findall(rf"\b{prefix}(\w+) = (\d+)", text)}


def test_the_executor_numbers_messages_as_the_plugin_does():
    header = (ROOT / "src/wire/tpu_protocol.h").read_text()
    messages = constants(header.partition("enum tpu_message")[2], "TPU_")
    for name in ("CLAIM", "JOIN", "DESCRIBE", "LOCKS", "SLICE"):  # only the pod sees these
        del messages[name]
    assert members(PYTHON / "_executor/wire.py", "Message") == messages


def test_the_executor_numbers_kernels_as_its_library_does():
    kernels = constants((ROOT / "src/virtual/executor/exchange.h").read_text(), "KERNEL_")
    assert kernels
    assert members(PYTHON / "_executor/collectives.py", "Kernel") == kernels


def test_the_executors_error_codes_are_pjrts():
    header = ROOT / "src/pjrt/abi.h"
    codes = members(PYTHON / "_executor/wire.py", "Code")
    assert codes
    assert codes.items() <= constants(header.read_text(), "PJRT_Error_Code_").items()


def test_tasks_notice_the_surprises_that_the_planner_knows():
    planner = (ROOT / "src/plan/surprise.c").read_text()
    known = set(re.findall(r'\] = \{"(\w+)"', planner))
    sources = "".join(path.read_text() for path in PYTHON.rglob("*.py"))
    noticed = set(re.findall(r'\bnotice\("(\w+)"\)', sources))
    assert known
    assert noticed == known


def test_the_executor_omits_the_arrays_that_the_plugin_does():
    header = (ROOT / "src/wire/tpu_protocol.h").read_text()
    (limit,) = re.findall(r"TPU_(REHEARSED_BYTES = .*),", header)
    assert limit in (PYTHON / "_executor/wire.py").read_text().splitlines()
