"""Pickles a call for the tasks, and what each sends back."""

from __future__ import annotations

import io
import linecache
import marshal
import pickle
import sys
import threading
import types
from collections.abc import Callable, Sequence
from typing import IO, Any

import cloudpickle

from . import references
from .errors import LaunchError

# These pickle without complaint, but the copy would describe the process that it came from.
_PROCESS_STATE = ("Accelerator", "AcceleratorState", "PartialState")
# A task has no cell to draw a widget in.
_TEXT_BARS = {"tqdm_notebook": "tqdm", "tnrange": "trange"}

_loading = threading.Lock()


def _is_instance(value: object, module: str, *classes: str) -> bool:
    """Never imports the module."""
    found = (getattr(sys.modules.get(module), name, None) for name in classes)
    return isinstance(value, tuple(filter(None, found)))


class _Pickler(cloudpickle.CloudPickler):  # type: ignore[misc]
    latest: object = None

    def reducer_override(self, value: Any) -> Any:
        self.latest = value
        if _is_instance(value, "accelerate.accelerator", *_PROCESS_STATE):
            raise pickle.PicklingError("it belongs to the process that created it")
        if _is_instance(value, "torch", "Tensor") and value.device.type not in ("cpu", "meta"):
            copy = value.detach().cpu()
            if _is_instance(value, "torch.nn", "Parameter"):
                copy = sys.modules["torch.nn"].Parameter(copy, value.requires_grad)
            return copy.__reduce_ex__(self.proto)
        return super().reducer_override(value)

    def dump_parts(self, parts: dict[str, Any], destination: str, advice: str) -> None:
        try:
            self.dump(tuple(parts.values()))
        except OSError:
            raise
        except Exception as error:
            culprit = references.describe(self.latest, parts)
            raise LaunchError(
                f"cannot send {culprit} to {destination}: {error}. {advice}"
            ) from None


class Call(_Pickler):
    """Writes a call to `file`, and notes what it is made of."""

    def __init__(self, file: IO[bytes], function: Callable[..., Any], args: Sequence[Any]) -> None:
        super().__init__(file)
        self.definitions: list[Any] = []  # the notebook's own functions and classes
        self.packages: set[str] = set()  # all that it refers to or imports
        self.attributes: set[str] = set()
        self._sources: dict[str, list[str]] = {}
        self.dump_parts(
            {"function": function, "args": args},
            "the workers",
            "Create it inside the training function, and pass it to the functions that need it.",
        )
        self.dump((list(self.definitions), self._sources))
        file.flush()

    def _note_package(self, value: object) -> None:
        is_module = isinstance(value, types.ModuleType)
        name = getattr(value, "__name__" if is_module else "__module__", None)
        self.packages.add(str(name).partition(".")[0])

    def _note_function(self, function: types.FunctionType) -> None:
        code = function.__code__
        self.packages.update(n.partition(".")[0] for n in references.names_in(code, "IMPORT_NAME"))
        self.attributes.update(code.co_names)
        if references.is_sent_whole(function):
            self._sources[code.co_filename] = linecache.getlines(code.co_filename)
        elif "-packages" not in code.co_filename:  # a library's imports say little about its user
            for value in list(function.__globals__.values()):
                if isinstance(value, (types.ModuleType, type, types.FunctionType)):
                    self._note_package(value)

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, types.CodeType):  # cloudpickle would drop the cell's file name
            return marshal.loads, (marshal.dumps(value),)
        if isinstance(value, (types.ModuleType, type, types.FunctionType)):
            self._note_package(value)
        else:
            self._note_package(type(value))
        if isinstance(value, types.FunctionType):
            self._note_function(value)
        if references.is_sent_whole(value):
            self.definitions.append(value)
        return super().reducer_override(value)


class _CallUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module == "tqdm.notebook" and name in _TEXT_BARS:
            module, name = "tqdm", _TEXT_BARS[name]
        return super().find_class(module, name)


def load_call(file: IO[bytes]) -> tuple[Callable[..., Any], Sequence[Any], list[Any]]:
    """Returns the function, its arguments and the definitions: a separate copy for each thread."""
    with _loading:
        # Otherwise the second thread would get the first one's classes, and rebind their globals.
        getattr(cloudpickle.cloudpickle, "_DYNAMIC_CLASS_TRACKER_BY_ID", {}).clear()
        unpickler = _CallUnpickler(file)
        function, args = unpickler.load()
        definitions, sources = unpickler.load()
    for name, lines in sources.items():
        linecache.cache[name] = (sum(map(len, lines)), None, lines, name)
    return function, args, definitions


class _ReplyPickler(_Pickler):
    """Refers to the notebook's definitions by number, since a copy would overwrite them there."""

    def __init__(self, file: IO[bytes], definitions: list[Any]) -> None:
        super().__init__(file)
        self._numbers = {id(definition): number for number, definition in enumerate(definitions)}

    def persistent_id(self, value: object) -> int | None:
        return self._numbers.get(id(value))

    def reducer_override(self, value: Any) -> Any:
        if not _is_instance(value, "jax", "Array"):
            return super().reducer_override(value)
        self.latest = value
        jax = sys.modules["jax"]
        if jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
            value = jax.random.key_data(value)
        # Unpickling a JAX array would open the TPU in the kernel.
        return jax.device_get(value).copy().__reduce__()


def dump_reply(value: object, definitions: list[Any]) -> bytes:
    file = io.BytesIO()
    _ReplyPickler(file, definitions).dump_parts(
        {"result": value}, "the notebook", "Return plain data, such as numbers or a state_dict()."
    )
    return file.getvalue()


def load_reply(data: bytes, definitions: list[Any]) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, number: int) -> Any:
            return definitions[number]

    return Unpickler(io.BytesIO(data)).load()[0]
