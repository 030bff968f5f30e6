"""The platform stops a job with signals, and the job gets the time that the platform allows."""

import http.server
import os
import signal
import threading
import time
from pathlib import Path

import pytest

from processes import marked, parent, read_lines, wait_until

POD = ("launch", "--virtual", "v4-16", "--process-model", "host")
WAITS = "echo $$ $SLICERUN_VIRTUAL_HOST; while :; do sleep 0.05; done"
# For longer than the usual grace period.
SAVES = f"""trap 'trap "" TERM; sleep 2.5; echo saved; touch saved.$$; exit' TERM; {WAITS}"""
IGNORES = f"trap '' TERM; {WAITS}"


def start(slicerun, script, *flags):
    """The job, and worker 1's rank and folder."""
    job = slicerun.start(*POD, *flags, "--no_python", "sh", "-c", script)
    _, rank, folder = max(read_lines(job, 2)).split()
    return job, int(rank), Path(folder)


def finish(job, status):
    output, messages = job.communicate(timeout=60)
    assert job.returncode == status, messages
    return output, messages


@pytest.mark.parametrize("first", ["agent", "launcher"])
def test_a_preemption_that_arrives_as_a_shutdown_leaves_time_to_save(slicerun, first):
    job, rank, folder = start(slicerun, SAVES)
    (folder / "preempted").touch()
    agent = [parent(parent(rank)), parent(rank), rank]
    for pid in agent if first == "agent" else [job.pid, *agent]:
        os.kill(pid, signal.SIGTERM)
    assert finish(job, 75)[0].count("saved") == 2


def test_a_rank_that_the_shutdown_reaches_first_has_not_failed(slicerun):
    job, rank, folder = start(slicerun, WAITS)
    (folder / "preempted").touch()
    os.kill(rank, signal.SIGTERM)
    finish(job, 75)


def test_a_preempted_host_that_loses_its_launcher_still_saves(slicerun):
    with Metadata() as metadata:
        env = {"GCE_METADATA_HOST": metadata.address}
        job = slicerun.start("launch", "--cpu", "--no_python", "sh", "-c", SAVES, env=env)
        read_lines(job, 1)
        metadata.preempted = "TRUE"
        job.kill()
        wait_until(lambda: list(slicerun.folder.glob("saved.*")), seconds=20)


def test_the_notice_is_awaited_and_not_only_polled(slicerun):
    with Metadata(on_change="TRUE") as metadata:
        env = {"GCE_METADATA_HOST": metadata.address}
        slicerun("launch", "--cpu", "--no_python", "sleep", 30, env=env, status=75)


class Metadata(http.server.HTTPServer):
    def __init__(self, on_change=None):
        super().__init__(("127.0.0.1", 0), Answer)
        self.address = f"127.0.0.1:{self.server_port}"
        self.preempted, self.on_change = "FALSE", on_change
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Answer(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        changed = "wait_for_change=true" in self.path and self.server.on_change
        self.send_response(200 if "/preempted" in self.path else 404)
        self.end_headers()
        self.wfile.write((changed or self.server.preempted).encode())


def test_whoever_sends_sigterm_sets_the_limit(slicerun):
    job, _, _ = start(slicerun, SAVES)
    job.terminate()
    assert finish(job, 143)[0].count("saved") == 2


def test_a_scheduler_may_signal_the_agents_first(slicerun):
    job, rank, _ = start(slicerun, SAVES)
    os.kill(parent(rank), signal.SIGTERM)
    time.sleep(0.2)
    job.terminate()
    assert finish(job, 143)[0].count("saved") == 2


def test_a_shutdown_with_no_notice_is_a_lost_host(slicerun):
    job, rank, _ = start(slicerun, WAITS)
    os.kill(parent(parent(rank)), signal.SIGTERM)
    assert "its agent was told to stop" in finish(job, 69)[1]


def test_a_rank_that_has_saved_does_not_cut_its_peers_short(slicerun):
    script = f"[ $TPU_WORKER_ID = 0 ] || {{ trap 'exit 143' TERM; {WAITS}; }}; {SAVES}"
    job, rank, _ = start(slicerun, script)
    os.kill(rank, signal.SIGTERM)
    assert finish(job, 143)[0].count("saved") == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_sender_can_end_the_wait(slicerun, number):
    slicerun.env["MARK"] = mark = str(slicerun.folder)
    job, _, _ = start(slicerun, IGNORES)
    job.terminate()
    assert any("stopping the job" in line for line in job.stderr)
    job.send_signal(number)
    wait_until(lambda: not marked(mark), seconds=20)


def test_a_chosen_grace_period_holds_for_sigterm_even_if_it_is_the_usual_one(slicerun):
    job, _, _ = start(slicerun, IGNORES, "--grace-period", 2)
    job.terminate()
    finish(job, 143)


def test_stop_keeps_the_usual_grace_period_under_any_name(slicerun):
    job, _, _ = start(slicerun, IGNORES)
    (slicerun.folder / "alias").symlink_to(slicerun.path)
    slicerun.path = slicerun.folder / "alias"
    slicerun("stop", timeout=60)
    finish(job, 143)


@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGUSR2])
def test_a_user_signal_to_every_process_is_no_notice(slicerun, number):
    script = "echo $PPID; until [ -e go ]; do sleep 0.05; done"
    job = slicerun.start("launch", "--cpu", "--quiet", "--no_python", "sh", "-c", script)
    agent = int(job.stdout.readline())
    os.kill(parent(agent), number)
    os.kill(agent, number)
    time.sleep(0.2)
    slicerun.write("go", "")
    assert finish(job, 0) == ("", "")


def test_a_maintenance_notice_stops_nothing_until_the_host_is_stopped(slicerun):
    script = f"touch $SLICERUN_VIRTUAL_HOST/maintenance; {WAITS}"
    job, rank, _ = start(slicerun, script)
    assert any("has a maintenance notice" in line for line in job.stderr)
    time.sleep(0.5)
    assert job.poll() is None
    os.kill(rank, signal.SIGTERM)
    finish(job, 75)


def test_an_injected_preemption_signals_all_that_runs_on_the_host(slicerun):
    daemon = "trap 'echo daemon; touch told; exit' TERM; echo up; while :; do sleep 0.05; done"
    script = "trap '' TERM; [ $TPU_WORKER_ID = 0 ] || "
    script += (
        f'setsid env --default-signal sh -c "{daemon}"; until [ -e told ]; do sleep 0.05; done'
    )
    flags = "--inject", "preempt:1@up", "--no_python", "sh", "-c", script
    assert "daemon" in slicerun(*POD, *flags, status=75).stdout
