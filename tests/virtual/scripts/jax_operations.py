"""What JAX emits only for a TPU, against NumPy or JAX's own CPU backend."""

import functools
import re
import tempfile
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from checks import raises, run_checks
from jax import lax
from jax.experimental import compute_on, io_callback
from jax.experimental.custom_partitioning import custom_partitioning
from jax.experimental.layout import Format, Layout, with_layout_constraint
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

DEVICES = jax.devices()
CPU = jax.devices("cpu")[0]
LINE = Mesh(DEVICES, ("x",))
ROWS = NamedSharding(LINE, P("x"))
HBM = jax.device_put(0, DEVICES[0]).sharding
HOST = HBM.with_memory_kind("pinned_host")
MATRIX = np.random.default_rng(0).normal(size=(8, 6)).astype(np.float32)
close = functools.partial(np.testing.assert_allclose, rtol=1e-4, atol=1e-4)
equal = np.testing.assert_array_equal


def check_linear_algebra_on_the_host():
    square = MATRIX.T @ MATRIX
    on_host = getattr(compute_on, "compute_on2", compute_on.compute_on)(
        jnp.linalg.cholesky, compute_type="device_host", out_memory_spaces=jax.memory.Space.Device
    )
    close(jax.jit(on_host)(square), np.linalg.cholesky(square))


def check_inspected_sharding():
    def inspect(callback):
        def double(x):
            jax.debug.inspect_array_sharding(x * 2, callback=callback)
            return x * 2

        return jax.jit(double).lower(jax.device_put(MATRIX, ROWS)).compile()

    seen = []
    compiled = inspect(seen.append)
    assert len(seen) == 1 and seen[0].is_equivalent_to(ROWS, 2), seen
    close(compiled(jax.device_put(MATRIX, ROWS)), MATRIX * 2)
    with raises(jax.errors.JaxRuntimeError, match="division by zero"):
        inspect(lambda _: 1 / 0)


def check_unknown_custom_calls_are_named():
    for target in "my_kernel", "xla_ffi_python_cpu_callback":
        with raises(jax.errors.JaxRuntimeError, match=f"cannot run the custom call {target}"):
            jax.ffi.ffi_call(target, jax.typeof(MATRIX))(MATRIX, index=np.uint64(0))


def check_custom_partitioning():
    """The callback's own function must run, so each shard's is not the whole array's."""
    seen = set()

    def partition(mesh, arguments, _results):
        def on_shard(x):
            return x + lax.axis_index("x"), lax.psum(jnp.linalg.det(x[:, :2]), "x")

        seen.add(arguments[0].sharding.spec)
        return mesh, on_shard, (ROWS, NamedSharding(mesh, P())), (ROWS,)

    split = custom_partitioning(lambda x: (x, x.sum()))
    split.def_partition(partition, sharding_rule="i j -> i j, ")
    rows, total = jax.jit(lambda x: split(split(x)[0] * 2))(jax.device_put(MATRIX, ROWS))
    index = np.arange(8)[:, None] // 2
    inner = (MATRIX + index) * 2
    close(rows, inner + index)
    close(total, np.linalg.det(inner[:, :2].reshape(4, 2, 2)).sum())
    assert seen == {P("x", None)}, seen
    split.def_partition(lambda *_: 1 / 0, sharding_rule="i j -> i j, ")
    with raises(ZeroDivisionError, match="division"):
        jax.jit(lambda x: split(x + 1))(jax.device_put(MATRIX, ROWS))


def check_what_a_tpu_refuses():
    def compile_with(**options):
        return jax.jit(jnp.negative).lower(MATRIX).compile(options)

    refused = functools.partial(raises, jax.errors.JaxRuntimeError)
    with jax.enable_x64(True):
        with refused("C128 is not supported"):
            jnp.square(np.ones(2, np.complex128))
        with refused("FFT of 64-bit"):
            jax.jit(lambda x: abs(jnp.fft.rfft(x)))(np.ones(4))
    with refused("algorithm F32_F32_F32 is not supported"):
        lax.dot(MATRIX, MATRIX.T, precision="F32_F32_F32")
    close(lax.dot(MATRIX, MATRIX.T, precision="BF16_BF16_F32_X6"), MATRIX @ MATRIX.T)
    equal(compile_with(xla_tpu_scoped_vmem_limit_kib=65536)(MATRIX), -MATRIX)
    with refused("No such compile option: 'typo'"):
        compile_with(typo=True)
    with refused("not a valid bool"):
        compile_with(xla_embed_ir_in_executable="perhaps")


def check_ordered_callbacks_over_several_devices():
    seen = []

    @jax.jit
    def report(x):
        for value in x, x + 1:
            io_callback(seen.append, None, value, ordered=True)

    report(jax.device_put(MATRIX, ROWS))
    jax.effects_barrier()
    equal(seen, [MATRIX, MATRIX + 1])


def check_narrow_types_cross_devices_and_callbacks():
    narrow = [np.arange(8).astype(dtype) for dtype in (jnp.int2, jnp.uint4, jnp.float4_e2m1fn)]

    @jax.jit
    def reverse(arrays):
        return jax.pure_callback(lambda x: [a[::-1] for a in x], arrays, arrays)

    for result, array in zip(reverse(jax.device_put(narrow, ROWS)), narrow, strict=True):
        equal(np.float32(result), np.float32(array[::-1]))


def check_mutable_scalar():
    total = jax.new_ref(jnp.int32(3))
    jax.jit(lambda x: jax.ref.addupdate(total, (), x))(4)
    assert total[...] == 7


def check_checkpoint_in_a_small_loop():
    step = jax.checkpoint(lambda x, _: (jnp.sin(x), None))
    gradient = jax.jit(jax.grad(lambda x: lax.scan(step, x, length=2)[0]))(4.0)
    close(gradient, np.cos(4) * np.cos(np.sin(4)))


def check_calls_that_only_steer_the_compiler():
    def steer(x):
        lax.dce_sink(jnp.tanh(x), prevent_mlir_dce=True)
        first, second = x + 1, x * 2
        jax.ffi.ffi_call("control_dep", (), has_side_effect=True)(first, second)
        return first + second

    compiled = jax.jit(steer).lower(MATRIX).compile()
    assert "tanh" in compiled.as_text()
    close(compiled(MATRIX), 3 * MATRIX + 1)


def check_automatic_layouts():
    auto = Format(Layout.AUTO)
    flip = jax.jit(jnp.transpose, in_shardings=auto, out_shardings=auto)
    flip = flip.lower(jax.ShapeDtypeStruct(MATRIX.shape, MATRIX.dtype)).compile()
    flipped = flip(jax.device_put(MATRIX, flip.input_formats[0][0]))
    assert flipped.format.layout.major_to_minor == (1, 0), flipped.format
    equal(flipped + 1, MATRIX.T + 1)


def check_chosen_layouts():
    by_column = Layout((1, 0))
    for sharding in HBM, ROWS:
        placed = jax.device_put(MATRIX, Format(by_column, sharding))
        offloaded = jax.device_put(placed, sharding.with_memory_kind("pinned_host"))
        for array in placed, offloaded:
            assert array.format.layout.major_to_minor == (1, 0), array.format
            equal(array, MATRIX)
        equal(placed + 1, MATRIX + 1)
    narrow = jax.device_put(MATRIX.astype(jnp.int4), Format(by_column, HBM))
    equal(narrow.astype(np.int32), MATRIX.astype(np.int32))
    tiled = Layout((1, 0), ((8, 128),))
    placed = jax.device_put(MATRIX, Format(tiled, HBM))
    assert placed.format.layout.tiling == tiled.tiling
    equal(placed, MATRIX)
    narrow = jax.device_put(MATRIX.astype(jnp.int4), Format(Layout((1, 0), tiled.tiling, 4), HBM))
    equal(narrow.astype(np.int32), MATRIX.astype(np.int32))
    constrained = jax.jit(lambda x: with_layout_constraint(x.T + 1, by_column))(placed)
    assert constrained.format.layout.major_to_minor == (1, 0), constrained.format
    equal(constrained, MATRIX.T + 1)


def check_host_memory_is_counted_apart():
    def add(x, y):
        return jax.device_put(x, jax.memory.Space.Device) + y

    arguments = jax.device_put(MATRIX, HOST), jax.device_put(MATRIX[0], HBM)
    compiled = jax.jit(add, out_shardings=HOST).lower(*arguments).compile()
    stats = compiled.memory_analysis()
    assert stats.host_argument_size_in_bytes == stats.host_output_size_in_bytes == MATRIX.nbytes
    assert (stats.argument_size_in_bytes, stats.output_size_in_bytes) == (MATRIX[0].nbytes, 0)
    assert "S(5)" in compiled.as_text()
    close(compiled(compiled(*arguments), arguments[1]), MATRIX + 2 * MATRIX[0])


def router(devices):
    @jax.jit
    @jax.shard_map(mesh=Mesh(devices, ("x",)), in_specs=P("x"), out_specs=P("x"), check_vma=False)
    def route(*operands):
        return lax.ragged_all_to_all(*(operand[0] for operand in operands), axis_name="x")[None]

    return route


def routing(count):
    """Operands with two slices of 0 to 2 rows for each pair of devices, and their result."""
    sizes = np.random.default_rng(1).integers(0, 3, (count, count, 2), np.int32)
    rows = np.arange(count * 16 * 3, dtype=np.float32).reshape(count, 16, 3)
    output = -np.ones((count, 20, 3), np.float32)
    starts, targets, expected = np.zeros_like(sizes), np.zeros_like(sizes), output.copy()
    for index in np.ndindex(sizes.shape):
        source, target, part = index
        starts[index], targets[index] = 4 * target + 2 * part, 5 * source + 2 * part
        sent = rows[source, starts[index] :][: sizes[index]]
        expected[target, targets[index] :][: len(sent)] = sent
    tables = (table.reshape(count, -1) for table in (starts, sizes, targets, sizes.swapaxes(0, 1)))
    return (rows, output, *tables), expected


def check_ragged_all_to_all():
    for devices in DEVICES[::-1], DEVICES[:1], DEVICES[2:3]:
        operands, expected = routing(len(devices))
        equal(router(devices)(*operands), expected)
    (rows, *others), expected = routing(4)
    gradient = jax.grad(lambda rows: router(DEVICES)(rows, *others).sum())(rows)
    equal(gradient, np.isin(rows, expected))


def check_ragged_dot():
    assert jax.config.jax_ragged_dot_use_ragged_dot_instruction

    @jax.named_scope("experts_scope")
    def loss(tokens, experts):
        return jnp.sin(lax.ragged_dot(tokens, experts, np.int32([3, 0, 4]))).sum()

    step = jax.jit(jax.value_and_grad(loss, (0, 1)))
    experts = np.stack([MATRIX[:6, :2], MATRIX[1:7, 2:4], MATRIX[2:, 4:]])
    expected = step(*jax.device_put((MATRIX, experts), CPU))
    jax.tree.map(close, step(jax.device_put(MATRIX, ROWS), experts), expected)
    assert re.search(r" dot\(.*experts_scope", step.lower(MATRIX, experts).compile().as_text())


def check_any_function_reduces_across_devices():
    def reduce(function, start, array):
        return jax.jit(lambda x: lax.reduce(x, start, function, [0]))(jax.device_put(array, ROWS))

    close(reduce(jnp.logaddexp, -np.inf, MATRIX), np.logaddexp.reduce(MATRIX))
    close(reduce(lambda a, b: a + b + a * b * 0.5, 0.0, MATRIX), 2 * (MATRIX / 2 + 1).prod(0) - 2)
    integers = np.int32(MATRIX * 10)
    equal(reduce(lambda a, b: a + b - 3, 3, integers), integers.sum(0) - 3 * 7)
    with raises(jax.errors.JaxRuntimeError, match="^UNIMPLEMENTED: .* that uses atan2"):
        reduce(lax.atan2, 0.0, MATRIX)


def check_approximate_top_k_of_a_long_axis():
    scores = np.random.default_rng(0).permutation(4096).astype(np.float32).reshape(2, -1)
    values, indexes = lax.approx_max_k(scores, 4)
    equal(values, -np.sort(-scores)[:, :4])
    equal(indexes, np.argsort(-scores)[:, :4])


def check_profiler():
    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = 0
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder, profiler_options=options):
            for _ in range(2):
                jax.jit(jnp.tanh)(jax.device_put(MATRIX, DEVICES[1])).block_until_ready()
        [path] = Path(folder).rglob("*.xplane.pb")
        profile = jax.profiler.ProfileData.from_file(str(path))
    [line] = profile.find_plane_with_name("/device:TPU:1").lines
    first, second = line.events
    assert first.name == second.name == "jit_tanh"
    assert 0 < first.start_ns < first.end_ns <= second.start_ns < 1e12


def check_ragged_all_to_all_outside_its_output():
    """The last check, since it halts the slice."""
    (rows, output, starts, sizes, targets, received), _ = routing(4)
    with raises(Exception, match="In ragged_all_to_all, .* outside the output of 20 rows"):
        router(DEVICES)(rows, output, starts, sizes, targets + 19, received).block_until_ready()


run_checks(globals())
