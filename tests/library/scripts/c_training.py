"""Drives libslicerun's trainer through ctypes: LIBRARY INPUTS SCENARIO..."""

import ctypes as c
import json
import os
import resource
import signal
import sys
from pathlib import Path

import numpy as np
from c_training_cases import CASES, GLOBAL_BATCH, NAMES, UPDATES, X, Y, rate_at
from safetensors.numpy import load_file

library = c.CDLL(sys.argv[1])
INPUTS = Path(sys.argv[2])
FIRST = load_file(INPUTS / "torch.safetensors")
size = c.c_size_t
handles = []


def struct(**fields):
    return type("Struct", (c.Structure,), {"_fields_": list(fields.items())})


Shape = struct(dtype=c.c_int, axes=c.c_int, sizes=c.c_int64 * 8)
Column = struct(shape=Shape, samples=c.c_void_p, read=c.c_void_p, context=c.c_void_p)
Sampling = struct(
    size=size, count=size, batch=size, shuffle=c.c_bool, seed=c.c_uint64, even=c.c_bool
)
Parameter = struct(name=c.c_char_p, data=c.c_void_p, size=size, no_weight_decay=c.c_bool)
DEFAULTS = {"learning_rate": 1e-3, "momentum": 0, "beta1": 0.9, "beta2": 0.999, "epsilon": 1e-8}
DEFAULTS.update(weight_decay=0, max_grad_norm=0)
Options = struct(
    size=size,
    optimizer=c.c_int,
    **dict.fromkeys(DEFAULTS, c.c_double),
    accumulation_steps=c.c_int,
    shard=c.c_bool,
    weights_file=c.c_char_p,
)


class Refused(Exception):
    pass


def get(name, kind, *arguments):
    function = library[f"slicerun_{name}"]
    function.restype = kind
    return function(*arguments)


def call(name, *arguments):
    if error := c.c_void_p(get(name, c.c_void_p, *arguments)):
        facts = get("error_code", c.c_int, error), get("error_message", c.c_char_p, error).decode()
        get("error_destroy", None, error)
        raise Refused(*facts)


def make(name, *arguments, kind=c.c_void_p):
    made = kind()
    call(name, *arguments, c.byref(made))
    if kind is c.c_void_p:
        handles.append(
            ({"prepare": "trainer", "reduce": "tensor"}.get(name, name.split("_")[0]), made)
        )
    return made


def outcome(action, *arguments, **options):
    try:
        action(*arguments, **options)
    except Refused as refusal:
        return refusal.args
    return 0, ""


def read(tensor, shape, dtype=np.float32):
    array = np.empty(shape, dtype)
    call("tensor_read", c.c_void_p(tensor), 0, array.ctypes, size(array.nbytes))
    return array


accelerator = make("accelerator_create", None)
PROCESS = get("process_index", c.c_int, accelerator)
RANKS = get("device_count", c.c_int, accelerator)
programs = {}


def program_named(name):
    if name not in programs:
        programs[name] = make("program_load", accelerator, bytes(INPUTS / f"{name}.mlir"))
    return programs[name]


class Run:
    def __init__(self, case, shuffle=False, names=NAMES, values=FIRST, **changes):
        options = {**DEFAULTS, "accumulation_steps": 1, **CASES[case], **changes}
        self.program = options.pop("program", "jax" if RANKS == 8 else "double")
        self.schedule, self.rate = options.pop("schedule", False), options["learning_rate"]
        options["optimizer"] = {"sgd": 1, "adamw": 2}[options["optimizer"]]
        parameters = (Parameter * len(names))()
        for parameter, name, key in zip(parameters, names, NAMES, strict=False):
            parameter.name, parameter.no_weight_decay = name.encode(), "bias" in name
            if PROCESS == 0 and key in values:
                parameter.data, parameter.size = values[key].ctypes.data, values[key].nbytes
        given = c.byref(Options(c.sizeof(Options), **options))
        self.trainer = make(
            "prepare", program_named(self.program), parameters, size(len(names)), given
        )
        sampling = Sampling(c.sizeof(Sampling), len(X), GLOBAL_BATCH // RANKS, shuffle, 7, True)
        columns = (Column * 2)(*(Column(Shape(1, 1, a.shape[1:]), a.ctypes.data) for a in (X, Y)))
        self.loader = make("loader_create", accelerator, c.byref(sampling), columns, size(2))

    @property
    def updates(self):
        return get("trainer_update_count", c.c_uint64, self.trainer)

    def batch(self):
        return make("loader_next", self.loader, kind=c.POINTER(c.c_void_p)) or self.batch()

    def step(self, tensors=2):
        if self.schedule:
            rate = c.c_double(self.rate * rate_at(self.updates))
            call("trainer_set_learning_rate", self.trainer, rate)
        call("trainer_step", self.trainer, self.batch(), size(tensors))

    def train(self, updates):
        while self.updates < updates:
            self.step()
        return self

    def number(self, name):
        return make(f"trainer_{name}", self.trainer, kind=c.c_float).value

    def tensors(self):
        return get("trainer_weights", c.POINTER(c.c_void_p), self.trainer)[: len(NAMES)]

    def weights(self):
        def widen(tensor, shape):
            if self.program != "bf16":
                return read(tensor, shape)
            return (read(tensor, shape, np.uint16).astype(np.uint32) << 16).view(np.float32)

        pairs = zip(NAMES, self.tensors(), strict=True)
        return {name: widen(tensor, FIRST[name].shape).tolist() for name, tensor in pairs}

    def save(self, path):
        call("save_state", self.trainer, self.loader, str(path).encode())

    def load(self, path):
        call("load_state", self.trainer, self.loader, str(path).encode())
        return self


def parity():
    for case in CASES:
        for shard in False, True:
            run = Run(case, shard=shard).train(UPDATES)
            run.save(f"{case}-{shard}.safetensors")
            facts = {"loss": run.number("loss"), "norm": run.number("grad_norm")}
            yield f"{case}-{shard}", {**run.weights(), **facts}


def first_values():
    run = Run("sgd", values={}, weights_file=bytes(INPUTS / "mixed.safetensors"))
    yield "from file", run.weights()
    narrow = {name: (w.view(np.uint32) >> 16).astype(np.uint16) for name, w in FIRST.items()}
    yield "from bf16", Run("bf16", values=narrow).weights()

    run = Run("sgd")
    inputs, output = (c.c_void_p * 6)(*run.tensors(), *run.batch()[:2]), c.c_void_p()
    call("program_run", program_named("evaluate"), inputs, size(6), c.byref(output), size(1))
    handles.append(("tensor", output))
    run.step()  # which donates the weights that the evaluation may still be reading
    yield "evaluated", read(make("reduce", output, 2).value, ()).item()
    Run("sgd", names=['a"b', "c\\d", "é/中", "x y"]).save("new/folder/names.safetensors")


def odd_shapes():
    """A scalar and a long f16 vector, with no batch. Each is its own gradient."""
    code = b"""func.func @main(%a: tensor<f32>, %b: tensor<20001xf16>)
        -> (tensor<1xbf16>, tensor<f32>, tensor<20001xf16>) {
      %loss = stablehlo.constant dense<3.0> : tensor<1xbf16>
      return %loss, %a, %b : tensor<1xbf16>, tensor<f32>, tensor<20001xf16>
    }"""
    program = make("program_compile", accelerator, code, size(len(code)))
    parameters = (Parameter * 2)(Parameter(b"scalar"), Parameter(b"long"))
    for shard, path in (False, b"odd.safetensors"), (True, b"odd-False.safetensors"):
        options = Options(c.sizeof(Options), 1, 0.5, accumulation_steps=2, shard=shard)
        options.weights_file = path
        trainer = make("prepare", program, parameters, size(2), c.byref(options))
        for _ in range(2):
            call("trainer_step", trainer, None, size(0))
        call("save_state", trainer, None, f"odd-{shard}.safetensors".encode())
        yield f"odd loss {shard}", make("trainer_loss", trainer, kind=c.c_float).value


def refusals():
    missing = {"values": {}, "weights_file": b"missing.safetensors"}
    yield "no file", outcome(Run, "sgd", **missing)
    yield "no value", outcome(Run, "sgd", values={})
    yield "short value", outcome(Run, "sgd", values={**FIRST, "0.bias": FIRST["2.bias"]})
    yield "few", outcome(Run, "sgd", names=NAMES[:3])
    yield "twice", outcome(Run, "sgd", names=["a", "b", "a", "c"])
    yield "reserved", outcome(Run, "sgd", names=["a", "b", "optimizer/mu/a", "c"])
    yield "beta", outcome(Run, "adamw", beta2=1)
    yield "rate", outcome(Run, "sgd", learning_rate=float("nan"))
    run = Run("momentum")
    yield "no loss", outcome(run.number, "loss")
    yield "batch", outcome(run.step, 1)
    run.step()
    yield "half", outcome(run.save, "half.safetensors")


def resumable(shard=True):
    return Run("clipped", shuffle=True, shard=shard)


def killed():
    """The kernel ends the writers in the middle of the last save."""
    run = resumable().train(7)
    run.save("state.safetensors")
    run.train(9).save("ninth.safetensors")
    run.train(20).save("unbroken.safetensors")
    limit = os.path.getsize("state.safetensors") - 400
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    run.save("state.safetensors")
    yield "survived", True


def resumed():
    run = resumable().load("state.safetensors")
    yield "loaded", run.updates
    run.train(20).save("state.safetensors")


def resized():
    for shard in False, True:
        resumable(shard).load("seventh.safetensors").train(20).save(f"resized-{shard}.safetensors")
    yield "ranks", RANKS


def uneven_hosts():
    """Each host has a path of its own, as if it had its own disk."""
    run, is_last = resumable(), get("process_count", c.c_int, accelerator) <= 2 * PROCESS
    yield "newest", run.load("ninth.safetensors" if is_last else "seventh.safetensors").updates
    yield "only copy", run.load("seventh.safetensors" if is_last else "missing").updates
    yield "one damaged", outcome(run.load, "bad/cut" if is_last else "ninth.safetensors")

    path = f"kept-{is_last}.safetensors"
    run.save(path)
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    if is_last:
        resource.setrlimit(resource.RLIMIT_FSIZE, (os.path.getsize(path) - 400, before[1]))
    full = outcome(run.train(8).save, path)
    resource.setrlimit(resource.RLIMIT_FSIZE, before)
    yield "one full", full


def damaged():
    run = resumable().train(1)
    run.step()
    for path in [*sorted(Path("bad").iterdir()), Path("missing")]:
        yield path.name, outcome(run.load, path)
    run.train(20).save("undisturbed.safetensors")
    run.step()
    run.load("seventh.safetensors").train(20).save("rewound.safetensors")


results = {key: value for name in sys.argv[3:] for key, value in globals()[name]()}
call("wait_for_everyone", accelerator)
for kind, handle in handles:
    get(f"{kind}_destroy", None, handle)
print("RESULT", json.dumps(results))
