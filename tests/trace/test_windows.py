"""Rings, cuts, selections, and the one time axis of many hosts."""

import random

import pytest

from pyittbind import Error, trace
from trace_files import packed
from trace_files.packed import Packed


def spans(opened):
    return [(task.name, task.start_ns, task.end_ns) for task in opened.tasks()]


@pytest.fixture
def steps(tmp_path):
    """Steps of 60 ns, one every 100 from 1000 on, inside `run`; cut at 1230 and 1400."""
    file = Packed()
    file.definitions.record(packed.CUT, 1230, b"middle")
    file.definitions.record(packed.CUT, 1400, b"last")
    thread = file.thread()
    thread.begin(900, "run", "main")
    for start in range(1000, 1500, 100):
        thread.task(start, start + 60, "step[0]")
        thread.record(packed.MARKER, start + 70, domain="app", name="stepped")
    thread.end(1500)
    return trace.open(file.save(tmp_path))


def test_a_time_window_clips_tasks_and_their_self_time(steps):
    window = steps.select(start=130e-9, end=320e-9)
    assert [(task.name, task.duration_ns, task.self_ns) for task in window.tasks()] == [
        ("run", 190, 80),
        ("step[0]", 30, 30),
        ("step[0]", 60, 60),
        ("step[0]", 20, 20),
    ]
    assert [task.began_before_window for task in window.tasks()] == [True, True, False, False]
    assert [marker.time_ns for marker in window.markers()] == [1070, 1170]


def test_cuts_are_reported_alone_or_together(steps):
    def run(*cuts):
        return spans(steps.select(cut=cuts, name="run"))

    assert steps.cuts == ["(start)", "middle", "last"]
    assert run("middle") == [("run", 1230, 1400)]
    assert run("middle", "last") == [("run", 1230, 1500)]
    assert run("(start)", "last") == [("run", 900, 1230), ("run", 1400, 1500)]
    totals = [steps.select(cut=cut, domain="app").report()["tasks"][0] for cut in steps.cuts]
    assert [row["total_ns"] for row in totals] == [150, 90, 60]
    with pytest.raises(Error, match=r"no cut named 'x'; its cuts are \(start\), middle, last"):
        steps.select(cut="x")


def test_selections_narrow_one_another_and_leave_self_time_alone(steps):
    assert len(steps.select(name="step[0]").tasks()) == 5
    assert len(steps.select(name=["st*", "run"]).select(domain="m*").tasks()) == 1
    assert [task.self_ns for task in steps.select(min_duration=61e-9).tasks()] == [300]
    assert steps.select(domain="main").markers() == []


def test_a_summary_says_when_its_patterns_match_nothing(steps):
    assert "nothing matches the selection" in str(steps.select(name="step").summary())
    assert "nothing matches" not in str(steps.select(name="stepped").summary())


def test_a_ring_shows_tasks_that_began_before_its_window(tmp_path):
    file = Packed(chunk_size=1, evicted_until=500)
    thread = file.thread()
    thread.begin(100, "evicted")
    thread.record(packed.SPAN_BEGIN, 110, type=1, began=110, name="its end is gone")
    for time in (600, 700):
        thread.begin(time, "outer", began=200, flags=packed.CARRIED)
        thread.task(time + 10, time + 20, "inner")
    thread.record(packed.SPAN_END, 750, type=packed.OVERLAPPED, began=300, name="request")
    thread.end(800)
    opened = trace.open(file.save(tmp_path))
    assert sorted(spans(opened)) == [
        ("inner", 610, 620),
        ("inner", 710, 720),
        ("outer", 500, 800),
        ("request", 500, 750),
    ]
    assert {task.name for task in opened.tasks() if task.began_before_window} == {
        "outer",
        "request",
    }
    assert opened.warnings == []
    assert "2 tasks began before the window" in str(opened.summary())


def test_a_ring_shows_only_its_period(tmp_path):
    file = Packed(ring_ns=250)
    for start in range(100, 1000, 100):
        file.thread().task(start, start + 60, "step")
    assert spans(trace.open(file.save(tmp_path))) == [
        ("step", 710, 760),
        ("step", 800, 860),
        ("step", 900, 960),
    ]


def test_hosts_are_aligned_by_their_anchors(tmp_path):
    wall = 1_700_000_000 * 10**9
    # The third shares the first's clock, so a step of the wall clock between them means nothing.
    machines = [("old", 5000, wall), ("young", 100, wall + 50), ("old", 5000, wall + 999)]
    for rank, (host, monotonic, realtime) in enumerate(machines):
        file = Packed(100 + rank // 2, host=host, rank=rank, anchor=(monotonic, realtime))
        file.thread().task(monotonic + 10, monotonic + 10 + 100 * (rank + 1), "solve")
        if rank == 0:
            file.thread().task(6000, 6030, "save")
        file.save(tmp_path)
    opened = trace.open(tmp_path)
    solves = sorted(opened.select(name="solve").tasks(), key=lambda task: task.rank)
    assert [(task.host, task.start_ns) for task in solves] == [
        ("old", 5010),
        ("young", 5060),
        ("old", 5010),
    ]

    report = opened.report(by="rank")
    assert [(row["name"], row["rank"], row["total_ns"]) for row in report["tasks"]] == [
        ("solve", 0, 100),
        ("solve", 1, 200),
        ("solve", 2, 300),
        ("save", 0, 30),
    ]
    assert [(row["name"], row["rank"], row["max_over_mean"]) for row in report["imbalance"]] == [
        ("solve", 2, 1.5),
        ("save", 0, 3.0),
    ]
    assert len(opened.report(by="process")["tasks"]) == 4


@pytest.mark.parametrize("seed", range(5))
def test_a_cut_whose_name_is_reused_gives_what_each_of_its_parts_gives(tmp_path, seed):
    chance, file = random.Random(seed), Packed()
    cuts = sorted(chance.sample(range(20, 3000), 12))
    for number, time in enumerate(cuts):
        file.definitions.record(packed.CUT, time, b"eval" if number % 2 else b"train")
    thread, depth = file.thread(), 0
    thread.begin(1, "run")
    thread.record(packed.METADATA, 1, b"x", name="key", type=9, began=1, flags=packed.ON_TASK)
    for time in range(10, 3000, 10):
        if depth and chance.random() < 0.5:
            thread.end(time)
            depth -= 1
        else:
            thread.begin(time, f"level {depth}")
            depth += 1
    opened = trace.open(file.save(tmp_path))
    parts = [
        opened.select(start=(start - 1) / 1e9, end=(end - 1) / 1e9).tasks()
        for start, end in zip(cuts[::2], cuts[1::2], strict=True)
    ]
    assert opened.select(cut="train").tasks() == [task for part in parts for task in part]


def test_a_reused_cut_is_read_in_one_pass(tmp_path):
    file = Packed()
    for epoch in range(1, 100):
        file.definitions.record(packed.CUT, 100 * epoch, b"eval" if epoch % 2 else b"train")
        file.thread().task(100 * epoch + 10, 100 * epoch + 20, "step")
    reads = []
    part = trace.open(file.save(tmp_path), progress=lambda *_: reads.append(1)).select(cut="train")
    reads.clear()
    assert part.report()["count"] == 49
    assert len(reads) == 1


def test_a_wait_is_not_paired_across_a_part_that_is_left_out(tmp_path):
    file = Packed()
    for time, name in ((10, b"in"), (100, b"out"), (200, b"in")):
        file.definitions.record(packed.CUT, time, name)
    prepare, acquired = 2, 4
    for time, action in ((90, prepare), (110, acquired), (210, prepare), (215, acquired)):
        file.thread().record(packed.SYNC, time, type=action, address=8, name="lock")
    [row] = trace.open(file.save(tmp_path)).select(cut="in").report()["sync"]
    assert (row["waits"], row["wait_ns"]) == (1, 5)
