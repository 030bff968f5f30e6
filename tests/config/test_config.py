"""`slicerun config`. test_config_files.py has Accelerate load the results."""

import json
import os
import resource
import signal

import pytest
import yaml

from terminal import Terminal

OLD = """\
# our pod
distributed_type: TPU  # v3
fp16: false
num_processes: '8'

# for later
fsdp_config:
  wrap: [a, 'no']   # two
  size: 1.0e+8
tpu_cluster: 'yes'
tpu_name: '007'
ipex_config:
  ipex: false
"""
SECTION = {"wrap": ["a", "no"], "size": 1e8}


def read(slicerun, name="c.yaml"):
    return yaml.safe_load((slicerun.folder / name).read_text())


def answer(slicerun, answers, *flags, status=0):
    with slicerun.write("answers", answers).open() as stdin:
        return slicerun("config", "--config_file", "c.yaml", *flags, stdin=stdin, status=status)


@pytest.mark.parametrize(
    ("answers", "wanted"),
    [
        ("\n\n\n\n", {"distributed_type": "NO", "use_cpu": True, "mixed_precision": "no"}),
        ("4\r\n1\r\n4\r\nBF16", {"distributed_type": "MULTI_CPU", "mixed_precision": "bf16"}),
        ("tpu\n8\n2\n", {"distributed_type": "XLA", "num_processes": 8, "use_cpu": False}),
        ("cloud\n123\nz\n\n\n", {"tpu_name": "123", "tpu_zone": "z", "tpu_use_cluster": True}),
        (
            "gpu\n2\n2\n1\nnode0\n\n3\n4\nfp16\n",
            {"distributed_type": "MULTI_GPU", "machine_rank": 1, "num_processes": 4},
        ),
    ],
)
def test_piped_answers(slicerun, answers, wanted):
    assert answer(slicerun, answers).stdout == ""
    config = read(slicerun)
    assert {key: config[key] for key in wanted} == wanted
    assert "up to date" in answer(slicerun, "\n" * 9).stderr


def test_a_terminal_is_asked_again_after_a_mistake(slicerun):
    with Terminal(slicerun, "config", "--config_file", "c.yaml") as terminal:
        terminal.answer("[cpu]: ", "clod")
        terminal.expect("Answer one of tpu, cloud, gpu, cpu.")
        terminal.answer("[cpu]: ", "2")
        terminal.answer("name: ", "")
        terminal.answer("name: ", "pod")
        terminal.answer("[default]: ", "")
        terminal.answer("[all]: ", "0")
        terminal.expect("Answer a whole number from 1")
        terminal.answer("[all]: ", "32")
        terminal.answer("[no]: ", "")
        assert terminal.wait() == 0
    config = read(slicerun)
    assert (config["tpu_name"], config["num_processes"]) == ("pod", 32)
    assert "tpu_zone" not in config


@pytest.mark.parametrize(("key", "status"), [("\x03", -signal.SIGINT), ("\x04", 2)])
def test_leaving_the_wizard_writes_nothing(slicerun, key, status):
    path = slicerun.write("c.yaml", OLD)
    with Terminal(slicerun, "config", "--config_file", path) as terminal:
        terminal.answer("[cloud]: ", "cpu")
        terminal.expect("Machines")
        terminal.type(key)
        assert terminal.wait() == status
    assert path.read_text() == OLD
    assert os.listdir(slicerun.folder) == ["c.yaml"]


@pytest.mark.parametrize("answers", ["", "y\n" * 100, "x" * 5000, "cloud\na\0b\n"])
def test_useless_input_writes_nothing(slicerun, answers):
    assert "nothing was written" in answer(slicerun, answers, status=2).stderr
    assert not (slicerun.folder / "c.yaml").exists()


def test_the_default_describes_the_pod_and_launches_on_it(slicerun):
    write = f"{slicerun.path} config default --mixed_precision bf16"
    slicerun("exec", "--virtual", "v4-16", "--command", f'[ "$TPU_WORKER_ID" = 1 ] || {write}')
    config = read(slicerun, ".huggingface/accelerate/default_config.yaml")
    assert config["distributed_type"] == "XLA"
    assert (config["num_processes"], config["num_machines"]) == (8, 2)
    plan = slicerun("launch", "--virtual", "v4-16", "--dry-run", "--json", "--no_python", "true")
    assert "warning" not in plan.stderr
    assert json.loads(plan.stdout)["processes"][0]["env"]["ACCELERATE_MIXED_PRECISION"] == "bf16"


def test_the_default_replaces_nothing(slicerun):
    path = slicerun.write("c.yaml", OLD)
    assert "left as it is" in slicerun("config", "default", "--config_file", path).stderr
    assert path.read_text() == OLD


def test_the_wizard_keeps_what_it_does_not_ask_about(slicerun):
    path = slicerun.write("c.yaml", OLD)
    answer(slicerun, "cpu\n\n2\n", "--mixed_precision", "bf16")
    config = read(slicerun)
    assert (config["fsdp_config"], config["tpu_name"]) == (SECTION, "007")
    assert (config["tpu_use_cluster"], config["mixed_precision"]) == (False, "bf16")
    assert "# for later\n" in path.read_text()


def test_update_touches_only_what_it_must(slicerun):
    path = slicerun.write("c.yaml", OLD)
    said = slicerun("config", "update", "--config_file", path).stderr
    assert path.read_text() == (
        "# our pod\ndistributed_type: XLA  # v3\nnum_processes: 8\n\n# for later\n"
        "fsdp_config:\n  wrap: [a, 'no']   # two\n  size: 1.0e+8\ntpu_name: '007'\n"
        "mixed_precision: 'no'\ntpu_use_cluster: true\ncompute_environment: LOCAL_MACHINE\n"
    )
    assert "changed distributed_type from TPU to XLA" in said
    assert "removed ipex_config" in said
    assert "up to date" in slicerun("config", "update", "--config_file", path).stderr


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("c.yaml", OLD.replace("\n", "\r\n").encode("utf-8-sig")),
        ("c.yaml", OLD.encode("utf-16")),
        ("c.yaml", OLD.encode("utf-16-le")),
        ("c.yaml", OLD.replace("\n", "\r\n").encode("utf-16-be")),
        ("c.yaml", OLD.replace("\n", "\r")),
        ("c.yaml", f"---\n{OLD}---\n"),
        ("c.yaml", OLD.replace("fp16: ", "FP16:\t")),
        ("c.yaml", "".join(f"  {line}\n" for line in OLD.splitlines())),
        ("c.yaml", json.dumps(yaml.safe_load(OLD), indent=2)),
        ("c.json", json.dumps(yaml.safe_load(OLD)).encode("utf-8-sig")),
        ("c.json", OLD),
    ],
    ids=range(11),
)
def test_update_reads_any_form_and_loses_no_comment(slicerun, name, saved):
    path = slicerun.write(name, saved)
    before = path.read_bytes()
    slicerun("config", "update", "--config_file", path)
    config = (json.loads if name == "c.json" else yaml.safe_load)(path.read_text())
    assert (config["distributed_type"], config["num_processes"]) == ("XLA", 8)
    assert (config["fsdp_config"], config["tpu_name"]) == (SECTION, "007")
    if b"#" in before and "# two" not in path.read_text():
        assert (slicerun.folder / f"{name}.bak").read_bytes() == before


@pytest.mark.parametrize("name", ["c.json", "c.yaml"])
def test_escapes_of_json_keep_their_meaning(slicerun, name):
    commands = ['echo "🙂" é', r"printf '\ud83d\ude42'", "echo \\🙂"]
    path = slicerun.write(name, json.dumps({"distributed_type": "TPU", "commands": commands}))
    slicerun("config", "update", "--config_file", path)
    assert yaml.safe_load(path.read_text())["commands"] == commands


@pytest.mark.parametrize("line", ["num_processes:8", "num_processes = 8"])
def test_a_missing_separator_is_named(slicerun, line):
    path = slicerun.write("c.yaml", line)
    error = slicerun("config", "update", "--config_file", path, status=2).stderr
    assert "a colon and a space" in error


def test_a_link_is_followed_and_the_mode_kept(slicerun):
    real = slicerun.write("dotfiles/real.yaml", OLD)
    real.chmod(0o640)
    link = slicerun.folder / "c.yaml"
    link.symlink_to("dotfiles/real.yaml")
    slicerun("config", "update", "--config_file", link)
    assert link.is_symlink()
    assert (read(slicerun)["distributed_type"], real.stat().st_mode & 0o777) == ("XLA", 0o640)


def test_a_failed_write_leaves_the_old_file(slicerun):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20))

    path = slicerun.write("c.yaml", OLD)
    said = slicerun("config", "update", "--config_file", path, preexec_fn=limit_file_size, status=1)
    assert "cannot write" in said.stderr
    assert (path.read_text(), os.listdir(slicerun.folder)) == (OLD, ["c.yaml"])


@pytest.mark.parametrize("action", [[], ["update"]])
def test_an_unreadable_file_is_left_alone(slicerun, action):
    path = slicerun.write("c.yaml", "debug: true\nnum_proceses: 8\n")
    said = answer(slicerun, "\n" * 9, *action, status=2).stderr
    assert "c.yaml:2" in said
    assert "did you mean num_processes?" in said
    assert path.read_text() == "debug: true\nnum_proceses: 8\n"


def test_usage_mistakes(slicerun):
    assert "did you mean 'update'?" in slicerun("config", "updat", status=2).stderr
    assert "`slicerun config` writes" in slicerun("config", "update", status=2).stderr
    path = slicerun.write("c.yaml", "debug: true\n")
    said = slicerun("config", "update", "--config_file", path, status=2).stderr
    assert "has no distributed_type" in said
