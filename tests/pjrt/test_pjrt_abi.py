"""Compares slicerun's declaration of the PJRT C ABI with OpenXLA's own header.

One generated program prints every offset, size and constant that our headers declare. It is
compiled against each side, and the two must print the same.
"""

import os
import re
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.abi


ROOT = Path(__file__).resolve().parents[2]
CALLS = ROOT / "src/pjrt/calls.h"
OURS = ROOT / "src/pjrt/layouts.h"  # which includes the rest
UPSTREAM = Path(os.environ.get("PJRT_HEADER", ROOT / "build/upstream/pjrt_c_api.h"))

STRUCT = re.compile(r"typedef struct (PJRT_\w+) \{(.*?)\} \1\s*;", re.DOTALL)
FIELD = re.compile(r"\(\s*\*\s*(\w+)\s*\)|(\w+)\s*$")
CONSTANT = re.compile(r"\b(PJRT_\w+) = \d+")


def run(*argv: str | Path, source: str | None = None) -> str:
    result = subprocess.run(argv, input=source, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def compile_with(header: Path, source: str, *options: str | Path) -> str:
    return run(
        "cc", "-I", ROOT / "src", "-include", header, *options, "-x", "c", "-", source=source
    )


def field_names(body: str) -> list[str]:
    """Members of an anonymous union count as the struct's own, as they do in C."""
    matches = (FIELD.search(member) for member in re.sub(r"union \{|\}", "", body).split(";"))
    return [match[1] or match[2] for match in matches if match]


def declared_expressions() -> list[str]:
    text = compile_with(OURS, "", "-E", "-P")
    expressions = CONSTANT.findall(text)
    for struct, body in STRUCT.findall(text):
        for field in field_names(body):
            member = f"(({struct} *)0)->{field}"
            expressions += [
                f"offsetof({struct}, {field})",
                f"sizeof({member})",
                f"__builtin_classify_type({member})",
            ]
    # These are passed in arrays, so unlike the arguments of a call they may not stop short.
    in_arrays = ["NamedValue", "LogicalDeviceIds", "SendCallbackInfo", "RecvCallbackInfo"]
    return expressions + [f"sizeof(PJRT_{name})" for name in in_arrays]


def evaluate(header: Path, expressions: list[str], program: Path) -> dict[str, str]:
    prints = "".join(f'printf("%ld\\n", (long)({e}));\n' for e in expressions)
    compile_with(header, f"#include <stdio.h>\nint main(void) {{\n{prints}}}\n", "-o", program)
    return dict(zip(expressions, run(program).split(), strict=True))


@pytest.fixture(scope="module")
def expressions() -> list[str]:
    assert UPSTREAM.exists(), f"{UPSTREAM} is missing; `make test-abi` downloads it"
    return declared_expressions()


def test_every_kind_of_declaration_is_compared(expressions):
    assert {
        "PJRT_Buffer_Type_BF16",
        "PJRT_HostBufferSemantics_kImmutableOnlyDuringCall",
        "offsetof(PJRT_Api, PJRT_LoadedExecutable_Execute)",
        "offsetof(PJRT_NamedValue, float_value)",
        "offsetof(PJRT_Event_OnReady_Args, callback)",
        "offsetof(PJRT_Error_FunctionTable, for_each_payload)",
    } <= set(expressions)
    for name in re.findall(
        r"^PJRT_CALL\((\w+),", CALLS.read_text() + OURS.read_text(), re.MULTILINE
    ):
        assert f"offsetof(PJRT_{name}_Args, struct_size)" in expressions


def test_layouts_constants_and_slots_match_upstream(expressions, tmp_path):
    ours = evaluate(OURS, expressions, tmp_path / "ours")
    upstream = evaluate(UPSTREAM, expressions, tmp_path / "upstream")
    differences = [
        f"{e} is {ours[e]}, but {upstream[e]} upstream" for e in ours if ours[e] != upstream[e]
    ]
    assert not differences, "\n".join(differences)
