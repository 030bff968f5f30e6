"""A compiled program as bytes, which the plugin puts in a framework's compilation cache."""

from __future__ import annotations

import functools
import hashlib
import pickle
import zlib
from pathlib import Path
from typing import NamedTuple

import jax
import jaxlib

from .rewrite import HostCall

_SEAL_SIZE = hashlib.sha256().digest_size


class Compiled(NamedTuple):
    machine_code: bytes
    has_collectives: bool
    host_calls: list[HostCall]
    donated: set[int]
    output_count: int
    description: bytes


@functools.cache
def _maker() -> bytes:
    """The format's version: this executor, its JAX and jaxlib, and this kind of processor."""
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    with open("/proc/cpuinfo", "rb") as lines:
        features = next((line for line in lines if line.startswith((b"flags", b"Features"))), b"")
    versions = f"jax {jax.__version__}, jaxlib {jaxlib.__version__}".encode()
    return hashlib.sha256(b"".join([*sources, versions, features])).digest()


def _seal(identity: str, body: bytes) -> bytes:
    return hashlib.sha256(_maker() + identity.encode() + body).digest()


def encode(identity: str, compiled: Compiled) -> bytes:
    body = zlib.compress(pickle.dumps(compiled), 1)
    return _seal(identity, body) + body


def decode(identity: str, data: bytes) -> Compiled | None:
    """None if it is damaged, or was made for another program, executor or processor."""
    seal, body = data[:_SEAL_SIZE], data[_SEAL_SIZE:]
    if not data or seal != _seal(identity, body):
        return None
    compiled: Compiled = pickle.loads(zlib.decompress(body))
    return compiled
