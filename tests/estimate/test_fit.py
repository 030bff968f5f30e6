"""Whether a model fits: `estimate-memory`, the warning at launch, and `--shard auto`."""

import json
import random
import re
import shlex
import venv

import pytest

PARAMETERS = 6_738_415_616
LLAMA_7B = {
    "model_type": "llama",
    "hidden_size": 4096,
    "intermediate_size": 11008,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "vocab_size": 32000,
}
PARTS = "weights", "gradients", "optimizer", "activations", "transient"
TRAINS = "--model_name_or_path llama --per_device_train_batch_size 1 --model_max_length 512"


@pytest.fixture(autouse=True)
def files(slicerun):
    slicerun.write("llama/config.json", json.dumps(LLAMA_7B))
    slicerun.write("train.py", "import transformers\n")


def estimate(slicerun, words):
    return json.loads(slicerun("estimate-memory", *shlex.split(words), "--json").stdout)


def launch(slicerun, flags, arguments=TRAINS, script="train.py"):
    """What slicerun said, and the variables of the first process."""
    words = [*shlex.split(flags), script, *shlex.split(arguments)]
    run = slicerun("launch", "--dry-run", "--json", *words)
    return run.stderr, json.loads(run.stdout)["processes"][0]["env"]


def chosen(env):
    return env.get("SLICERUN_SHARD", "replicated"), env.get(
        "SLICERUN_GRADIENT_CHECKPOINTING"
    ) == "1"


def test_llama_7b_fits_a_v3_8_only_when_sharded_and_checkpointed(slicerun):
    answer = estimate(slicerun, "llama --accelerator-type v3-8")
    assert answer["parameters"] == PARAMETERS
    assert [plan["fits"] for plan in answer["plans"]] == [False] * 5 + [True]
    state = [sum(plan[part] for part in PARTS[:3]) / PARAMETERS for plan in answer["plans"]]
    assert state == [16, 9, 2] * 2
    assert answer["recommended"]["tight"]
    assert [plan["host_bytes"] / PARAMETERS for plan in answer["plans"]] == [32] + [4] * 5

    text = slicerun("estimate-memory", "llama", "--accelerator-type", "v3-8").stdout
    assert re.search(r"float32 +772.03M +25.10G +100.41G", text)
    assert re.search(r"fsdp \+ checkpointing +\[W+G+O+A*T+ *\] +9\d% \(8\d to 9\d\) tight", text)
    assert "200.82G (8 copies in 4 processes)" in text
    assert "Exact: parameters, weights, gradients, optimizer." in text


@pytest.mark.parametrize(
    ("flags", "bytes_each"),
    [
        ("--precision bf16", 8),
        ("--mixed_precision bf16 --optimizer sgd", 8),
        ("--mixed_precision fp16", 16),
        ("--precision bf16-mixed", 16),
        ("--optimizer lion_32bit", 12),
        ("--optimizer adamw_torch_fused", 16),
        ("--optimizer adafactor", 8),
    ],
)
def test_state_follows_precision_and_optimizer(slicerun, flags, bytes_each):
    plan = estimate(slicerun, f"llama {flags}")["plans"][0]
    assert sum(plan[part] for part in PARTS[:3]) == pytest.approx(bytes_each * PARAMETERS, 1e-3)


def test_advice_holds_when_it_is_followed(slicerun):
    draw = random.Random(0)
    outcomes = set()
    for _ in range(25):
        model = draw.choice(["125M", "1B", "3B", "llama", "30B", "70B"])
        work = f"{model} --seq-len {draw.choice([64, 512, 4096])}"
        work += f" --precision {draw.choice(['fp32', 'bf16', 'bf16-mixed'])}"
        where = f"--accelerator-type {draw.choice(['v2-8', 'v4-32', 'v5e-1', 'v6e-16'])}"
        batch = f"--batch-size {draw.choice([1, 4])}"
        answer = estimate(slicerun, f"{work} {where} {batch}")
        for plan in answer["plans"]:
            assert plan["bytes_per_device"] == sum(plan[part] for part in PARTS)
            assert plan["fits"] == (plan["bytes_per_device"] <= answer["hbm_bytes_per_device"])
        best = answer["recommended"]
        outcomes.add(bool(best))
        assert bool(best) == any(plan["fits"] for plan in answer["plans"])
        if best:
            index = answer["plans"].index({k: v for k, v in best.items() if k != "command"})
            assert not any(p["fits"] and not p["tight"] for p in answer["plans"][:index])
            for more in 0, 1:
                then = f"{work} {where} --batch-size {best['largest_batch'] + more}"
                assert estimate(slicerun, then)["plans"][index]["fits"] == (not more)
        for offer in answer["smallest_slices"][:1]:
            there = f"{work} {batch} --accelerator-type {offer['accelerator_type']}"
            assert estimate(slicerun, there)["recommended"]
    assert outcomes == {True, False}


def test_the_smallest_slice_is_named_with_or_without_one(slicerun):
    answer = estimate(slicerun, "llama --accelerator-type v2-8")
    assert answer["smallest_slices"][0]["accelerator_type"] == "v2-32"
    answer = estimate(slicerun, "llama")
    assert {plan["fits"] for plan in answer["plans"]} == {None}
    assert "v3-8" in [offer["accelerator_type"] for offer in answer["smallest_slices"]]


def test_the_command_can_be_pasted(slicerun):
    slicerun.write("it's $big/config.json", json.dumps(LLAMA_7B))
    flags = "--virtual v4-16 --virtual-hbm 10G --precision bf16"
    best = estimate(slicerun, f'"it\'s $big" {flags}')["recommended"]
    words = shlex.split(best["command"])
    assert "it's $big" in words
    run = slicerun(words[1], "--dry-run", "--json", *words[2:])
    env = json.loads(run.stdout)["processes"][0]["env"]
    assert chosen(env) == (best["sharding"], best["gradient_checkpointing"]) == ("fsdp", True)
    assert (env["ACCELERATE_MIXED_PRECISION"], env["XLA_USE_BF16"]) == ("bf16", "1")
    assert "warning" not in run.stderr


def test_accelerates_flags(slicerun):
    flags = "--library_name transformers --trust_remote_code --dtypes float16 int4"
    rows = estimate(slicerun, f"llama {flags}")["dtypes"]
    assert [(r["dtype"], r["total_size"], r["training_using_adam"]) for r in rows] == [
        ("float16", 2 * PARAMETERS, 8 * PARAMETERS),
        ("int4", PARAMETERS / 2, None),
    ]


def test_the_largest_question_does_not_overflow(slicerun):
    answer = estimate(slicerun, "1T --batch-size 1048576 --seq-len 16777216 --virtual v2-8")
    assert answer["plans"][0]["activations"] > 2**64
    assert answer["smallest_slices"] == []


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("", "no model was given"),
        ("llama --dtypes float8", "not 'float8'"),
        ("llama --optimizer adamw_8bit", "is not known"),
        ("llama --precision bf16 --backend torch_tpu", "which TorchTPU lacks"),
        ("llama --batch-size 0", "from 1 to"),
        ("llama --accelerator-type v9-8", "unknown accelerator type"),
        ("llama --precision bf16 --mixed_precision no", "exclude each other"),
    ],
)
def test_bad_questions(slicerun, words, complaint):
    assert complaint in slicerun("estimate-memory", *words.split(), status=2).stderr


@pytest.mark.parametrize(
    ("flags", "arguments", "warning"),
    [
        ("", TRAINS, "llama cannot fit as planned (replicated)"),
        ("", f"{TRAINS} --bf16 True", "take 100.41G"),
        ("--env XLA_USE_BF16=1", TRAINS, "take 50.21G"),
        ("--mixed_precision bf16 --downcast_bf16", TRAINS, "take 50.21G"),
        ("", f"{TRAINS} --bf16 False", "take 100.41G"),
        ("--mixed_precision bf16", f"{TRAINS} --optim=sgd", "take 50.21G"),
        ("", "--model-name-or-path=llama --do_train", "llama cannot fit"),
        ("", "--model_name_or_path llama --bf16", "if the script trains it"),
        ("", f"{TRAINS} --use_peft", "its weights alone take 25.10G"),
        ("", f"{TRAINS} --bf16 --use_lora False --lora_r 8", "take 100.41G"),
        ("--shard fsdp", TRAINS, "is unlikely to fit as planned (fsdp)"),
        ("--shard fsdp --chips 0,1", f"{TRAINS} --gradient_checkpointing", "take 25.10G"),
        ("--shard auto --virtual-hbm 8G", TRAINS, "which has 8.00G"),
        ("--shard fsdp", f"{TRAINS} --gradient_checkpointing", None),
        ("--shard fsdp", "--model_name_or_path llama --do_train", None),
        ("", "--model_name_or_path llama --dtype bfloat16 --lora_r 8 --do_train", None),
        ("--env XLA_USE_BF16=1", "--model_name_or_path llama --do_eval", None),
        ("", f"{TRAINS} --fsdp full_shard", None),
        ("", "--model_name_or_path 70B --do_train", None),
        ("", "--model_name_or_path nobody/nothing --do_train", None),
        ("", "--model_name_or_path train.py --do_train", None),
        ("", "--model_name_or_path", None),
    ],
)
def test_warning_at_launch(slicerun, flags, arguments, warning):
    said, _ = launch(slicerun, f"--virtual v3-8 {flags}", arguments)
    assert warning in said if warning else "warning" not in said


def test_trainers_checkpointing_counts_unless_its_repair_is_skipped(slicerun):
    arguments = f"{TRAINS} --per_device_train_batch_size 16 --gradient_checkpointing"
    flags = "--virtual v3-8 --virtual-hbm 130G"
    assert "warning" not in launch(slicerun, flags, arguments)[0]
    said, _ = launch(slicerun, f"{flags} --skip-repairs gradient-checkpointing", arguments)
    assert "unlikely to fit" in said


def test_the_warning_names_a_way_out(slicerun):
    said, _ = launch(slicerun, "--virtual v3-8")
    assert "launch with --shard fsdp --gradient-checkpointing" in said
    said, _ = launch(slicerun, "--virtual v3-8 --virtual-hbm 10G")
    assert "it would fit with --mixed_precision bf16 --env XLA_USE_BF16=1" in said
    assert "the smallest v3 slice that would do is a v3-32" in said
    flags = "--virtual v3-8 --virtual-hbm 14G --nproc_per_node=1"
    said, _ = launch(slicerun, flags, f"{TRAINS} --bf16")
    assert "launch on all 8 devices, and not 1, with --shard fsdp, which" in said
    assert (
        "warning: llama can fit only"
        in launch(slicerun, f"{flags} --shard fsdp", f"{TRAINS} --bf16")[0]
    )


@pytest.mark.parametrize(
    ("flags", "arguments", "narrows"),
    [
        ("--shard fsdp", f"{TRAINS} --bf16 True", True),
        ("--shard fsdp --mixed_precision bf16", TRAINS, True),
        ("--shard fsdp --mixed_precision fp16", TRAINS, True),
        ("--shard auto --virtual-hbm 10G", f"{TRAINS} --bf16", True),
        ("--shard auto --virtual-hbm 7G", f"{TRAINS} --bf16", True),
        ("", "--model_name_or_path llama --bf16 --lora_r 8 --do_train", True),
        ("--shard fsdp", TRAINS, False),
        ("--shard fsdp --env XLA_USE_BF16=0", f"{TRAINS} --bf16", False),
        ("--shard auto", f"{TRAINS} --bf16", False),
        ("", f"{TRAINS} --bf16", False),
    ],
)
def test_bf16_storage_is_kept_where_nothing_else_fits(slicerun, flags, arguments, narrows):
    said, env = launch(slicerun, f"--virtual v3-8 {flags}", arguments)
    assert (env.get("XLA_USE_BF16") == "1") == narrows
    assert ("warning: llama can fit only with everything stored in bf16" in said) == narrows


def test_a_tight_fit_of_fp32_weights_names_the_switch(slicerun):
    said, env = launch(slicerun, "--virtual v3-8 --shard auto", f"{TRAINS} --bf16")
    assert chosen(env) == ("fsdp", True)
    assert "if HBM runs out, --env XLA_USE_BF16=1" in said


def test_a_checkpoint_in_16_bits_may_be_loaded_so(slicerun):
    slicerun.write("llama/config.json", json.dumps({**LLAMA_7B, "dtype": "bfloat16"}))
    assert "if the script loads it in fp32" in launch(slicerun, "--virtual v5p-8")[0]
    assert "warning" not in launch(slicerun, "--virtual v5p-8", f"{TRAINS} --dtype bfloat16")[0]


def test_no_warning_off_a_tpu_or_for_jax(slicerun):
    slicerun.write("flax.py", "import jax\n")
    assert "warning" not in launch(slicerun, "--cpu")[0]
    assert "warning" not in launch(slicerun, "--virtual v3-8", script="flax.py")[0]


@pytest.mark.parametrize(
    ("flags", "plan", "reason"),
    [
        ("--virtual-hbm 200G", ("replicated", False), "room to spare"),
        ("--virtual-hbm 110G", ("optimizer", False), "room to spare"),
        ("--virtual-hbm 30G", ("fsdp", False), "room to spare"),
        ("--virtual-hbm 200G --gradient-checkpointing", ("replicated", True), "room to spare"),
        ("", ("fsdp", True), "a tight fit"),
    ],
)
def test_auto_takes_the_simplest_plan(slicerun, flags, plan, reason):
    said, env = launch(slicerun, f"--virtual v3-8 --shard auto {flags}")
    assert chosen(env) == plan
    assert reason in said
    assert "warning" not in said


@pytest.mark.parametrize("arguments", ["", "--model_name_or_path nobody/nothing"])
def test_auto_takes_fsdp_for_an_unknown_model(slicerun, arguments):
    said, env = launch(slicerun, "--virtual v3-8 --shard auto", arguments)
    assert chosen(env) == ("fsdp", False)
    assert "--shard auto takes fsdp, since" in said


@pytest.fixture
def torch_tpu(slicerun):
    """The flag for a Python that has no other backend."""
    venv.create(slicerun.folder / "env", symlinks=True)
    (packages,) = slicerun.folder.glob("env/lib/*/site-packages")
    (packages / "torch_tpu-0.2.0.dist-info").mkdir()
    return "--python env/bin/python"


@pytest.mark.parametrize(("kind", "sharding"), [("v6e-8", "fsdp"), ("v5p-8", "optimizer")])
def test_under_torch_tpu_auto_takes_the_estimates_plan_with_a_process_for_each_device(
    slicerun, torch_tpu, kind, sharding
):
    answer = estimate(slicerun, f"llama --accelerator-type {kind} --backend torch_tpu")
    best = answer["recommended"]
    _, env = launch(slicerun, f"--virtual {kind} {torch_tpu} --shard auto")
    assert chosen(env) == (sharding, best["gradient_checkpointing"])
    assert best["sharding"] == sharding
    assert best["host_bytes"] == 4 * PARAMETERS * answer["num_devices"]
    assert env["WORLD_SIZE"] == str(answer["num_devices"])
    assert "XLA_USE_SPMD" not in env


def test_under_torch_tpu_the_warning_counts_on_no_switch_for_bf16(slicerun, torch_tpu):
    flags = f"--virtual v5e-8 {torch_tpu}"
    said, env = launch(slicerun, f"{flags} --shard fsdp", f"{TRAINS} --bf16")
    assert "it would fit with the model loaded in bf16" in said
    assert "--backend torch_tpu" in said
    assert "XLA_USE_BF16" not in said
    assert "XLA_USE_BF16" not in env
    assert "take 100.41G" in launch(slicerun, f"{flags} --env XLA_USE_BF16=1")[0]


def test_under_torch_tpu_a_host_must_hold_a_copy_for_each_device(slicerun, torch_tpu):
    slicerun.write("llama/config.json", json.dumps({**LLAMA_7B, "num_hidden_layers": 80}))
    flags = "--hosts a.invalid --accelerator-type v5e-8 --shard fsdp"
    assert "each of its 8 processes loads a copy" in launch(slicerun, f"{flags} {torch_tpu}")[0]
    assert "host's RAM" not in launch(slicerun, flags)[0]


def test_under_torch_tpu_any_script_may_be_sharded_but_not_from_one_process(slicerun, torch_tpu):
    flags = f"--virtual v5e-4 {torch_tpu} --shard fsdp"
    slicerun.write("unknown.py", "import unheard_of\n")
    assert "for TorchTPU and --shard fsdp" in launch(slicerun, flags, "", "unknown.py")[0]
    words = *flags.split(), "--process-model", "host", "train.py"
    assert "one process for each device" in slicerun("launch", *words, status=2).stderr
