"""What slicerun prints and stores holds no secret and no escape code."""

import json

import pytest

TOKEN = "hf_" + "hunter2" * 5
MASKED = [
    ("--token hunter2 --lr 3", "--token *** --lr 3"),
    ("--wandb.apiKey=hunter2", "--wandb.apiKey=***"),
    (f"--hub {TOKEN}", "--hub ***"),
    ("https://me:a/hunter2@host.invalid/x?sig=hunter2", "https://***@host.invalid/x?***"),
    ("--data=s3://hunter2@a,s3://me:hunter2@b", "--data=s3://***@a,s3://***@b"),
    ('{"password":"hunter2","lr":3}', '{"password":"***","lr":3}'),
    (f"wandb login --relogin {'0f' * 20}", "wandb login --relogin ***"),
    (f"wandb_v1_{'a_1' * 12} glpat-{'a' * 20}", "*** ***"),
    (f"git checkout {'0f' * 20}", None),
    ("--tokenizer t5 --max_tokens=5 --use_auth --keep 2", None),
    ("git+https://host.invalid:8/repo@v1", None),
]


@pytest.mark.parametrize(("given", "shown"), MASKED)
def test_arguments_are_masked_but_reach_the_process(slicerun, given, shown):
    launch = "--cpu", "--no_python", "echo", *given.split()
    (process,) = json.loads(slicerun("launch", "--dry-run", "--json", *launch).stdout)["processes"]
    assert process["argv"][1:] == (shown or given).split()
    assert slicerun("launch", *launch).stdout == f"{given}\n"
    (record,) = slicerun.folder.glob(".state/slicerun/jobs/*/job.json")
    assert json.loads(record.read_text())["command"][4:] == (shown or given).split()


@pytest.mark.parametrize(
    "command",
    [
        "launch --cpu --dry-run --no_python",
        "launch --cpu --dry-run --json --no_python",
        "exec --dry-run",
        "exec --debug",
    ],
)
def test_a_dry_run_masks_variables_and_shell_text(slicerun, command):
    flags = "--env", "PLAIN", "--env=HF_TOKEN", "--env", "WANDB_API_KEY=a hunter2"
    flags += "--env", "PROXY=http://me:hunter2@host.invalid"
    text = "cd x; PGPASSWORD='a hunter2' curl -H 'Authorization: Bearer hunter2' --key hunter2"
    text += f"; wandb login {'hunter2' * 6}"
    env = {"PLAIN": "hunter2", "HF_TOKEN": "hunter2"}
    result = slicerun(*command.split(), *flags, "sh", "-c", text, env=env)
    assert "curl" in result.stdout
    assert "hunter2" not in result.stdout + result.stderr


def test_jobs_masks_variables_even_in_an_earlier_record(slicerun):
    words = ["launch", "--env", "A=hunter2", "--env=B=hunter2", "--env", "XLA_USE_BF16=1", "t.py"]
    record = {"version": 1, "id": "20260101-000000-00aa", "target": "CPU", "command": words}
    record |= {"exit_status": 0, "outcome": "\x1b[2J"}
    slicerun.write(".state/slicerun/jobs/20260101-000000-00aa/job.json", json.dumps(record))
    table = slicerun("jobs").stdout
    assert "XLA_USE_BF16=1" in table
    assert "\x1b" not in table
    assert "hunter2" not in table + slicerun("jobs", "--json").stdout


def test_a_message_masks_a_url(slicerun):
    said = slicerun("launch", "https://me:hunter2@host.invalid/t.py?t=hunter2", status=2).stderr
    assert "host.invalid/t.py" in said
    assert "hunter2" not in said


@pytest.mark.parametrize("flags", [(), ("--json",)])
def test_explain_masks_the_line_that_it_quotes(slicerun, flags):
    line = "RuntimeError: TPU initialization failed: see https://me:hunter2@host.invalid\n"
    said = slicerun("explain", *flags, slicerun.write("log", line)).stdout
    assert "https://***@host.invalid" in said


@pytest.mark.parametrize("code", ["\x1b]0;T\a", "\x9b2J"])
def test_a_message_quotes_no_escape_code(slicerun, code):
    said = slicerun("launch", f"a{code}b.py", status=2).stderr
    assert "a?" in said
    hosts = slicerun.write("hosts", f"-a{code}b\n")
    said += slicerun("exec", "--hostfile", hosts, "--dry-run", "true", status=2).stderr
    assert code[0] not in said


def test_a_hosts_login_writes_no_escape_code_through_jobs(slicerun, hosts):
    greet = r"printf '\033[2J' >&2"
    hosts[0].settings.append(f'ForceCommand {greet}; eval "$SSH_ORIGINAL_COMMAND"')
    hosts[0].restart()
    assert slicerun("jobs", *hosts.flags).stderr == "?[2J"


def test_a_failures_report_quotes_no_secret_or_escape_code(slicerun):
    script = slicerun.write("t.py", r"raise OSError('\x1b]0;T\a https://me:hunter2@host.invalid')")
    said = slicerun("launch", "--cpu", "--num_processes", 2, script, status=1).stderr
    report = "".join(line for line in said.splitlines() if not line.startswith("[w"))
    assert "host.invalid" in report
    assert "hunter2" not in report
    assert "\x1b" not in report
