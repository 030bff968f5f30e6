"""Serves jax.debug.inspect_array_sharding, whose callback the compiler calls by its address.

That address is in the job. So the compiler calls one here, and the plugin passes on what it heard.
"""

from __future__ import annotations

from typing import Any

from jaxlib.mlir import ir

from . import private, wire

TARGET = "InspectSharding"


class Inspection:
    """Must outlive every compilation of the module that `call` is in."""

    def __init__(self, call: Any) -> None:
        self._address = ir.StringAttr(call.attributes["backend_config"]).value_bytes
        self._shardings: list[Any] = []
        self._callback = self._shardings.append
        ours = private.address_of_inspector(self._callback)
        call.attributes["backend_config"] = ir.StringAttr.get(ours)

    def reports(self) -> list[bytes]:
        """As src/virtual/plugin/inspection.c reads them."""
        return [
            wire.blob(self._address) + wire.blob(private.sharding_proto(sharding))
            for sharding in self._shardings
        ]
