"""--inject: each fault ends the job as the real event does."""

import re

import pytest

from processes import by_label, marked, wait_until

POD = ("launch", "--virtual", "v4-16", "--process-model", "host")
SAVES = "trap 'sleep 0.3; echo saved; exit 0' TERM; "
# Both hosts are up when worker 1 prints the cue. A second attempt ends at once.
TRAINS = """
    [ $TORCHELASTIC_RESTART_COUNT = 0 ] || { echo resumed; exit; }
    touch up.$TPU_WORKER_ID; until [ -e up.0 ] && [ -e up.1 ]; do sleep 0.01; done
    [ $TPU_WORKER_ID = 0 ] || { printf ste; sleep 0.05; echo p 20; }
    while :; do sleep 0.05; done
"""


def shell(script):
    return "--no_python", "sh", "-c", script


def test_a_lost_host_dies_unwarned_with_all_that_it_started(slicerun):
    script = "trap 'echo warned; exit' TERM; setsid sleep 900 & " + TRAINS
    mark = str(slicerun.folder)
    result = slicerun(
        *POD, "--inject", "lose:1@step 20", *shell(script), status=69, env={"MARK": mark}
    )
    assert "error: lost worker 1 (127." in result.stderr
    assert by_label(result.stdout) == {"w0": ["warned"], "w1": ["step 20"]}
    wait_until(lambda: not marked(mark))


def test_a_stalled_host_is_named_by_the_watchdog(slicerun):
    flags = "--inject", "stall:1@step 20", "--hang-timeout", 1, "--grace-period", 0.1
    result = slicerun(*POD, *flags, *shell(TRAINS), status=124)
    assert re.search(r"worker 1\b.* stopped", result.stderr)
    assert "the job hung" in result.stderr


def test_a_preempted_job_saves_and_ends_with_its_own_status(slicerun):
    result = slicerun(*POD, "--inject", "preempt:1@step 20", *shell(SAVES + TRAINS), status=75)
    assert re.search(r"because worker 1 \(.*\) is being preempted", result.stderr)
    assert result.stdout.count("saved") == 2


def test_a_preempted_host_comes_back_and_each_fault_fires_once(slicerun):
    """The host goes while the others save, as it does when its notice runs out."""
    flags = "--inject=preempt:1@step 20", "--inject=lose:1@saving", "--max_restarts", 1
    saves = "trap '[ $TPU_WORKER_ID = 0 ] && exit; echo saving; sleep 900' TERM; "
    result = slicerun(*POD, *flags, *shell(saves + TRAINS))
    assert "lost worker 1" in result.stderr
    assert "does not count against --max_restarts" in result.stderr
    assert result.stdout.count("resumed") == 2


def test_a_loss_on_a_timer_uses_a_restart(slicerun):
    result = slicerun(*POD, "--inject", "lose:0-1@0.2s", "--max_restarts", 1, *shell(TRAINS))
    assert "lost workers 0-1" in result.stderr and "restart 1 of 1" in result.stderr
    assert result.stdout.count("resumed") == 2


@pytest.mark.parametrize(
    ("fault", "key", "usual", "notice"),
    [
        ("preempt", "preempted", "FALSE", "TRUE"),
        ("maintenance", "maintenance-event", "NONE", "TERMINATE_ON_HOST_MAINTENANCE"),
    ],
)
def test_only_that_hosts_metadata_gives_the_notice(slicerun, fault, key, usual, notice):
    url = f"http://${{GCE_METADATA_HOST:?}}/computeMetadata/v1/instance/{key}"
    script = f"curl -s --noproxy '*' -H 'Metadata-Flavor: Google' {url}; echo"
    result = slicerun("exec", *POD[1:3], "--inject", f"{fault}:1@0", "--", "sh", "-c", script)
    assert by_label(result.stdout) == {"w0": [usual], "w1": [notice]}


def test_maintenance_ends_the_job_like_a_preemption(slicerun):
    slicerun(*POD, "--inject", "maintenance:0@0", *shell("sleep 900"), status=75)


def test_a_fault_that_never_fires_is_reported(slicerun):
    result = slicerun(*POD, "--inject", "lose:1@never said", "--inject=stall:0@900", *shell("echo"))
    assert "ended before --inject 'lose:1@never said' fired" in result.stderr
    assert "ended before --inject 'stall:0@900' fired" in result.stderr


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("lose", "is not FAULT:WORKER@WHEN"),
        ("lose@1:5", "is not FAULT:WORKER@WHEN"),
        ("kill:1@5", "not 'kill'"),
        ("lose:@5", "workers are numbers"),
        ("lose:2@5", "no worker 2, only 0-1"),
        ("lose:1@", "needs seconds or a text"),
        ("lose:1@-1", "0 to 86400 seconds"),
        ("lose:1@1.2.3", "0 to 86400 seconds"),
        ("lose:1@5m", "in seconds"),
    ],
)
def test_a_bad_fault_starts_nothing(slicerun, spec, message):
    result = slicerun(*POD, "--inject", spec, *shell("echo ran"), status=2)
    assert message in result.stderr and "hint: lose:0@5" in result.stderr
    assert not result.stdout


def test_only_a_virtual_host_can_be_harmed(slicerun):
    result = slicerun("launch", "--cpu", "--inject", "lose:0@1", *shell("echo ran"), status=2)
    assert "--inject needs --virtual" in result.stderr and not result.stdout
