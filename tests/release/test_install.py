"""The wheel and a source build, in new environments away from the checkout, and not as root."""

import json
import os
import pwd
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from conftest import EXECUTABLE, Slicerun

pytestmark = pytest.mark.frameworks


ROOT = Path(__file__).resolve().parents[2]
BUILD = EXECUTABLE.parents[1]
SCRIPTS = Path(__file__).parent / "scripts"
SYSROOT = BUILD / "toolchain/x86_64-conda-linux-gnu/sysroot"
OLD_LOADER = SYSROOT / "lib64/ld-2.28.so", "--inhibit-cache", "--library-path", SYSROOT / "lib64"
CELL = """
from slicerun import notebook_launcher
from slicerun._notebook import executable

print(executable.find(), notebook_launcher(lambda: 7, num_processes=2, cpu=True))
"""


def run(*command, status=0, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == status, result.stdout[-6000:] + result.stderr[-6000:]
    return result.stdout if status == 0 else result.stderr


class User:
    """Has a home folder, and the system's PATH. Under root, it is `nobody`."""

    def __init__(self, home):
        self.home = home
        self._identity = {}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            self._identity = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        own = ("SLICERUN", "PYTHON", "PYTEST", "XDG_", "HF_", "TMPDIR", "CCACHE_", "CMAKE_")
        self.env = {k: v for k, v in Slicerun(home).env.items() if not k.startswith(own)}
        self.env.update(HOME=str(home), PATH="/usr/bin:/bin")
        mirror = subprocess.getoutput(f"{BUILD}/tools/bin/pip config get global.index-url")
        if mirror.startswith("http"):
            self.env.setdefault("PIP_INDEX_URL", mirror)
        if "PIP_INDEX_URL" in self.env:
            self.env.setdefault("UV_DEFAULT_INDEX", self.env["PIP_INDEX_URL"])
        self.env.setdefault("UV_HTTP_TIMEOUT", "300")
        for name in (
            "examples/train_jax.py",
            "README.md",
            "requirements/jax.txt",
            "requirements/test.txt",
        ):
            shutil.copy(ROOT / name, home)
        shutil.copy(BUILD / "tools/bin/uv", home)
        self._python = Path(sys.executable).resolve()
        if not self._python.is_relative_to("/usr"):  # it may lie in root's home
            shutil.copytree(sys.base_prefix, home / "python", symlinks=True)
            self._python = home / "python/bin" / self._python.name
        self.own(home)

    def own(self, path):
        if self._identity:
            run("chown", "-R", "{user}:{group}".format(**self._identity), path)

    def run(self, *command, env=None, **options):
        env = {**self.env, **(env or {})}
        return run(*command, cwd=self.home, env=env, **self._identity, **options)

    def create_environment(self, name, *flags):
        self.run(self._python, "-m", "venv", *flags, name)
        return self.home / name

    def install_with_uv(self, folder, *requirements):
        """It unpacks JAX once for both environments."""
        pins = "--constraint=jax.txt", "--constraint=test.txt"
        self.run("./uv", "pip", "install", "--python", folder, *pins, *requirements)

    def train(self, *command):
        job = "launch", "--virtual", "v4-16", "train_jax.py", "--text", "README.md", "--steps", "40"
        losses = re.findall(r"step .* loss (\S+)", self.run(*command, *job))
        assert float(losses[-1]) < float(losses[0]) - 0.5


@pytest.fixture(scope="module")
def user():
    # pytest's own folders are private to whoever runs it.
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        yield User(Path(home))


@pytest.fixture(scope="module")
def wheel():
    """`make wheel` has built it."""
    (path,) = (BUILD / "dist").glob("*.whl")
    return path


@pytest.fixture(scope="module")
def installed(user, wheel):
    copy = shutil.copy(wheel, user.home)
    user.own(copy)
    folder = user.create_environment("from wheel", "--without-pip")
    user.install_with_uv(folder, f"{copy}[virtual]", "pytest")
    user.run(folder / "bin/python", "-c", "import jaxlib")  # optax would bring it too
    user.install_with_uv(folder, "optax")
    return folder


@pytest.fixture(params=["wheel", "make"])
def prefix(request, tmp_path):
    """A copy of either build, which the test may change."""
    if request.param == "wheel":
        wheel = request.getfixturevalue("wheel")
        run(BUILD / "tools/bin/wheel", "unpack", "--dest", tmp_path, wheel)
        return next(tmp_path.glob("*/*.data/data")).rename(tmp_path / "prefix")
    run("cmake", "--install", BUILD, "--prefix", tmp_path / "prefix")
    return tmp_path / "prefix"


def test_the_wheel_trains_on_a_virtual_pod(user, wheel, installed):
    assert wheel.name.endswith("-py3-none-manylinux_2_28_x86_64.whl")
    user.train(installed / "bin/python", "-m", "slicerun")
    assert user.run(installed / "bin/python", "-c", CELL) == f"{installed}/bin/slicerun [7, 7]\n"
    assert (installed / "share/man/man1/slicerun-launch.1").is_file()


def test_a_source_build_from_git_trains_on_a_virtual_pod(user):
    source = user.home / "source"
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, source / name)
    user.own(source)
    git = "git", "-C", source, "-c", "user.name=Test", "-c", "user.email=test@localhost"
    for command in ["init"], ["add", "."], ["commit", "-m", "The working tree"]:
        user.run(*git, *command)
    folder = user.create_environment("from git")
    user.install_with_uv(folder, "jax", "optax")
    unoptimized = {"SKBUILD_CMAKE_BUILD_TYPE": "None"}  # quicker; the wheel's build optimizes
    user.run(folder / "bin/pip", "install", f"git+file://{source}", env=unoptimized)
    shutil.rmtree(source)
    user.train("env", f"PATH={folder}/bin:/usr/bin:/bin", "slicerun")


def test_the_jobs_python(user, installed):
    def chosen(*command, path):
        plan = user.run(
            *command, "launch", "--cpu", "--dry-run", "--json", "train_jax.py", env=path
        )
        return json.loads(plan)["processes"][0]["argv"][0]

    python, command = installed / "bin/python", installed / "bin/slicerun"
    other = user.home / "other/python3"
    other.parent.mkdir(mode=0o755)
    other.symlink_to(python.resolve())
    assert chosen(command, path={"PATH": "/absent"}) == str(python)
    assert chosen(command, path={"PATH": str(other.parent)}) == str(other)
    assert chosen(python, "-m", "slicerun", path={"PATH": str(other.parent)}) == str(python)


def test_a_library_uses_the_fixture(user, installed):
    user.own(shutil.copy(SCRIPTS / "uses_fixture.py", user.home / "test_library.py"))
    # In this mode, nothing else can import the test's module.
    flags = "--import-mode=importlib", "-W", "error", "--basetemp", user.home / "pytest"
    assert " 6 passed " in user.run(installed / "bin/pytest", *flags, "test_library.py")
    assert list(user.home.glob("pytest/slicerun0/*"))


def test_nothing_needs_a_newer_glibc(prefix):
    check = ROOT / "scripts/check-glibc"
    run(check, "2.28", prefix)
    assert "slicerun-probe needs GLIBC_2." in run(check, "2.5", prefix, status=1)
    assert "INTERP" not in run("objdump", "--private-headers", prefix / "bin/slicerun")


def test_the_dynamic_parts_run_under_the_old_glibc(slicerun, prefix):
    slicerun.path = str(prefix / "bin/slicerun")
    probe = prefix / "lib/slicerun/slicerun-probe"
    words = " ".join(f"'{word}'" for word in (*OLD_LOADER, probe.rename(prefix / "probe")))
    probe.write_text(f'#!/bin/sh\nexec {words} "$@"\n')
    probe.chmod(0o755)
    slicerun("test", "--native", "--virtual", "v4-8")

    program = slicerun.folder / "program"
    env = {**os.environ, "PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    flags = run("pkg-config", "--cflags", "--libs", "slicerun", env=env).split()
    compiler = BUILD / "toolchain/bin/x86_64-conda-linux-gnu-gcc"
    run(compiler, SCRIPTS / "glibc_version.c", *flags, f"-Wl,-rpath,{prefix}/lib", "-o", program)
    job = "launch", "--virtual", "v4-8", "--trace", "--env", "LD_DEBUG=libs", "--no_python"
    result = slicerun(*job, "--process-model=host", *OLD_LOADER, program)
    assert result.stdout == "4 devices under glibc 2.28\n"
    started = set(re.findall(r"calling init: \S*/(libslicerun\w*|host)\.so", result.stderr))
    assert started == {"libslicerun", "host", "libslicerun_tpu", "libslicerun_trace"}


def test_a_build_names_what_it_lacks_and_goes_on_once_that_is_there(tmp_path):
    configure = "cmake", "-S", ROOT, "-B", tmp_path / "build"
    no_compiler = run(*configure, status=1, env={**os.environ, "CC": "/absent/cc"})
    assert "apt-get install gcc libc6-dev" in no_compiler

    empty = f"-DCMAKE_FIND_ROOT_PATH={tmp_path}", "-DCMAKE_FIND_ROOT_PATH_MODE_LIBRARY=ONLY"
    no_libraries = run(*configure, *empty, status=1)
    assert "apt-get install libuv1-dev libyaml-dev libjson-c-dev\n" in no_libraries
    run(*configure, "-DCMAKE_FIND_ROOT_PATH=", "-DCMAKE_FIND_ROOT_PATH_MODE_LIBRARY=BOTH")
