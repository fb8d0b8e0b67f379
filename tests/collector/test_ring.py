"""The ring as a job's flight recorder: its window, its files and its definitions."""

import pytest

from collector.driving import finished, only, unfinished
from harness import ROOT, compile_native
from pyittbind import trace

pytestmark = pytest.mark.slow

RING_SECONDS = {"INTEL_SEA_RING": "0.2"}
RING_SIZE = {"PYITTBIND_RING_SIZE": "1M"}


def files(driver):
    return list(driver.out.glob("*.itt"))


def numbers_in(names, prefix):
    return sorted(int(name.removeprefix(prefix)) for name in names if name.startswith(prefix))


@pytest.mark.parametrize("ending", ["exit 0", "_exit 0"])
def test_files_of_workers_that_ended_before_the_window_are_removed(packed, ending):
    early = f"repeat 5; fork; task A early; {ending}; done; wait; done"
    late = "fork; task A late; done; wait"
    # The first late worker finds the last early one closed, and the second removes it.
    recorded = packed.record(f"{early}; {late}; sleep 0.3; {late}", **RING_SECONDS)
    assert len(files(packed)) <= 2
    assert finished(recorded) == {"late": 1}
    assert recorded.report()["warnings"] == []


def test_all_files_are_read_with_one_window(packed):
    script = "fork; task A early; done; wait; sleep 0.3; task A late"
    recorded = packed.record(script, **RING_SECONDS)
    assert len(files(packed)) == 2
    assert finished(recorded) == {"late": 1}
    assert (
        len({process["ring_start_ns"] for process in recorded.report()["processes"]} - {None}) == 1
    )


def test_a_silent_process_keeps_its_file_and_its_open_task(packed):
    stuck = "fork; task A early; begin A stuck; open ready; await go; _exit 0; done; await ready"
    workers = "repeat 3; fork; task A work; open done{i}; done; await done{i}; sleep 0.25; done"
    recorded = packed.record(f"{stuck}; {workers}; task A late; open go; wait", **RING_SECONDS)
    assert unfinished(recorded) == ["stuck"]
    assert finished(recorded) == {"late": 1}


def test_a_ring_with_a_size_keeps_the_latest_workers_whole(packed):
    script = (
        "repeat 25; fork; begin A worker{i}; repeat 20000; task A load; done; end A; done; wait"
    )
    recorded = packed.record(f"{script}; done", **RING_SIZE)
    counts = finished(recorded)
    kept = numbers_in(counts, "worker")
    assert len(files(packed)) <= 7
    assert len(kept) >= 3
    assert kept == list(range(kept[0], 25))
    assert counts["load"] == 20000 * len(kept)


def test_another_recordings_files_are_left_alone(packed):
    packed.run("task A plain")
    packed.run("repeat 3; fork; task A ring; done; wait; sleep 0.25; done", **RING_SECONDS)
    assert finished(trace.open(packed.out))["plain"] == 1


def test_the_rings_of_two_jobs_in_one_folder_keep_their_own_files_and_windows(packed):
    packed.run("task A first", PYITTBIND_JOB="c1", **RING_SECONDS)
    workers = "repeat 3; fork; task A second; done; wait; sleep 0.25; done"
    packed.run(workers, PYITTBIND_JOB="c2", **RING_SECONDS)
    assert finished(trace.open(packed.out)) == {"first": 1, "second": 1}


@pytest.mark.parametrize("task", ["task A request{i}", "passing A request{i}; end A"])
def test_definitions_are_overwritten_with_their_events(packed, task):
    opened = "passing A server; passing B connection 5; track queues one; task A job; track - -"
    again = "finish B 5; end A; track queues one; task A job"
    recorded = packed.record(f"{opened}; repeat 30000; {task}; done; {again}", **RING_SIZE)
    counts = finished(recorded)
    kept = numbers_in(counts, "request")
    assert recorded.size == 1 << 20
    assert len(kept) > 4000
    assert kept == list(range(kept[0], 30000))
    assert (counts["server"], counts["connection"]) == (1, 1)
    assert tuple(only(recorded, "job").track) == ("queues", "one")
    assert (recorded.report()["warnings"], packed.warnings) == ([], [])


def test_names_from_before_the_ring_was_switched_on_stay_readable(packed):
    idle = "spawn; task A idle; repeat 20000; task A old; done; begin A idle; open ready; await go"
    busy = "control __sea_set_ring 0.02; for 0.3; repeat 1000; task A new; done; sleep 0.001; done"
    recorded = packed.record(f"{idle}; done; await ready; {busy}; _exit 0")
    assert unfinished(recorded) == ["idle"]
    assert set(finished(recorded)) == {"new"}
    assert recorded.report()["warnings"] == []


def test_a_thread_that_falls_silent_after_long_metadata_keeps_its_open_task(packed):
    idle = "spawn; begin A idle; blob A big 150000; open ready; await go; done; await ready"
    recorded = packed.record(f"{idle}; repeat 200000; task A busy; done; _exit 0", **RING_SIZE)
    assert unfinished(recorded) == ["idle"]
    assert recorded.report()["warnings"] == []


def test_cuts_do_not_fill_the_ring(packed):
    script = "repeat 40000; control __sea_cut part{i}; task A work; done"
    recorded = packed.record(script, **RING_SIZE)
    assert (recorded.size, packed.warnings) == (1 << 20, [])
    assert finished(recorded.select(cut="part39999")) == {"work": 1}
    assert finished(recorded.select(cut="(start)")) == {}


def test_a_file_defines_only_the_names_that_it_uses(packed):
    packed.run("repeat 5000; task A parent{i}; done; fork; task A child; done; wait")
    child = min(files(packed), key=lambda path: path.stat().st_size)
    assert b"parent" not in child.read_bytes()
    assert finished(trace.open(child)) == {"child": 1}


def test_a_name_is_the_same_whether_passing_or_lasting(driver):
    recorded = driver.record("passing A same; end A; task A same; passing A same; end A")
    assert [(row["name"], row["count"]) for row in recorded.report()["tasks"]] == [("same", 3)]


@pytest.mark.unsanitized
def test_a_slow_disk_stalls_only_the_thread_that_needs_a_block(packed):
    source = ROOT / "tests" / "collector" / "slow_disk.c"
    library = compile_native(source, packed.folder / "slow.so", "-shared", "-fPIC")
    slow = "task A first; spawn; repeat 9000; task A slow; done; done; await stalled"
    meanwhile = "repeat 9000; task B new{i}; done; subscribe; fork; task A child; done; wait"
    recorded = packed.record(f"{slow}; {meanwhile}; open go; join", LD_PRELOAD=library)
    counts = finished(recorded)
    assert (counts["slow"], counts["child"], len(numbers_in(counts, "new"))) == (9000, 1, 9000)
