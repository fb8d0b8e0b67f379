"""An open task lasts until its process was last known alive."""

import json
import os
import shutil
import signal
import time

import pytest

from harness import run_cli
from pyittbind import trace
from pyittbind.trace._read import life
from trace_files import timelines
from trace_files.running import move_to_other_host, until

STUCK = """
    lock = itt.SyncObject("door")
    with itt.task("stuck"):
        itt.metadata("user", "ada"), itt.metadata("ratio", float("nan"))
        lock.prepare()
        pause()
"""


def states(path):
    return [row["state"] for row in trace.open(path).report()["processes"]]


def open_until(path):
    [task] = [one for one in trace.open(path).tasks() if one.name == "stuck"]
    assert not task.finished
    return task.start_ns + task.duration_ns


def test_a_stuck_task_lasts_until_each_reading_and_shows_its_arguments(start, tmp_path):
    program = start(STUCK)
    recorded = trace.open(program.folder)
    [file] = program.folder.glob("*.itt")
    content = file.read_bytes()
    for _ in range(2):
        before = time.monotonic_ns()
        report = recorded.report()
        [row] = report["open_tasks"]
        assert before < row["start_ns"] + row["duration_ns"] == report["end_ns"]
        assert report["end_ns"] < time.monotonic_ns()
    assert row["args"] == {"user": "ada", "ratio": "NaN"}
    assert states(program.folder) == ["alive"] and report["warnings"] == []
    assert "user=ada" in str(recorded.summary()) and "still running" in str(recorded.summary())

    before = time.monotonic_ns()
    for name in ("t.json", "t.tasks.folded"):
        recorded.export(tmp_path / name)
    drawn = {one.name: one.start + one.duration for one in timelines.slices(tmp_path / "t.json")}
    assert before < drawn["stuck"] == drawn["wait lock: door"] == open_until(tmp_path / "t.json")
    assert int((tmp_path / "t.tasks.folded").read_text().split()[-1]) > row["duration_ns"]
    assert file.read_bytes() == content


def test_a_pack_keeps_what_was_known(start, tmp_path):
    program = start(STUCK)
    before = time.monotonic_ns()
    trace.open(program.folder).select(name="stuck").pack(tmp_path / "t.ittz")
    after = time.monotonic_ns()
    program.kill()
    assert before < open_until(tmp_path / "t.ittz") < after
    assert states(tmp_path / "t.ittz") == ["alive"]


def test_one_reading_sees_one_moment(start):
    program = start("with itt.task('stuck'): pause()\nitt.marker('later'); pause()")
    source = trace.open(program.folder)._source.as_of_now()
    program.go_on()
    [task] = [row for batch in source.batches() for row in batch.tasks]
    status = source.recordings[0].status
    assert status.last_record == task["start"] < status.last_alive == status.last
    assert len(trace.open(program.folder).markers()) == 1


def test_a_stopped_process_is_alive_and_a_killed_one_ages_no_more(start):
    program = start(STUCK)
    program.process.send_signal(signal.SIGSTOP)
    before = time.monotonic_ns()
    assert open_until(program.folder) > before
    program.kill()
    assert states(program.folder) == ["killed"] and open_until(program.folder) < before


def test_a_task_that_is_open_at_exit_lasts_until_then(start):
    program = start("itt.task_begin('stuck'); pause()")
    before = time.monotonic_ns()
    program.finish()
    assert states(program.folder) == ["ended"] and open_until(program.folder) > before


def test_closed_descriptors_keep_it_alive_but_a_forked_child_does_not(start):
    program = start("""
        itt.task_begin("stuck")
        os.closerange(3, 1000)
        if os.fork():
            threading.Event().wait()
        pause()
        pause()
    """)
    assert states(program.folder) == ["alive"]
    program.process.kill()
    program.process.wait()
    program.go_on()
    assert states(program.folder) == ["killed"]


def test_run_notes_when_its_command_was_killed(start):
    program = start(STUCK, run=["-q"])
    before = time.monotonic_ns()
    os.kill(trace.open(program.folder).processes[0].pid, signal.SIGKILL)
    program.process.wait()
    assert states(program.folder) == ["killed"] and open_until(program.folder) > before


def test_a_grandchild_keeps_its_age_when_run_is_killed_too(start, tmp_path):
    program = start(STUCK, run=["--", "sh", "-c", '"$@"; true', "sh"])
    [file] = program.folder.glob("*.itt")
    before = time.monotonic_ns()
    # A copy has no lock, and so shows only what `run` has noted.
    until(lambda: open_until(shutil.copy(file, tmp_path)) > before)
    program.kill()
    until(lambda: states(program.folder) == ["killed"])
    assert before < open_until(program.folder) == open_until(program.folder)


def test_no_task_ages_once_events_are_dropped(start):
    source = "with itt.task('stuck'):\n  for _ in range(99999): itt.marker('m')\npause()"
    program = start(source, env={"PYITTBIND_MAX_SIZE": "256K"})
    before = time.monotonic_ns()
    assert states(program.folder) == ["alive"] and open_until(program.folder) < before


@pytest.mark.parametrize(
    "run", [None, ["-q"], pytest.param(["--sample", "100"], marks=pytest.mark.slow)]
)
def test_another_hosts_clock_is_used_if_possible_and_otherwise_doubted(start, run):
    program = start(STUCK, run=run)
    move_to_other_host(program.folder, clock_behind_ns=3600 * 10**9)
    assert states(program.folder) == ["alive"]
    before = time.monotonic_ns()
    if run:
        until(lambda: before < open_until(program.folder) < time.monotonic_ns())
        assert trace.open(program.folder).warnings == []
    else:
        assert open_until(program.folder) > before
        assert "clock agrees" in trace.open(program.folder).warnings[0]


def test_a_free_lock_proves_nothing_where_locks_may_be_hidden(start, monkeypatch):
    program = start(STUCK)
    move_to_other_host(program.folder)
    program.kill()
    mounts = {
        ("nfs4", "rw,local_lock=none"): "killed",
        ("nfs", "rw,nolock,local_lock=all"): "unknown",
        ("lustre", "rw,flock"): "killed",
        ("lustre", "rw,localflock"): "unknown",
        ("fuse.sshfs", "rw"): "unknown",
        ("ext4", "rw"): "killed",
    }
    for (kind, options), state in mounts.items():
        locks = life._locks_on(kind, options.split(","))
        monkeypatch.setattr(life, "_locks_of", lambda _, locks=locks: locks)
        assert states(program.folder) == [state], options


@pytest.mark.slow
def test_every_format_has_the_age_and_the_arguments(start, tmp_path):
    program = start(STUCK)
    before = time.monotonic_ns()
    trace.open(program.folder).export(tmp_path / "t.pftrace")
    [drawn] = [one for one in timelines.slices(tmp_path / "t.pftrace") if one.name == "stuck"]
    assert drawn.start + drawn.duration > before and drawn.args["user"] == "ada"
    [row] = trace.open(program.folder).to_arrow().to_pylist()
    assert row["start_ns"] + row["duration_ns"] > before
    words = "report", program.folder, "--format", "csv", "--section", "open_tasks"
    cell = json.dumps({"user": "ada", "ratio": "NaN"}).replace('"', '""')
    assert cell in run_cli(*words, cwd=tmp_path).stdout
