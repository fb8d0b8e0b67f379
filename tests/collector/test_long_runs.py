"""Rings, cuts, a moving output, and the other settings."""

import signal

import pytest

from collector.driving import finished, only, unfinished
from pyittbind import trace

pytestmark = pytest.mark.slow

BUSY = "repeat 300; task A busy; done; sleep 0.001"


def test_a_ring_keeps_the_last_seconds_in_flat_space(driver):
    recorded = driver.record(
        f"task A early; begin A whole; start A apart 3; for 0.5; {BUSY}; done; size out;"
        f"for 1.5; {BUSY}; done; size out; task A late; finish A 3; end A",
        INTEL_SEA_RING=0.1,
    )
    tasks = recorded.tasks()
    busy = [task for task in tasks if task.name == "busy"]
    assert set(finished(recorded)) == {"busy", "late", "whole", "apart"}
    assert busy[-1].end_ns - busy[0].start_ns < 1e9
    assert {task.name for task in tasks if task.began_before_window} >= {"whole", "apart"}
    # The limit is 0.3 s of tasks at the fastest rate that the script's sleep allows, plus the space
    # that is reserved ahead.
    bytes_a_task = 12 if driver.output == "packed" else 52
    assert max(driver.numbers()) < 300 * 300 * bytes_a_task + 600_000


def test_a_ring_of_bytes_loses_nothing_in_its_window(packed):
    recorded = packed.record(
        "begin A whole; start A apart 3; repeat 300000; task A x; set A n {i}; done; raise 9",
        PYITTBIND_RING_SIZE="1M",
        status=-signal.SIGKILL,
    )
    kept = [sample.value for sample in recorded.counters()]
    assert kept == list(range(300_000 - len(kept), 300_000)) and len(kept) > 5000
    assert sorted(unfinished(recorded)) == ["apart", "whole"]
    assert recorded.size <= 1 << 20


def test_a_ring_with_many_short_threads(packed):
    recorded = packed.record(
        "repeat 3000; thread; name worker{i}; repeat 30; task A x; done; done; done",
        PYITTBIND_RING_SIZE="1M",
    )
    assert recorded.size <= 1 << 20
    assert finished(recorded)["x"] > 10_000 and not unfinished(recorded)


def test_a_ring_removes_the_files_of_threads_long_gone(sea):
    sea.run("for 0.6; thread; task A x; done; sleep 0.01; done", INTEL_SEA_RING=0.05)
    assert 0 < len(list(sea.out.glob("*/A/*.sea"))) < 12


def test_a_sea_ring_that_has_overwritten_events_is_mentioned(sea):
    recorded = sea.record("repeat 4; task A x; sleep 0.02; done", INTEL_SEA_RING=0.01)
    assert any("ring" in warning for warning in recorded.warnings)


def test_a_sync_object_keeps_its_name_when_the_ring_has_lost_its_creation(packed):
    recorded = packed.record(
        "create 16 pthread queue; repeat 200000; task A x; done; hold 16", PYITTBIND_RING_SIZE="1M"
    )
    rows = recorded.report()["sync"]
    assert [(row["name"], row["type"], row["holds"]) for row in rows] == [("queue", "pthread", 1)]


def test_a_ring_switched_on_while_running(packed):
    recorded = packed.record(
        f"begin A whole; task A early; control __sea_set_ring 0.1; for 0.6; {BUSY}; done; end A"
    )
    assert set(finished(recorded)) == {"busy", "whole"}
    assert only(recorded, "whole").began_before_window


def test_a_ring_switched_on_and_off_empties_nothing(driver):
    recorded = driver.record(
        "task A a; control __sea_set_ring 100; task A b; control __sea_set_ring 0; task A c"
    )
    assert finished(recorded) == {"a": 1, "b": 1, "c": 1}


def test_cuts_are_reported_alone_or_together(driver):
    recorded = driver.record(
        "task A zero; begin A spanning; control __sea_cut one; task A a; control __sea_cut two;"
        "task A b; end A; control __sea_cut one; task A c"
    )
    assert recorded.cuts[1:] == ["one", "two"]
    assert set(finished(recorded)) == {"zero", "spanning", "a", "b", "c"}
    assert set(finished(recorded.select(cut="one"))) == {"spanning", "a", "c"}
    assert set(finished(recorded.select(cut="two"))) == {"spanning", "b"}


def test_a_cut_starts_when_it_is_made_and_not_at_the_next_event(driver):
    recorded = driver.record("begin A x; now; control __sea_cut one; now; sleep 0.01; end A")
    before, after = driver.numbers()
    # The cycle counter's times may differ from the clock's by a little.
    assert before - 50_000 < only(recorded.select(cut="one"), "x").start_ns < after + 50_000


def test_an_empty_name_ends_a_cut(driver):
    recorded = driver.record("control __sea_cut one; task A a; control __sea_cut ''; task A b")
    assert finished(recorded.select(cut="one")) == {"a": 1}


def test_a_ring_switched_on_after_a_cut_leaves_its_name_alone(driver):
    recorded = driver.record(
        "task A a; control __sea_cut one; control __sea_set_ring 100; task A b"
    )
    assert finished(recorded.select(cut="one")) == {"b": 1}


def test_autocut_makes_no_empty_parts(sea):
    sea.run("repeat 3000; lock 16 type name other; done", INTEL_SEA_AUTOCUT=0.25)
    sizes = [file.stat().st_size for file in sea.out.glob("*/IntelSEAPI/*.sea")]
    assert len(sizes) > 2 and min(sizes) > 1000


def test_autocut(driver):
    recorded = driver.record("repeat 200000; task A x; done", INTEL_SEA_AUTOCUT=1)
    assert recorded.cuts[1:3] == ["autocut#0", "autocut#1"]
    assert recorded.report()["tasks"][0]["count"] == 200_000


def test_the_output_moves_and_stops(driver):
    recorded = driver.record(
        "task A x; marker A first; control __sea_set_folder ''; task A lost;"
        "control __sea_set_folder moved/pid; task A x; task A second"
    )
    moved = trace.open(driver.folder / ("moved/pid" if driver.output == "packed" else "moved"))
    assert (finished(recorded), finished(moved)) == ({"x": 1}, {"x": 1, "second": 1})


def test_a_control_key_starts_a_recording_that_had_no_output(sea):
    recorded = sea.record(
        "task A a; control __sea_set_folder out/pid; task A b", INTEL_SEA_SAVE_TO=""
    )
    assert finished(recorded) == {"b": 1}


def test_with_no_output_nothing_is_written(packed):
    packed.run("task A x; pause; resume; control __sea_cut c", PYITTBIND_OUTPUT="")
    assert not list(packed.folder.iterdir()) and not packed.warnings


def test_both_formats_at_once(packed):
    recorded = packed.record("begin A a; task B b; end A", INTEL_SEA_SAVE_TO="sea/pid")

    def times(one):
        return [(task.domain, task.name, task.start_ns, task.end_ns) for task in one.tasks()]

    assert len(times(recorded)) == 2
    assert times(recorded) == times(trace.open(packed.folder / "sea"))


def test_stacks(driver):
    recorded = driver.record("probe A x", INTEL_SEA_FEATURES="mfp,stack")
    assert "stack_probe" in only(recorded, "x").stack[0]
    assert any("stack_probe" in frame for frame in recorded.counters()[0].stack)


def test_memcount(driver):
    recorded = driver.record(
        "allocate 16 8; allocate 32 8; allocate 48 100; free 16", INTEL_SEA_FEATURES="memcount"
    )
    assert [(sample.name, sample.value) for sample in recorded.counters()] == [
        ("malloc:size<8>(count)", 1),
        ("malloc:size<8>(count)", 2),
        ("malloc:size<100>(count)", 1),
        ("malloc:size<8>(count)", 1),
    ]


def test_memstat_is_a_true_tree(driver):
    recorded = driver.record(
        "begin A outer; allocate 16 8; begin A inner; allocate 32 100; allocate 48 100; end A;"
        "end A; free 32",
        INTEL_SEA_FEATURES="memstat",
    )
    rows = {
        tuple(row["path"]): (row["live_bytes"], row["peak_bytes"])
        for row in recorded.report()["memory"]
    }
    assert rows == {("outer",): (8, 8), ("outer", "inner"): (100, 200)}


def test_memstat_keeps_sizes_past_4_gib(packed):
    recorded = packed.record(f"allocate 16 {5 << 30}", INTEL_SEA_FEATURES="memstat")
    assert [row["live_bytes"] for row in recorded.report()["memory"]] == [5 << 30]


def test_time_sync_goes_to_the_marker_file(driver):
    driver.run("now; control __sea_ftrace_sync ''; now", PYITTBIND_FTRACE_MARKER="marker")
    lines = (driver.folder / "marker").read_text().splitlines()
    assert {line.split()[0] for line in lines} == {"IntelSEAPI_Time_Sync:"}
    assert len(lines) == 15  # Five each at the start, when asked, and at exit.
    before, after = driver.numbers()
    assert before < int(lines[5].split()[1]) < after


def test_verbose_leaves_stdout_alone(driver):
    result = driver.run("task A x", INTEL_SEA_VERBOSE="yes")
    assert "recording into" in result.stderr and not result.stdout


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("INTEL_SEA_RING", "soon"),
        ("INTEL_SEA_RING", "-1"),
        ("INTEL_SEA_AUTOCUT", "1,5"),
        ("INTEL_SEA_FEATURES", "stacks,memory"),
        ("PYITTBIND_RING_SIZE", "10"),
        ("PYITTBIND_MAX_SIZE", "1e99"),
        ("PYITTBIND_PAUSED", "perhaps"),
        ("PYITTBIND_FORWARD", "tracy"),
        ("PYITTBIND_NVTX", "perhaps"),
    ],
)
def test_a_bad_value_warns_once_and_the_program_runs(packed, variable, value):
    recorded = packed.record("task A x; task A x", **{variable: value})
    (warning,) = packed.warnings
    assert variable in warning and value in warning
    assert finished(recorded) == {"x": 2}
    assert any(variable in noted for noted in recorded.warnings)


def test_a_ring_names_the_open_tasks_after_a_kill(driver):
    recorded = driver.record(
        "begin A outer; start A apart 3; begin A first; for 0.2; task A x; sleep 0.001; done;"
        "end A; begin A inner; for 0.2; task A x; sleep 0.001; done; raise 9",
        INTEL_SEA_RING=0.03,
        status=-signal.SIGKILL,
    )
    still_open = {task.name: task for task in recorded.tasks() if not task.finished}
    assert set(still_open) == {"outer", "apart", "inner"}
    assert all(task.began_before_window for task in still_open.values())
    assert (still_open["outer"].depth, still_open["inner"].depth) == (0, 1)
