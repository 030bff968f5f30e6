"""A limit of the system's gives an error that names it, and never part of an answer."""

import ctypes
import errno
import platform
import resource
import struct


def limited(kind, value):
    return {"preexec_fn": lambda: resource.setrlimit(kind, (value, value))}


def test_a_limit_on_file_size_does_not_kill_the_launcher(slicerun):
    limit = limited(resource.RLIMIT_FSIZE, 4096)
    result = slicerun("launch", "--cpu", "--no_python", "seq", 10000, **limit)
    assert result.stdout.endswith("\n10000\n")
    assert "`ulimit -f`, is 4096 bytes" in result.stderr


def test_logs_and_jobs_drop_nothing_in_silence(slicerun):
    slicerun("launch", "--cpu", "--num_processes", 12, "--no_python", "echo", "x")
    result = slicerun("logs", status=1, **limited(resource.RLIMIT_NOFILE, 10))
    assert "`ulimit -n`, is 10" in result.stderr
    assert "succeeded" in slicerun("jobs", **limited(resource.RLIMIT_NOFILE, 4)).stdout


def test_a_launch_names_the_limit_wherever_it_runs_out_of_descriptors(slicerun):
    for files in range(4, 20):
        limit = limited(resource.RLIMIT_NOFILE, files)
        result = slicerun("launch", "--cpu", "--no_python", "echo", "x", status=None, **limit)
        is_whole = (result.returncode, result.stdout) == (0, "x\n")
        assert is_whole or (result.returncode > 0 and f"`ulimit -n`, is {files}" in result.stderr)


def refuse_forks():
    """A seccomp filter that fails clone as a limit does, since `ulimit -u` does not bind root."""
    load, skip_unless, give = 0x20, 0x15, 0x06
    steps = [
        (load, 0, 0, 0),  # the call's number
        (skip_unless, 0, 1, {"x86_64": 56, "aarch64": 220}[platform.machine()]),
        (give, 0, 0, 0x50000 | errno.EAGAIN),
        (give, 0, 0, 0x7FFF0000),  # allowed
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    prctl, no_new_privileges, set_seccomp = ctypes.CDLL(None).prctl, 38, 22
    assert prctl(no_new_privileges, 1, 0, 0, 0) == 0
    assert prctl(set_seccomp, 2, struct.pack("HP", len(steps), ctypes.addressof(code))) == 0


def test_a_limit_on_processes_is_named(slicerun):
    result = slicerun(
        "launch", "--detach", "--no_python", "true", status=1, preexec_fn=refuse_forks
    )
    assert "the limit on processes" in result.stderr
