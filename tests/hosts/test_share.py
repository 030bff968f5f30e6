"""Who starts which host: one launcher all of them, or each its own."""

import json

import pytest

from processes import by_label, read_lines
from sshd import SshHosts

TASK = ("--no_python", "sh", "-c", "echo $CLOUD_TPU_TASK_ID")
SLURM = {"SLURM_STEP_NODELIST": "n[08-09,11],login", "SLURM_STEP_NUM_TASKS": "4"}
GKE = {"TPU_ACCELERATOR_TYPE": "v6e-16", "TPU_WORKER_HOSTNAMES": "a,b,c,d", "TPU_WORKER_ID": "2"}


def planned(slicerun, *flags, env=None):
    result = slicerun("launch", "--dry-run", "--json", *flags, *TASK, env=env)
    return json.loads(result.stdout)["processes"]


@pytest.mark.parametrize(
    ("flags", "env", "host", "ranks", "master"),
    [
        ("--cpu --num_processes 8", {**SLURM, "SLURM_NODEID": "2"}, "n11", [4, 5], "n08"),
        ("--accelerator-type v4-32", {**SLURM, "SLURM_NODEID": "1"}, "n09", [4, 5, 6, 7], None),
        ("", GKE, "c", [8, 9, 10, 11], None),
        ("", {**GKE, **SLURM, "SLURM_NODEID": "0"}, "c", [8, 9, 10, 11], None),
        ("--cpu --hosts a,b", {"JOB_COMPLETION_INDEX": "1"}, "b", [1], "a"),
        ("--cpu --hosts a,b --machine_rank 0", {}, "a", [0], "a"),
        ("--cpu --num_machines 2 --machine_rank 1 --main_process_ip a", {}, "machine-1", [1], "a"),
    ],
)
def test_only_this_hosts_share_is_planned(slicerun, flags, env, host, ranks, master):
    processes = planned(slicerun, *flags.split(), env=env)
    assert {(p["host"], p["env"].get("MASTER_ADDR")) for p in processes} == {(host, master)}
    assert [int(p["env"]["RANK"]) for p in processes] == ranks


def test_a_config_for_each_machine(slicerun):
    text = "distributed_type: MULTI_CPU\nnum_machines: 2\nnum_processes: 4\nmachine_rank: 1\n"
    config = slicerun.write("c.yaml", text + "main_process_ip: a\nmain_process_port: 99\n")
    variables = [p["env"] for p in planned(slicerun, "--config_file", config)]
    assert [(v["RANK"], v["MASTER_ADDR"], v["MASTER_PORT"]) for v in variables] == [
        ("2", "a", "99"),
        ("3", "a", "99"),
    ]


@pytest.mark.parametrize(
    ("flags", "env", "message"),
    [
        ("--cpu", {**SLURM, "SLURM_STEP_NUM_TASKS": "16"}, "--ntasks-per-node=1"),
        ("--cpu", {**SLURM, "SLURM_STEP_NODELIST": "n[1-999999999]"}, "up to 4096 nodes"),
        ("--cpu", {**SLURM, "SLURM_STEP_NODELIST": "n[1-"}, "SLURM_STEP_NODELIST"),
        ("--machine_rank 0", GKE, "this is worker 2 (from TPU_WORKER_ID)"),
        ("--cpu --hosts a,b --machine_rank 2", {}, "the job has 2 hosts"),
        ("--cpu --num_machines 2", {}, "--main_process_ip"),
    ],
)
def test_contradictions(slicerun, flags, env, message):
    assert (
        message in slicerun("launch", "--dry-run", *flags.split(), *TASK, env=env, status=2).stderr
    )


def test_started_by_exec_each_host_runs_its_own(slicerun):
    inner = (slicerun.path, "launch", *TASK)
    lines = slicerun("exec", "--virtual", "v4-16", "--", *inner).stdout.splitlines()
    assert sorted(lines) == [f"[w{t // 4}] [w{t // 4}.{t % 4}] {t}" for t in range(8)]


@pytest.fixture
def workers(slicerun, tmp_path_factory):
    """The two hosts of a virtual pod. Worker 1 runs sshd."""
    command = "echo $SLICERUN_VIRTUAL_HOST $GCE_METADATA_HOST; exec sleep 900"
    pod = slicerun.start("exec", "--virtual", "v4-16", "--no-fold", "--command", command)
    names = ("SLICERUN_VIRTUAL_HOST", "GCE_METADATA_HOST")
    variables = [
        dict(zip(names, line.split()[1:], strict=True)) for line in sorted(read_lines(pod, 2))
    ]
    with SshHosts(tmp_path_factory.mktemp("ssh")) as servers:
        servers.add(variables[1]["GCE_METADATA_HOST"].partition(":")[0], env=variables[1])
        servers.variables = variables
        yield servers


def on_worker(slicerun, workers, number, *command, unattended=False, **options):
    env = {**workers.variables[number], **({"SSH_CONNECTION": "a 1 b 22"} if unattended else {})}
    return slicerun.start("launch", "--ssh-config", workers.config, *command, env=env, **options)


def tasks(output):
    return sorted(int(lines[0]) for lines in by_label(output).values())


def test_on_a_worker_one_command_starts_the_pod(slicerun, workers):
    assert tasks(on_worker(slicerun, workers, 0, *TASK).communicate(timeout=60)[0]) == list(
        range(8)
    )


def test_workers_without_a_shared_key_are_told_how_to_get_one(slicerun, workers):
    workers[0].authorized_keys.write_text("")
    messages = on_worker(slicerun, workers, 0, *TASK).communicate(timeout=60)[1]
    assert "gcloud compute tpus tpu-vm ssh virtual --zone virtual-zone --worker=all" in messages
    assert "OS Login" in messages
    assert "ssh virtual --zone virtual-zone --ssh-flag=-A" in messages


HELD = ("--no_python", "sh", "-c", "echo $CLOUD_TPU_TASK_ID; until [ -e go ]; do sleep 0.05; done")


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
@pytest.mark.parametrize("can_reach", [False, True])
def test_sent_to_all_workers_each_process_starts_once(slicerun, workers, order, can_reach):
    if not can_reach:
        workers[0].authorized_keys.write_text("")
    first = on_worker(slicerun, workers, order[0], *HELD, unattended=True)
    is_covered = can_reach and order[0] == 0
    output = "".join(read_lines(first, 8 if is_covered else 4))
    second = on_worker(slicerun, workers, order[1], *HELD, unattended=True)
    if is_covered:
        assert "already running this command" in second.communicate(timeout=60)[1]
    else:
        output += "".join(read_lines(second, 4))
    slicerun.write("go", "")
    assert (first.wait(60), second.wait(60), first.stdout.read()) == (0, 0, "")
    assert tasks(output) == list(range(8))


def test_a_restart_takes_no_host_from_another_launcher(slicerun, workers):
    """Worker 1's launcher has ended, so nothing holds its claim when worker 0's comes back."""
    script = "echo $CLOUD_TPU_TASK_ID; [ $TORCHELASTIC_RESTART_COUNT = 1 ] && exit; "
    script += "until [ -e go.$((CLOUD_TPU_TASK_ID / 4)) ]; do sleep 0.05; done; "
    script += "[ $CLOUD_TPU_TASK_ID -ge 4 ]"
    command = "--max_restarts", 1, "--no_python", "sh", "-c", script
    second = on_worker(slicerun, workers, 1, *command, unattended=True)
    read_lines(second, 4)
    first = on_worker(slicerun, workers, 0, *command, unattended=True)
    read_lines(first, 4)
    slicerun.write("go.1", "")
    assert second.wait(60) == 0
    slicerun.write("go.0", "")
    assert first.wait(60) == 0
    assert tasks(first.stdout.read()) == list(range(4))


def test_a_worker_syncs_its_folder_to_the_others(slicerun, workers):
    slicerun.write("task.sh", "echo $CLOUD_TPU_TASK_ID")
    copy = workers[0].home / slicerun.folder.name
    copy.mkdir()
    slicerun.env["HOME"] = str(slicerun.folder.parent)
    job = on_worker(slicerun, workers, 0, "--sync", "--no_python", "sh", "task.sh")
    output, messages = job.communicate(timeout=60)
    assert tasks(output) == list(range(8))
    assert f"slicerun: worker 1 ({workers[0].address}): sent " in messages
    assert (copy / "task.sh").exists()
