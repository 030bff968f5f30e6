"""The launcher's side of the table of repairs: `--skip-repairs`, and doctor's list."""

import json
import shutil

import pytest

from conftest import EXECUTABLE, ROOT
from test_doctor import Environment

TABLE = "python/slicerun/_repairs/table.json"
VARIABLE = "SLICERUN_SKIP_REPAIRS"


def row(name, package, since, when="tpu", **more):
    return dict(name=name, package=package, since=since, when=when, fault=f"No {name}.", **more)


ROWS = [
    row("tied-weights", "accelerate", "1.2"),
    row("bf16-weights", "accelerate", "1.2", before="1.20"),
    row("two-seeds", "python", "3.8", "threads"),
    row("odd-logs", "Odd_Package", "2", "torch_xla"),
    row("sharding", "accelerate", "1.2", "shard", needed_by="--shard"),
]


@pytest.fixture
def table(slicerun, tmp_path):
    """A copy of slicerun that has ROWS for its table."""
    (tmp_path / "own/bin").mkdir(parents=True)
    slicerun.path = shutil.copy(EXECUTABLE, tmp_path / "own/bin")
    slicerun.write("train.py", "import accelerate\n")
    slicerun.write("own/lib/slicerun/python/boot.py", "")
    return slicerun.write(f"own/lib/slicerun/{TABLE}", json.dumps(ROWS))


def variables(slicerun, *flags, **options):
    run = slicerun("launch", "--dry-run", "--json", *flags, "train.py", **options)
    return json.loads(run.stdout)["processes"][-1]["env"]


@pytest.mark.usefixtures("table")
@pytest.mark.parametrize(
    ("flags", "skipped"),
    [
        ([], None),
        (["--skip-repairs", "two-seeds, tied-weights,two-seeds"], "two-seeds,tied-weights"),
        (["--skip-repairs=sharding", "--skip_repairs", "odd-logs"], "sharding,odd-logs"),
        (["--skip-repairs", "all"], "tied-weights,bf16-weights,two-seeds,odd-logs"),
        (["--env", f"{VARIABLE}=all"], "tied-weights,bf16-weights,two-seeds,odd-logs"),
        (["--env", f"{VARIABLE}=all", "--skip-repairs", "odd-logs"], "odd-logs"),
        (["--config_file", "c.yaml"], "two-seeds"),
    ],
)
def test_the_workers_get_the_names(slicerun, flags, skipped):
    slicerun.write("c.yaml", f"tpu_env: [{VARIABLE}=two-seeds]\n")
    assert variables(slicerun, "--cpu", *flags).get(VARIABLE) == skipped


@pytest.mark.usefixtures("table")
@pytest.mark.parametrize(
    ("names", "complaint"),
    [
        ("two-seeds,tied-wieghts", "no repair named 'tied-wieghts'"),
        ("tied_weights", "did you mean tied-weights?"),
        ("al", "did you mean all?"),
        ("everything", "`slicerun doctor` lists"),
        (",", "no repair is named"),
        ("", "no repair is named"),
    ],
)
def test_a_wrong_name_is_refused(slicerun, names, complaint):
    run = slicerun("launch", "--cpu", "--skip-repairs", names, "train.py", status=2)
    assert complaint in run.stderr


def test_every_name_of_the_real_table_reaches_every_host(slicerun, hosts):
    names = ",".join({each["name"]: 0 for each in json.loads((ROOT / TABLE).read_text())})
    flags = "--cpu", "--skip-repairs", names, "--no_python"
    assert slicerun("launch", *hosts.flags, *flags, "printenv", VARIABLE).stdout.count(names) == 3


@pytest.mark.usefixtures("table")
@pytest.mark.parametrize(
    ("flags", "is_set"),
    [
        ("--mixed_precision bf16", False),
        ("--mixed_precision fp16", False),
        ("--skip-repairs bf16-weights", False),
        ("--mixed_precision bf16 --skip-repairs bf16-weights", True),
        ("--mixed_precision bf16 --skip-repairs all", True),
    ],
)
def test_without_its_repair_bf16_stores_everything_so(slicerun, flags, is_set):
    env = variables(slicerun, "--accelerator-type", "v4-8", *flags.split())
    assert (env.get("XLA_USE_BF16") == "1") == is_set


@pytest.mark.usefixtures("table")
@pytest.mark.parametrize(
    ("packages", "needed"),
    [
        ([], []),
        ([("accelerate", "1.1.9")], []),
        ([("accelerate", "1.2.0.dev0")], ["tied-weights", "bf16-weights"]),
        ([("accelerate", "1.20.0rc1")], ["tied-weights"]),
        ([("odd.package", "2.0+cpu")], []),
        ([("odd.package", "2.0+cpu"), ("torch_xla", "2.9.0")], ["two-seeds", "odd-logs"]),
    ],
)
def test_doctor_lists_what_the_versions_need(slicerun, tmp_path, packages, needed):
    doctor = "doctor", "--python", Environment(tmp_path / "env", *packages).python
    repairs = json.loads(slicerun(*doctor, "--json", status=None).stdout)["repairs"]
    assert {repair["name"] for repair in repairs} == set(needed)
    text = slicerun(*doctor, status=None).stdout
    for repair in repairs:
        assert repair["workers"] == [0]
        assert f"{repair['name']} ({repair['package']} {repair['version']}" in text
        assert repair["fault"] in text
    assert "two-seeds" not in slicerun(*doctor, "--quiet", status=None).stdout


@pytest.mark.parametrize("text", ["", "{}", '[{"name": "a"}]', None])
def test_a_damaged_table_is_named(slicerun, table, text):
    table.unlink() if text is None else table.write_text(text)
    launch = slicerun("launch", "--cpu", "--skip-repairs", "all", "train.py", status=1)
    assert str(table) in launch.stderr
    assert str(table) in slicerun("doctor", status=1).stdout
