"""The folder that each host prepares for compiled programs."""

import os

import pytest

FOLDER = ".cache/slicerun/compiled-1"
SHOW = "import os; print(os.environ.get('SLICERUN_COMPILE_CACHE'))"


def launch(slicerun, *flags, **options):
    script = slicerun.write("show.py", SHOW)
    return slicerun("launch", "--virtual", "v5e-1", *flags, script, **options)


def add(slicerun, name, size, age):
    path = slicerun.write(f"{FOLDER}/{name}", bytes(size))
    os.utime(path, (1e9 - age, 1e9 - age))
    (slicerun.folder / FOLDER).chmod(0o700)


def test_it_is_private(slicerun):
    assert launch(slicerun).stdout == f"{slicerun.folder / FOLDER}\n"
    assert (slicerun.folder / FOLDER).stat().st_mode & 0o077 == 0


def test_it_is_off_by_flag_and_off_a_tpu(slicerun):
    outer = {"SLICERUN_COMPILE_CACHE": "of an outer job"}
    assert launch(slicerun, "--no-compile-cache", env=outer).stdout == "None\n"
    assert slicerun("launch", "--cpu", "show.py", env=outer).stdout == "None\n"
    assert not (slicerun.folder / FOLDER).exists()


def test_the_last_used_stay(slicerun):
    for age in range(3):
        add(slicerun, f"jax-{age}", 3000, age)
    launch(slicerun, "--compile-cache-size", "8K")
    assert sorted(os.listdir(slicerun.folder / FOLDER)) == ["jax-0", "jax-1"]


@pytest.mark.parametrize("fault", ["shared", "a file"])
def test_a_job_runs_without_a_folder_that_will_not_do(slicerun, fault):
    if fault == "shared":
        add(slicerun, "jax-0", 1, 0)
        (slicerun.folder / FOLDER).chmod(0o777)
    else:
        slicerun.write(".cache", "")
    run = launch(slicerun)
    assert run.stdout == "None\n"
    assert run.stderr.count("has no compilation cache") == 1
    assert f"{slicerun.folder}/.cache" in run.stderr


def test_each_host_has_its_own(slicerun, hosts):
    for home in slicerun.folder.parent, *(host.home for host in hosts):
        (home / "project/show.py").write_text(SHOW)
    flags = "--accelerator-type", "v4-16", "--no-checks", "--process-model", "host"
    names = ",".join(host.name for host in hosts[:2])
    run = slicerun("launch", "--hosts", names, "--ssh-config", hosts.config, *flags, "show.py")
    shown = {line.split()[-1] for line in run.stdout.splitlines()}
    assert shown == {str(host.home / FOLDER) for host in hosts[:2]}
