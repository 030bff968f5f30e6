"""How the virtual TPU's compiler reaches custom_partitioning's callbacks, which are in the job.

A compilation fails with the questions that it has for them. The job asks, writes the answers into
the program and compiles again. A saved program therefore needs no callback.
"""

from __future__ import annotations

import functools
import json
import re
import sys
from collections.abc import Callable
from typing import Any

from jaxlib import xla_client
from jaxlib.mlir import ir

ANSWERS = "slicerun.partitioning"  # an attribute of the module: JSON, by question
_QUESTIONS = re.compile(r"Its questions: (\[.*\])")


def encode(value: Any) -> Any:
    """What a callback takes or returns, as JSON."""
    if isinstance(value, (list, tuple)):
        return [encode(item) for item in value]
    if isinstance(value, xla_client.Shape):
        return {"shape": str(value)}
    if isinstance(value, xla_client.HloSharding):
        return {"sharding": value.to_proto().SerializeToString().hex()}
    return {"bytes": value.hex()} if isinstance(value, bytes) else value


def decode(value: Any) -> Any:
    if isinstance(value, list):
        return [decode(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "shape" in value:
        return xla_client.Shape(value["shape"])
    if "sharding" in value:
        proto = xla_client.OpSharding()
        proto.ParseFromString(bytes.fromhex(value["sharding"]))
        return xla_client.HloSharding.from_proto(proto)
    return bytes.fromhex(value["bytes"])


def refusal(questions: list[str]) -> str:
    return (
        "custom_partitioning's callbacks did not answer the virtual TPU, which needs JAX 0.10.2 or "
        f"later in the job. Use shard_map instead. Its questions: {json.dumps(questions)}"
    )


@functools.lru_cache(maxsize=None)
def _warn_once() -> None:
    print(
        "slicerun: custom_partitioning runs on the virtual TPU, but JAX's own tests say that "
        "libtpu does not support it. shard_map runs on both.",
        file=sys.stderr,
    )


def answer_questions(patch: Any, compiler: Any) -> None:
    def answer(question: str) -> Any:
        name, *arguments = decode(json.loads(question))
        callbacks = sys.modules["jax._src.custom_partitioning"]
        result = getattr(callbacks, f"_custom_partitioning_{name}")(*arguments)
        if name == "partition":  # as text, since only the same jaxlib can read its bytecode
            result = str(ir.Module.parse(result[0])), *result[1:]
        return encode(result)

    def compile_program(
        original: Callable[..., Any], backend: Any, module: Any, *rest: Any, **keywords: Any
    ) -> Any:
        answers: dict[str, Any] = {}
        while True:
            try:
                return original(backend, module, *rest, **keywords)
            except RuntimeError as error:
                if not (asked := _QUESTIONS.search(str(error))):
                    raise
            finally:
                if answers:
                    del module.operation.attributes[ANSWERS]
            _warn_once()
            with module.context, ir.Location.unknown():
                answers.update((question, answer(question)) for question in json.loads(asked[1]))
                module.operation.attributes[ANSWERS] = ir.StringAttr.get(json.dumps(answers))

    patch.replace(compiler, "backend_compile_and_load", compile_program)
