"""Gives the second device's thread its own default generator for torch's CPU operators."""

from __future__ import annotations

from typing import Any

from . import device_threads
from .device_threads import own
from .patch import Function, Patch

# Every other operator that draws on the CPU does so by dispatching to one of these.
_OPERATORS = """
    _sample_dirichlet _standard_gamma bernoulli bernoulli_ binomial cauchy_ exponential_ geometric_
    log_normal_ multinomial normal normal_ poisson random_ randperm rrelu_with_noise
    rrelu_with_noise_ uniform_
"""
_METHODS = "get_state set_state manual_seed seed initial_seed clone_state __reduce__"

_libraries: list[Any] = []  # kernels last as long as their library


def _kernel(torch: Any, operator: Any, generators: tuple[Any, Any], stand_in: Any) -> Function:
    """Every call passes the key BackendSelect last, when only the device is left to choose."""
    key = torch._C.DispatchKey
    below = torch._C._dispatch_keyset_full_after(key.BackendSelect)
    defaults = generators[0]._cdata, stand_in._cdata
    names = [argument.name for argument in operator._schema.arguments]
    position = names.index("generator")

    def runs_on_cpu(keys: Any) -> bool:
        """torch_xla hands the CPU those that it lacks."""
        if keys.has(key.XLA):
            return not operator.has_kernel_for_dispatch_key(key.XLA)
        return bool(keys.highestPriorityTypeId() == key.CPU)

    def draw(keys: Any, *arguments: Any, **keywords: Any) -> Any:
        keys = keys & below
        is_positional = position < len(arguments)
        given = arguments[position] if is_positional else keywords.get("generator")
        if (own.index and runs_on_cpu(keys)) if given is None else given._cdata in defaults:
            if is_positional:
                before, after = arguments[:position], arguments[position + 1 :]
                arguments = (*before, generators[own.index], *after)
            else:
                keywords["generator"] = generators[own.index]
        return operator.redispatch(keys, *arguments, **keywords)

    return draw


def _register_kernels(torch: Any, generators: tuple[Any, Any], stand_in: Any) -> None:
    library = torch.library.Library("aten", "IMPL")
    for name in _OPERATORS.split():
        overloads = getattr(torch.ops.aten, name)
        for operator in (getattr(overloads, overload) for overload in overloads.overloads()):
            takes_generator = any(a.name == "generator" for a in operator._schema.arguments)
            if takes_generator and operator.has_kernel_for_dispatch_key(torch._C.DispatchKey.CPU):
                kernel = _kernel(torch, operator, generators, stand_in)
                library.impl(operator, kernel, "BackendSelect", with_keyset=True)
    _libraries.append(library)


def divide(patch: Patch, torch: Any) -> None:
    generators = first, second = torch.default_generator, torch.Generator()
    is_seeded = False

    def forward(name: str) -> Function:
        def method(_self: Any, *arguments: Any) -> Any:
            nonlocal is_seeded
            if name in ("seed", "manual_seed", "set_state"):
                is_seeded = name != "seed"
                if own.index:
                    patch.report()
            return getattr(generators[own.index], name)(*arguments)

        return method

    def part() -> None:
        if is_seeded:
            patch.report()
            second.set_state(first.get_state())
        else:
            second.seed()

    # Scripts pass it to operators, which accept only a true Generator.
    methods = {name: forward(name) for name in _METHODS.split()}
    stand_in = type("Generator", (torch.Generator,), methods)()
    patch.set(torch, "default_generator", stand_in)
    patch.set(torch.random, "default_generator", stand_in)
    _register_kernels(torch, generators, stand_in)
    device_threads.when_parting(patch, part)
