"""`top` says what each thread is doing, and reads only what is new."""

import contextlib
import fcntl
import itertools
import json
import os
import pty
import select
import shutil
import signal
import struct
import subprocess
import sys
import termios
import time
from pathlib import Path

import pytest
from rich.console import Console

import harness
from pyittbind import trace
from pyittbind.cli import main
from trace_files import flows, packed
from trace_files.medley import medley
from trace_files.running import move_to_other_host, until


def open_names(picture):
    return [[task["name"] for task in row["open_tasks"]] for row in picture["threads"]]


def assert_agrees_with_a_whole_reading(picture, path):
    def facts(tid, task):
        # An overlapped task may be listed under either thread, if it went from one to another.
        return (
            tid * (task["kind"] == "task"),
            task["start_ns"],
            task["kind"],
            task["name"],
            task["args"],
        )

    found = [facts(row["tid"], task) for row in picture["threads"] for task in row["open_tasks"]]
    expected = [facts(task["tid"], task) for task in trace.open(path).report()["open_tasks"]]
    assert sorted(found) == sorted(expected)


def bytes_read():
    return int(Path("/proc/thread-self/io").read_text().split()[1])


def drawn(picture, width=200, height=None):
    lines = Console(width=width).render_lines(trace.TopView(picture, height), pad=False)
    return ["".join(segment.text for segment in line).rstrip() for line in lines]


def test_it_follows_a_program_until_it_is_killed(start):
    program = start("""
        itt.set_rank(3)
        with itt.task("epoch"):
            itt.annotate(number=7)
            with itt.task("load"):
                pause()
            for step in range(50_000):
                with itt.task("step"):
                    itt.annotate(step=step)
            with itt.task("save"):
                itt.annotate(note="x" * 100_000)
                pause()
    """)
    recorded, before = trace.open(program.folder), time.monotonic_ns()
    [row] = recorded.top()["threads"]
    assert (row["pid"], row["tid"], row["rank"]) == (program.process.pid, program.process.pid, 3)
    assert (row["alive"], row["stack"], row["steps_per_second"]) == (True, [], None)
    epoch, load = row["open_tasks"]
    assert (epoch["args"], load["name"]) == ({"number": 7}, "load")
    assert row["silent_ns"] == load["duration_ns"] > before - load["start_ns"]

    program.go_on()
    picture = recorded.top()
    assert open_names(picture) == [["epoch", "save"]]
    assert_agrees_with_a_whole_reading(picture, program.folder)
    before = bytes_read()
    recorded.top()
    assert bytes_read() - before < 20_000 < trace.open(program.folder).size // 50

    program.kill()
    first, second = (recorded.top()["threads"][0] for _ in range(2))
    assert (first["alive"], first["state"]) == (False, "killed")
    assert first["open_tasks"] == second["open_tasks"] and first["silent_ns"] < second["silent_ns"]


@pytest.mark.parametrize("seed", range(8))
def test_a_growing_file_gives_the_open_tasks_of_a_whole_reading(seed, tmp_path):
    top = trace.Top.of_path(tmp_path)
    for steps in (5, 60, 61, 250, 400):
        # Each chunk is as large as it can become, so a longer program only adds to the file.
        file = packed.Packed(chunk_size=984, version=2) if seed < 6 else medley(seed, 5 * steps)
        if seed < 6:
            flows.write_program(file, seed, steps)
        for chunk in file.chunks:
            chunk["body"] = chunk["body"].ljust(file.chunk_size, b"\0")
        with open(os.open(tmp_path / "a.itt", os.O_WRONLY | os.O_CREAT), "wb") as output:
            output.write(file.encoded())
        assert_agrees_with_a_whole_reading(picture := top.look(), tmp_path)
        assert_agrees_with_a_whole_reading(trace.open(tmp_path).top(), tmp_path)
        assert picture["warnings"] == []


def test_the_rate_of_steps_is_that_of_the_latest_ones(tmp_path):
    file, ms = packed.Packed(anchor=(1, time.time_ns())), 10**6
    for tid, last in ((100, 2000), (101, 500)):
        for now in (*range(1, 301), *range(301, last, 10)):
            file.thread(tid).task(now * ms, (now + (1 if now < 301 else 10)) * ms, "step")
    file.save(tmp_path)
    assert [row["steps_per_second"] for row in trace.open(tmp_path).top()["threads"]] == [100, 0]


def test_a_ring_that_overtakes_the_reader(start):
    source = """
        with itt.task("serve"), itt.task("waiting", overlapped=True):
            for name in ("first", "second", "third"):
                with itt.task(name, overlapped=True):
                    for _ in range(3000 if name == "second" else 50_000):
                        with itt.task("request"):
                            itt.annotate(number=1)
                    pause()
    """
    program = start(source, env={"PYITTBIND_RING_SIZE": "1M"})
    top, starts = trace.Top.of_path(program.folder), set()
    for name in ("first", "second", "third"):
        picture = top.look()
        assert (open_names(picture), picture["warnings"]) == ([["serve", "waiting", name]], [])
        starts.add(picture["threads"][0]["open_tasks"][0]["start_ns"])
        if name != "third":
            program.go_on()
    assert len(starts) == 1 and trace.open(program.folder).report()["began_before_window"]


@pytest.mark.slow
@pytest.mark.parametrize("ring", [{}, {"PYITTBIND_RING_SIZE": "4M"}])
def test_busy_threads_leave_no_task_behind(start, ring):
    source = """
        import queue
        handed, stop = queue.Queue(50), threading.Event()
        def produce():
            while not stop.is_set():
                with itt.task("produce"):
                    handed.put(itt.task_begin_overlapped("item").id)
            handed.put(None)
        def consume():
            while (item := handed.get()) is not None:
                itt.task_end_overlapped(item)
        threads = [threading.Thread(target=work) for work in (produce, consume) * 2]
        with itt.task("main"):
            [thread.start() for thread in threads]
            pause()
            stop.set()
            [thread.join() for thread in threads]
            pause()
    """
    program = start(source, env=ring)
    top, [file] = trace.Top.of_path(program.folder), program.folder.glob("*.itt")
    for _ in range(300):
        top.look()
    until(lambda: top.look() and file.stat().st_size >= 4 << 20)
    program.go_on()
    # The threads that have ended go once they have been silent for a while.
    picture = top.look()
    assert ([*itertools.chain(*open_names(picture))], picture["warnings"]) == (["main"], [])
    until(lambda: len(top.look()["threads"]) == 1)


def test_stacks_and_a_pack_of_them(start, tmp_path):
    program = start("def load():\n    pause()\nload()", run=["-q", "--sample", "100"])
    top = trace.Top.of_path(program.folder)
    stack = ["pause (script.py:5)", "load (script.py:7)", "<module> (script.py:8)"]
    until(lambda: [row["stack"] for row in top.look()["threads"]] == [stack])
    trace.open(program.folder).pack(tmp_path / "t.ittz")
    program.kill()
    until(lambda: top.look()["processes"][0]["state"] == "killed")
    for path, state in ((program.folder, "killed"), (tmp_path / "t.ittz", "alive")):
        [row] = trace.Top.of_path(path).look()["threads"]
        assert (row["stack"], row["own_line"], row["state"]) == (stack, stack[0], state)


def test_without_a_lock_to_see_a_process_is_alive_while_it_records(start, tmp_path):
    program = start("itt.marker('m'); pause()\nitt.marker('m'); pause()")
    move_to_other_host(program.folder, clock_behind_ns=3600 * 10**9)
    [file], copy = program.folder.glob("*.itt"), tmp_path / "copy.itt"
    top = trace.Top.of_path(shutil.copy(file, copy))
    assert not top.look()["threads"][0]["alive"]
    program.go_on()
    shutil.copy(file, copy)
    assert top.look()["threads"][0]["alive"]


def stuck_rank(rank, name="all_reduce", **header):
    file = packed.Packed(100 + rank, rank=rank, **header)
    file.thread().begin(10, name)
    number = struct.pack("<q", rank % 2)
    fields = {"name": "step", "type": 2, "value": 4, "began": 10, "flags": packed.ON_TASK}
    file.thread().record(packed.METADATA, 20, number, **fields)
    return file


def test_files_appear_vanish_and_are_replaced(tmp_path):
    top = trace.Top.of_path(tmp_path)
    assert top.look() == {
        "threads": [],
        "processes": [],
        "warnings": [f"{tmp_path} is empty so far"],
    }
    (tmp_path / "node-101.itt").touch()
    first = stuck_rank(0, "a").save(tmp_path)
    picture = top.look()
    assert open_names(picture) == [["a"]] and "is empty" in picture["warnings"][0]
    stuck_rank(1, "b").save(tmp_path)
    assert open_names(top.look()) == [["a"], ["b"]]
    stuck_rank(1, "c", anchor=(2, 10**18)).save(tmp_path)
    first.unlink()
    picture = top.look()
    assert (open_names(picture), picture["warnings"]) == ([["c"]], [])


@pytest.mark.slow
def test_ranks_at_one_place_share_a_row_on_any_screen(tmp_path):
    for rank in range(1000):
        stuck_rank(rank, *["\x1b[2J[red]save"] * (rank == 417)).save(tmp_path)
    picture = trace.open(tmp_path).top()
    headline, _, most, waiting, _, odd, saving = drawn(picture)
    assert headline == "1,000 processes: 1,000 unknown"
    assert most.startswith("ranks 0-416,418-999 (999)") and odd.startswith("rank 417 pid 517")
    assert waiting.endswith("all_reduce  step=0..1") and "\\x1b[2J[red]save  step=1" in saving
    for width, height in ((80, 24), (30, 7), (20, 5), (5, 2), (1, 1)):
        lines = drawn(picture, width, height)
        assert len(lines) <= height and max(map(len, lines)) <= width
    assert drawn(picture, 30, 5)[-1].startswith("1 more row")


def test_a_pipe_gets_one_picture(tmp_path, capsys):
    stuck_rank(0).save(tmp_path)
    assert main(["top", str(tmp_path)]) == 0 and "all_reduce" in capsys.readouterr().out
    assert main(["top", str(tmp_path), "--once", "--format", "json"]) == 0
    assert open_names(json.loads(capsys.readouterr().out)) == [["all_reduce"]]
    assert main(["top", str(tmp_path / "missing")]) == 1
    assert "does not exist" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize("ending", [b"q", signal.SIGINT, signal.SIGTERM])
def test_a_terminal_is_redrawn_and_left_as_it_was(tmp_path, ending):
    ours, theirs = pty.openpty()
    modes = termios.tcgetattr(theirs)

    def wait_for(text):
        shown = b""
        while text.encode() not in shown:
            assert select.select([ours], [], [], 60)[0], shown
            shown += os.read(ours, 4096)

    def resize(columns):
        fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))

    resize(200)
    command = [sys.executable, "-m", "pyittbind", "top", tmp_path / "trace"]
    env = harness.environment(TERM="xterm", COLUMNS="", LINES="", PYTHONUTF8=1)
    with contextlib.ExitStack() as stack:
        process = stack.enter_context(
            subprocess.Popen(command, stdin=theirs, stdout=theirs, env=env)
        )
        for undo in ((os.close, ours), (os.close, theirs), (process.kill,)):
            stack.callback(*undo)
        wait_for("does not exist")
        stuck_rank(0).save(tmp_path / "trace")
        wait_for("all_reduce")
        resize(14)
        wait_for("all_…")
        os.write(ours, ending) if ending == b"q" else process.send_signal(ending)
        wait_for("\x1b[?1049l")
        assert process.wait() == 0 and termios.tcgetattr(theirs) == modes


def test_a_workers_other_threads_keep_their_own_names(tmp_path):
    file = packed.Packed(100, version=2)
    for tid, name in ((100, "DataLoader worker 0"), (101, "QueueFeederThread")):
        file.thread(tid).record(packed.THREAD_NAME, 1, name.encode())
        file.thread(tid).begin(2, "open")
    rows = [line for line in drawn(trace.open(file.save(tmp_path)).top()) if "pid 100" in line]
    assert [line.split("  ")[0] for line in rows] == [
        "pid 100 DataLoader worker 0",
        "pid 100 DataLoader worker 0, QueueFeederThread",
    ]
