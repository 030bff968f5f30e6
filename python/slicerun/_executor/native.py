"""The executor's C library. src/virtual/executor/exports.h documents each function."""

from __future__ import annotations

import ctypes
import functools
import os
from ctypes import CFUNCTYPE, POINTER, c_bool, c_char_p, c_int, c_size_t, c_uint64, c_void_p

_PATH_VARIABLE = "SLICERUN_EXECUTOR_LIBRARY"


class String(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("size", c_size_t))

    def __bytes__(self) -> bytes:
        return ctypes.string_at(self.data, self.size)


Compute = CFUNCTYPE(None, c_size_t, POINTER(String), POINTER(c_size_t), c_size_t)
Visitor = CFUNCTYPE(None, c_int, POINTER(String), POINTER(String))

# The type of each result, and then those of the arguments.
_SIGNATURES = {
    "executor_compute_with": (None, Compute),
    "executor_halt": (None, c_int, c_char_p),
    "executor_offer_lanes": (c_void_p, c_int),
    "executor_receive": (c_bool, c_void_p, c_void_p, c_size_t),
    "executor_send": (c_bool, c_void_p, c_void_p, c_size_t),
    "executor_visit_waiting": (c_uint64, Visitor),
}


@functools.cache
def library() -> ctypes.CDLL:
    """Its calls let other threads run."""
    loaded = ctypes.CDLL(os.environ[_PATH_VARIABLE], use_errno=True)
    for name, (result, *arguments) in _SIGNATURES.items():
        function = getattr(loaded, name)
        function.restype, function.argtypes = result, arguments
    return loaded
