"""libslicerun through its public header, and `slicerun test --native`. The C is in native/."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from conftest import EXECUTABLE, ROOT

SOURCES = Path(__file__).parent / "native"
BUILD = EXECUTABLE.parent.parent
INVALID_ARGUMENT, NOT_FOUND, UNSUPPORTED, OUT_OF_MEMORY, PEER_LOST, FAILED = range(1, 7)
STRICT = "-Wall", "-Wextra", "-Werror", "-pedantic"


def run(*command, env=None):
    env = {**os.environ, **(env or {})}
    result = subprocess.run(list(map(str, command)), env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def symbols(*flags):
    listing = run("nm", "--dynamic", *flags, BUILD / "lib/libslicerun.so")
    return {line.split()[-1].partition("@")[0] for line in listing.splitlines()}


@pytest.fixture(scope="module")
def sanitizer():
    return "-fsanitize=address,undefined" if "__asan_init" in symbols() else "-fsanitize=address"


@pytest.fixture(scope="module")
def programs(tmp_path_factory, sanitizer):
    folder = tmp_path_factory.mktemp("native")
    link = f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lslicerun"
    for name in "topology", "collectives", "errors":
        source = SOURCES / f"{name}.c"
        run(
            "cc", "-g", sanitizer, *STRICT, f"-I{BUILD}/include", source, *link, "-o", folder / name
        )
    plugin = SOURCES / "faulty_plugin.c"
    run("cc", "-shared", "-fPIC", f"-I{ROOT}/src", plugin, "-ldl", "-o", folder / "faulty.so")
    return folder


@pytest.fixture(autouse=True)
def _check_leaks(slicerun):
    # The virtual host is preloaded ahead of the sanitizer's runtime.
    slicerun.env["ASAN_OPTIONS"] = "verify_asan_link_order=0:detect_leaks=1"


def faulty(programs, fault, worker=0, **more):
    variables = {
        "TPU_LIBRARY_PATH": programs / "faulty.so",
        "INNER_PLUGIN": BUILD / "lib/slicerun/libslicerun_tpu.so",
        "FAULT": fault,
        "FAULTY_WORKER": worker,
        **more,
    }
    return [f"--env={name}={value}" for name, value in variables.items()]


def records(output):
    return [json.loads(text) for text in re.findall(r"\{.*\}", output)]


def outcomes(output):
    found = re.findall(r"^(?:\[\w+\] )?(\S+) (\d) (.*)", output, re.MULTILINE)
    return {name: (int(code), message) for name, code, message in found}


def test_the_library_exports_its_header_and_never_ends_the_process():
    header = (ROOT / "include/slicerun/slicerun.h").read_text()
    declared = set(re.findall(r"\b(slicerun_\w+)\(", header))
    assert symbols("--defined-only") - {"SLICERUN_0"} == declared
    enders = {"exit", "_exit", "_Exit", "quick_exit", "raise", "kill", "signal", "sigaction"}
    assert not symbols("--undefined-only") & enders

    # json-c asserts its own invariants. No function of ours that is linked in may abort.
    linked = set(run("nm", "--format=just-symbols", BUILD / "lib/libslicerun.so").split())
    aborting = set()
    for layer in "base", "library", "pjrt", "topology", "weights":
        code = run("objdump", "--reloc", BUILD / f"lib{layer}.a")
        for function, calls in re.findall(r"FOR \[\.text\.([^\]]+)\]:(.*?)\n\n", code, re.DOTALL):
            if re.search(r" (abort|__assert_fail)\b", calls):
                aborting.add(function.removeprefix("unlikely."))
    assert any(name.startswith("or_abort") for name in aborting) and not aborting & linked


def test_a_moved_installation_serves_pkg_config_and_cmake(slicerun, sanitizer):
    folder, source = slicerun.folder, SOURCES / "topology.c"
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    prefix = (folder / "first").rename(folder / "moved")
    assert "[libslicerun.so.0]" in run("readelf", "--dynamic", prefix / "lib/libslicerun.so")

    env = {"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig", "LD_LIBRARY_PATH": f"{prefix}/lib"}
    flags = run("pkg-config", "--cflags", "--libs", "slicerun", env=env).split()
    run("cc", "-std=c99", sanitizer, *STRICT, source, *flags, "-o", folder / "c99")
    run("c++", "-std=c++11", sanitizer, *STRICT, "-xc++", source, *flags, "-o", folder / "c++")
    slicerun.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.16)\nproject(user C)\n"
        f"find_package(slicerun 0.1 REQUIRED)\nadd_executable(user {source})\n"
        "target_link_libraries(user PRIVATE slicerun::slicerun)\n",
    )
    settings = f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_C_FLAGS={sanitizer}"
    run("cmake", "-S", folder, "-B", folder / "build", *settings)
    run("cmake", "--build", folder / "build")
    for program, found_by in ("c99", env), ("c++", env), ("build/user", {}):
        output = run(folder / program, env={**found_by, "TPU_ACCELERATOR_TYPE": "v3-32"})
        assert json.loads(output)["devices"] == 32


@pytest.mark.parametrize(
    ("flags", "wanted"),
    [
        ("launch --virtual v4-16", ["v4-16", 2, 8, 8, [2, 2, 2], 30]),
        ("launch --virtual v3-32", ["v3-32", 4, 16, 32, [4, 4, 1], 15]),
        ("launch --virtual v4-32 --workers 2", ["v4-8", 1, 4, 4, [2, 2, 1], 30]),
        ("launch --virtual v3-8 --chips 2,3", ["v3-4", 1, 2, 4, [1, 2, 1], 15]),
        ("exec --virtual v3-8", ["v3-8", 1, 4, 8, [2, 2, 1], 15]),
    ],
)
def test_the_topology_needs_no_plugin(slicerun, programs, flags, wanted):
    start = ["--process-model=host", "--no_python"] if "launch" in flags else ["--"]
    broken = "--env=TPU_LIBRARY_PATH=/no/such.so"
    found = records(slicerun(*flags.split(), broken, *start, programs / "topology").stdout)
    kind, hosts, chips, devices, grid, hbm = wanted
    same = {"type": kind, "chips": chips, "devices": devices, "grid": grid, "hbm_gib": hbm}
    found.sort(key=lambda record: record["host"])
    assert found == [{**same, "host": [index, hosts]} for index in range(hosts)]


@pytest.mark.parametrize(
    ("variables", "code"),
    [
        ("", NOT_FOUND),
        ("TPU_ACCELERATOR_TYPE=v4-7", INVALID_ARGUMENT),
        ("TPU_ACCELERATOR_TYPE=v4-16 TPU_WORKER_ID=2", INVALID_ARGUMENT),
        ("TPU_ACCELERATOR_TYPE=v4-16 TPU_HOST_BOUNDS=0,x", INVALID_ARGUMENT),
        ("TPU_ACCELERATOR_TYPE=v4-16 TPU_HOST_BOUNDS=999999,999999,999999", INVALID_ARGUMENT),
    ],
)
def test_a_topology_that_cannot_be_is_an_error(programs, variables, code):
    output = run("env", "-i", *variables.split(), programs / "topology")
    assert json.loads(output) == {"code": code}


PARSE_WITH_JAXLIB = """
import pathlib
import numpy
from jaxlib import _jax
from jaxlib.mlir import ir
from jax.interpreters import mlir

for path in pathlib.Path().glob("*.mlir"):
    with mlir.make_ir_context():
        assert ir.Module.parse(path.read_text()).operation.verify()
    options = _jax.CompileOptions.ParseFromString(path.with_suffix(".options").read_bytes())
    ids = _jax.DeviceAssignment.create(numpy.arange(8).reshape(8, 1))
    assert options.device_assignment.serialize() == ids.serialize()
    print(options.num_replicas, options.num_partitions)
"""


@pytest.mark.parametrize(
    ("turn", "kind", "model", "hosts", "processes"),
    [
        (0, "v3-8", "host", 1, 1),
        (1, "v3-8", "chip", 1, 4),
        (2, "v4-16", "host", 2, 2),
        (3, "v4-16", "chip", 2, 8),
    ],
)
def test_state_and_every_collective(slicerun, programs, turn, kind, model, hosts, processes):
    recorder = faulty(programs, "record") if processes == 1 else []
    flags = "--virtual", kind, "--process-model", model, *recorder, "--no_python"
    stale = {"WORLD_SIZE": "64", "LOCAL_RANK": "5"}
    states = records(slicerun("launch", *flags, programs / "collectives", turn, env=stale).stdout)
    states.sort(key=lambda state: state["process"])
    assert [state["process"] for state in states] == list(range(processes))
    assert {(s["processes"], s["devices"], s["kind"]) for s in states} == {
        (processes, 8, f"TPU {kind[:2]}")
    }
    assert [rank for state in states for rank in state["ranks"]] == list(range(8))
    assert [s["process"] for s in states if s["is_main"]] == [0]
    assert sorted(s["worker"] for s in states if s["is_local_main"]) == list(range(hosts))
    # Accelerate's rule: consecutive shares, of which the first `count % processes` are longer.
    for count in range(40):
        shares = [list(range(*state["shares"][count])) for state in states]
        assert [item for share in shares for item in share] == list(range(count))
        each, extra = divmod(count, processes)
        assert list(map(len, shares)) == [each + 1] * extra + [each] * (processes - extra)
    if recorder:  # jaxlib must read the programs and their options as they were meant
        read = slicerun("launch", "--cpu", slicerun.write("parse.py", PARSE_WITH_JAXLIB)).stdout
        assert read.count("\n") >= 4 * 13 and set(read.splitlines()) == {"8 1"}


def identity(kind, name="main", attributes=""):
    function = f"func.func @{name}(%x: {kind}) -> {kind} {{ return %x : {kind} }}"
    return f"module attributes {{{attributes}}} {{ {function} }}"


BAD_PROGRAMS = {
    "garbage": (bytes(range(256)), INVALID_ARGUMENT),
    "bytecode": (b"ML\xefR\x0d\0\1\2", INVALID_ARGUMENT),
    "empty": ("", INVALID_ARGUMENT),
    "comment": ("// nothing\n", INVALID_ARGUMENT),
    "no-main": (identity("tensor<3xf32>", "other"), INVALID_ARGUMENT),
    "dynamic": (identity("tensor<?xf32>"), INVALID_ARGUMENT),
    "bounded": (identity("tensor<?xf32, #stablehlo.bounds<4>>"), UNSUPPORTED),
    "sharded": (
        identity("tensor<4xf32>", "main", "mhlo.num_partitions = 2 : i32"),
        INVALID_ARGUMENT,
    ),
    "mapped": (identity("tensor<4xf32>", "main", "mhlo.num_replicas = 2 : i32"), INVALID_ARGUMENT),
    "nine-axes": (identity(f"tensor<{'1x' * 9}f32>"), INVALID_ARGUMENT),
    "complex": (identity("tensor<3xcomplex<f32>>"), UNSUPPORTED),
    "good": (identity("tensor<3xf32>", "main", "mhlo.num_partitions = 1 : i32"), 0),
}


EXPORT_BYTECODE = """
import jax, pathlib

for name, shape in ("symbolic", jax.export.symbolic_shape("n, 3")), ("fixed", (2, 3)):
    exported = jax.export.export(jax.jit(jax.numpy.tanh))(jax.ShapeDtypeStruct(shape, "float32"))
    pathlib.Path(name).write_bytes(exported.mlir_module_serialized)
"""


def test_bad_shapes_programs_and_exhausted_hbm_leave_the_devices_usable(slicerun, programs):
    for name, (code, _) in BAD_PROGRAMS.items():
        slicerun.write(name, code)
    slicerun("launch", "--cpu", slicerun.write("export.py", EXPORT_BYTECODE))
    flags = "--virtual=v4-8", "--virtual-hbm=1M", "--process-model=host", *faulty(programs, "none")
    job = "--no_python", programs / "errors", "host", *BAD_PROGRAMS, "missing", "symbolic", "fixed"
    found = outcomes(slicerun("launch", *flags, *job).stdout)
    wanted = {name: code for name, (_, code) in BAD_PROGRAMS.items()}
    wanted |= {"missing": NOT_FOUND, "symbolic": INVALID_ARGUMENT, "fixed": 0}
    assert {name: code for name, (code, _) in found.items()} == wanted, found
    # libtpu would abort on these, so they must never reach a plugin.
    assert all("export it for fixed shapes" in found[name][1] for name in ("dynamic", "symbolic"))


@pytest.mark.parametrize(
    ("plugin", "code", "text"),
    [
        ("", NOT_FOUND, "this host has no TPU"),
        ("/no/such.so", NOT_FOUND, "/no/such.so"),
        (__file__, NOT_FOUND, "cannot load the PJRT plugin"),
        ("libm.so.6", NOT_FOUND, "GetPjrtApi"),
    ],
)
def test_a_missing_plugin(programs, plugin, code, text):
    found, message = outcomes(run("env", "-i", programs / "errors", "create", plugin))["create"]
    assert found == code and text in message


@pytest.mark.parametrize(
    ("fault", "text"), [("old", "PJRT version 0.12"), ("short", "lacks PJRT_Client_Devices")]
)
def test_a_plugin_that_is_too_old(slicerun, programs, fault, text):
    flags = "--virtual=v5e-1", *faulty(programs, fault), "--no_python"
    code, message = outcomes(slicerun("launch", *flags, programs / "errors", "create").stdout)[
        "create"
    ]
    assert code == UNSUPPORTED and text in message


def test_a_peer_that_dies_or_never_comes(slicerun, programs):
    flags = "launch", "--virtual=v4-16", "--process-model=host"
    found = outcomes(slicerun(*flags, "--no_python", programs / "errors", "peer").stdout)
    assert found["first"][0] == found["again"][0] == PEER_LOST, found

    script = f'[ "$TPU_WORKER_ID" = 1 ] || exec {programs}/errors create'
    output = slicerun(*flags, "--virtual-timeout=1", "--no_python", "sh", "-c", script).stdout
    assert outcomes(output)["create"][0] == PEER_LOST


def junit(path):
    return {case.get("name"): case[0].tag for case in ElementTree.parse(path).iter("testcase")}


def test_without_a_framework_the_checks_are_native_and_name_a_slow_host(slicerun, programs):
    flags = "--virtual=v4-16", "--python=true", "--junit=r.xml", *faulty(programs, "slow", 1)
    result = slicerun("test", *flags, env={"SLICERUN_VIRTUAL_PYTHON": sys.executable})
    assert "no torch_xla, TorchTPU or jax" in result.stderr
    assert "world size 8 on TPU v4" in result.stdout
    assert re.search(r"ok +speed +the slowest is worker 1 .* \d\d?% of the fastest", result.stdout)
    assert re.search(r"latency [\d.]+ ms; bandwidth [\d.]+ GB/s", result.stdout)
    assert "6 of 6 checks passed with libslicerun on virtual v4-16" in result.stdout
    names = "devices", "arithmetic", "speed", "barrier", "collectives", "all-reduce"
    assert junit(slicerun.folder / "r.xml") == dict.fromkeys(names, "system-out")


def test_a_stalled_host_is_named(slicerun, programs):
    flags = "--virtual=v4-16", "--hang-timeout=1", *faulty(programs, "stall", 0)
    output = slicerun("test", "--native", *flags, status=124).stdout
    assert re.search(r"FAILED +speed +the slowest is worker 0 .* never finished", output)


@pytest.mark.parametrize(
    ("size", "check", "what"),
    [(128 * 128 * 4, "arithmetic", "a matrix product"), (32, "collectives", "a reduce-scatter")],
)
def test_one_wrong_bit_fails_the_checks(slicerun, programs, size, check, what):
    flags = "--virtual=v5e-4", "--junit=r.xml", *faulty(programs, "flip", HARMED_BYTES=size)
    output = slicerun("test", "--native", *flags, status=1).stdout
    assert re.search(rf"FAILED +{check} .* element {size // 4 - 1} of {what}", output)
    assert junit(slicerun.folder / "r.xml")[check] == "failure"


def test_native_checks_refuse_what_is_no_tpu(slicerun):
    assert "only a TPU" in slicerun("test", "--native", "--cpu", status=2).stderr
    assert "exclude" in slicerun("test", "--native", "--framework=jax", status=2).stderr


def test_each_ssh_host_finds_its_own_libtpu(slicerun, hosts):
    for host in hosts.all:
        run(sys.executable, "-m", "venv", "--without-pip", host.home / "venv")
        packages = next(host.home.glob("venv/lib/*/site-packages"))
        (packages / "libtpu").mkdir()
        (packages / "libtpu/libtpu.so").write_text("no library")
    flags = "--hosts=host1", f"--ssh-config={hosts.config}", "--accelerator-type=v4-8"
    flags = *flags, "--python=~/venv/bin/python"
    show = "--process-model=host", "--no_python", "sh", "-c", "echo $TPU_LIBRARY_PATH"
    own = slicerun("launch", *flags, *show).stdout.strip()
    assert Path(own).is_relative_to(hosts[1].home) and own.endswith("libtpu/libtpu.so")
    assert slicerun("launch", *flags, "--env=TPU_LIBRARY_PATH=/mine", *show).stdout == "/mine\n"
    assert slicerun("launch", *flags[:-1], "--python=none", *show).stdout == "\n"

    output = slicerun("test", "--native", *flags, status=1).stdout
    assert re.search(rf"FAILED +devices .*cannot load the PJRT plugin: {own}", output)
