"""The Python side of the compilation cache, on a disk or with files that let it down."""

import os
import sys
from types import SimpleNamespace

import pytest

from conftest import ROOT

sys.path.insert(0, str(ROOT / "python"))
from slicerun._repairs import jax_cache, torch_cache
from slicerun._repairs.patch import Patch

GIB = 1 << 30


def test_the_last_of_a_disk_is_left_alone(tmp_path, monkeypatch, capsys):
    free = [GIB + 10, GIB + 9, GIB + (20 << 20), GIB]

    def statvfs(_):
        return SimpleNamespace(f_blocks=1, f_frsize=1, f_bavail=free.pop(0))

    monkeypatch.setattr(os, "statvfs", statvfs)
    entries = jax_cache._Entries(str(tmp_path))
    entries.put("fits", bytes(10))
    entries.put("does not", bytes(10))
    entries.put("another process fills the disk meanwhile", bytes(20 << 20))
    assert entries.get("fits") == bytes(10)
    assert len(os.listdir(tmp_path)) == 1
    assert capsys.readouterr().err.count("nearly full") == 1


def test_a_damaged_entry_is_a_miss_and_an_old_one_a_hit(tmp_path):
    entries = jax_cache._Entries(str(tmp_path))
    entries.put("key", b"program")
    (entry,) = tmp_path.iterdir()
    entry.write_bytes(entry.read_bytes().replace(b"program", b"pogrom!"))
    assert entries.get("key") is None
    entry.write_bytes(b"program")
    assert entries.get("key") == b"program"
    entry.unlink()
    os.mkfifo(entry)
    assert entries.get("key") is None


def test_only_the_users_own_cache_may_raise(tmp_path, monkeypatch):
    def read(cache_key, compile_options, backend, executable_devices):
        raise RuntimeError

    monkeypatch.setenv("SLICERUN_COMPILE_CACHE", str(tmp_path))
    cache = SimpleNamespace(
        get_executable_and_time=read, put_executable_and_time=None, _get_cache=print
    )
    config = SimpleNamespace(
        compilation_cache_dir=SimpleNamespace(value=None),
        enable_compilation_cache=SimpleNamespace(value=True),
    )
    compiler = SimpleNamespace(compilation_cache=cache, config=config, _cache_write=print)
    jax_cache.install(Patch("jax-cache", is_quiet=True), compiler)
    arguments = "key", None, SimpleNamespace(platform="tpu"), None
    assert cache.get_executable_and_time(*arguments) == (None, None)
    config.compilation_cache_dir.value = "theirs"
    with pytest.raises(RuntimeError):
        cache.get_executable_and_time(*arguments)


def test_torch_xla_goes_without_a_plugin_that_will_not_load(tmp_path, monkeypatch, capsys):
    (tmp_path / "cache.so").write_text("damaged")
    monkeypatch.setenv("SLICERUN_CACHE_LIBRARY", str(tmp_path / "cache.so"))
    assert torch_cache._library_path(lambda _: "plugin.so", None) == "plugin.so"
    assert "has no compilation cache" in capsys.readouterr().err
