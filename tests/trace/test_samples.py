"""Sampled stacks in reports, selections, packs and exports, from a trace whose times are known."""

import json

import pytest

import browser
from pyittbind import trace
from trace_files import packed, timelines
from trace_files.packed import Packed

MS = 1_000_000
MAIN, WORKER = 100, 101


@pytest.fixture
def sampled(tmp_path):
    """From 10 to 110 ms, `main` calls `parse` for 30 ms and then `save`, inside a task, for 70."""
    file = Packed(MAIN)
    sampler = file.thread(102)
    sampler.record(packed.THREAD_NAME, 10 * MS, b"MainThread", within_tid=MAIN)
    sampler.record(packed.PULSE, 10 * MS, value=10 * MS)
    sampler.sample(10 * MS, MAIN, packed.RUNNING, ("main", 3), ("parse", 11))
    sampler.sample(20 * MS, WORKER, packed.GIL_WAIT, ("a;b", 30))
    sampler.sample(40 * MS, MAIN, packed.RUNNING, ("main", 4), ("save", 21))
    sampler.sample(45 * MS, WORKER, packed.GONE)
    sampler.sample(50 * MS, MAIN, packed.BLOCKED, ("main", 4), ("save", 22))
    sampler.record(packed.PULSE, 110 * MS, count=13, index=1)
    file.thread().task(39 * MS, 110 * MS, "checkpoint")
    return trace.open(file.save(tmp_path))


def times(opened):
    rows = opened.report()["samples"]
    return {row["function"]: (row["self_ns"] // MS, row["total_ns"] // MS) for row in rows}


def test_each_sample_lasts_until_the_next_of_its_thread(sampled):
    assert times(sampled) == {
        "save": (70, 70),
        "parse": (30, 30),
        "a;b": (25, 25),
        "main": (0, 100),
    }
    report = sampled.report()
    assert (report["samples_taken"], report["samples_failed"]) == (13, 1)
    save = report["samples"][0]
    assert (save["line"], save["running_ns"], save["blocked_ns"]) == (22, 10 * MS, 60 * MS)
    assert sampled.samples()[0].stack == ("parse (app.py:11)", "main (app.py:3)")


SELECTIONS = [
    ({"start": 0.02, "end": 0.05}, {"parse": 10, "save": 20, "a;b": 15, "main": 0}),
    ({"name": "checkpoint"}, {"save": 70, "main": 0}),
    ({"name": "nothing"}, {}),
]


@pytest.mark.parametrize(("selection", "expected"), SELECTIONS)
def test_a_selection_and_its_pack_keep_the_same_samples(sampled, tmp_path, selection, expected):
    part = sampled.select(**selection)
    assert {name: own for name, (own, _) in times(part).items()} == expected
    part.pack(tmp_path / "part.ittz")
    assert trace.open(tmp_path / "part.ittz").samples() == part.samples()


def test_a_killed_sampler_is_believed_until_its_last_pulse(tmp_path):
    file = Packed(MAIN)
    sampler = file.thread(102)
    sampler.sample(10 * MS, MAIN, packed.BLOCKED, ("main", 3))
    sampler.record(packed.PULSE, 900 * MS, value=10 * MS)
    assert times(trace.open(file.save(tmp_path))) == {"main": (890, 890)}


def test_a_stack_that_is_its_own_caller_or_is_undefined_is_still_read(tmp_path):
    file = Packed(MAIN)
    sampler, looped = file.thread(102), 1 << 63 | 5
    sampler.record(packed.PATH, MS, index=looped, value=looped, name="main")
    for time, stack in ((MS, looped), (2 * MS, looped + 1)):
        sampler.record(packed.SAMPLE, time, within_tid=MAIN, type=packed.RUNNING, index=stack)
    sampler.record(packed.PULSE, 3 * MS)
    opened = trace.open(file.save(tmp_path))
    opened.pack(tmp_path / "all.ittz")
    for one in (opened, trace.open(tmp_path / "all.ittz")):
        assert sum(own for own, _ in times(one).values()) == 2


def test_flame_graphs_take_the_samples_and_can_still_take_the_tasks(sampled, tmp_path):
    for name in ("a.folded", "a.tasks.folded", "a.speedscope.json"):
        sampled.export(tmp_path / name)
    lines = (tmp_path / "a.folded").read_text().splitlines()
    weights = sorted((int(line.split()[-1]) // MS, line.count(";")) for line in lines)
    assert weights == [(10, 1), (25, 0), (30, 1), (60, 1)]
    assert (tmp_path / "a.tasks.folded").read_text() == f"checkpoint {71 * MS}\n"
    profiles = json.loads((tmp_path / "a.speedscope.json").read_text())["profiles"]
    assert sorted(sum(one["weights"]) // MS for one in profiles) == [25, 71, 100]


@pytest.mark.parametrize("name", ["a.pftrace", "a.json"])
def test_the_timeline_joins_the_samples_of_one_call(sampled, tmp_path, name):
    sampled.export(tmp_path / name)
    drawn = [one for one in timelines.slices(tmp_path / name) if "Stacks of MainThread" in one.row]
    assert sorted((one.name, one.under, one.duration // MS) for one in drawn if one.under) == [
        ("app.py:11", "parse", 30),
        ("app.py:21", "save", 10),
        ("app.py:22, blocked", "save", 60),
        ("parse", "main", 30),
        ("save", "main", 70),
    ]


@pytest.mark.extras
def test_perfetto_gets_a_point_for_each_period(sampled, tmp_path):
    sampled.export(tmp_path / "a.pftrace")
    with browser.timeline(tmp_path / "a.pftrace") as ui:
        assert ui.import_errors() == {}
        rows = ui.query(
            f"""select frame.name, count(*) as points from cpu_profile_stack_sample
            join stack_profile_callsite site on site.id = callsite_id
            join stack_profile_frame frame on frame.id = frame_id
            join thread using (utid) where tid = {MAIN} group by 1"""
        )
    assert {row["name"]: row["points"] for row in rows} == {
        "parse (app.py:11)": 3,
        "save (app.py:21)": 1,
        "save (app.py:22)": 6,
    }
