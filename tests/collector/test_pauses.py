import pytest

from collector.driving import finished, only, unfinished
from pyittbind import trace


def test_every_pause_works_and_shows(driver):
    recorded = driver.record(
        "repeat 3; task A seen; pause; pause; task A hidden; task New{i} hidden; marker A hidden;"
        "resume; done; task A seen"
    )
    assert finished(recorded) == {"seen": 4, "PAUSE": 3}
    assert not recorded.markers()


def test_nesting_survives_a_pause(driver):
    recorded = driver.record(
        "begin A outer; begin A ends_paused; pause; end A; begin A begins_paused; resume;"
        "task A inside; end A; task A last; end A"
    )
    assert finished(recorded) == {"outer": 1, "ends_paused": 1, "inside": 1, "last": 1, "PAUSE": 1}
    assert only(recorded, "ends_paused").end_ns < only(recorded, "PAUSE").end_ns
    assert only(recorded, "outer").end_ns > only(recorded, "last").end_ns


def test_a_pause_holds_on_every_thread(driver):
    recorded = driver.record("task A x; thread; pause; done; task A hidden; resume; task A x")
    assert finished(recorded) == {"x": 2, "PAUSE": 1}


@pytest.mark.parametrize(
    ("late", "output"),
    [
        ("pause; look early; resume", "out"),
        ("look early; start_recording PYITTBIND_OUTPUT=out", "earlier"),
    ],
)
def test_stacks_from_before_it_listened_are_left_out(packed, late, output):
    script = f"task A x; {late}; hand_in; look timely; hand_in; task A x"
    recorded = packed.record(script, PYITTBIND_OUTPUT=output)
    assert {sample.stack for sample in recorded.samples()} == {("timely (file.py:1)",)}


def test_starting_paused(driver):
    recorded = driver.record("task A hidden; sleep 0.02; resume; task A x", PYITTBIND_PAUSED=1)
    assert finished(recorded) == {"x": 1, "PAUSE": 1}
    assert only(recorded, "PAUSE").duration_ns >= 20_000_000


def test_a_pause_that_lasts_to_the_exit_is_closed(driver):
    recorded = driver.record("task A x; pause")
    assert (finished(recorded), unfinished(recorded)) == ({"x": 1, "PAUSE": 1}, [])


def test_a_counter_counts_through_a_pause(driver):
    recorded = driver.record("add A n 1; pause; add A n 1; resume; add A n 1")
    assert [sample.value for sample in recorded.counters()] == [1, 3]


def test_detach_is_for_good(driver):
    recorded = driver.record("begin A x; detach; resume; task A hidden; end A")
    assert finished(recorded) == {"x": 1}


def test_a_pause_shows_on_both_sides_of_a_move(driver):
    old = driver.record("task A x; pause; control __sea_set_folder new/pid; resume; task A y")
    new = trace.open(driver.folder / ("new/pid" if driver.output == "packed" else "new"))
    assert (finished(old), finished(new)) == ({"x": 1, "PAUSE": 1}, {"PAUSE": 1, "y": 1})


def test_a_recording_that_starts_in_a_pause_shows_it(packed):
    recorded = packed.record("pause; record PYITTBIND_OUTPUT=out", PYITTBIND_OUTPUT="")
    assert finished(recorded) == {"PAUSE": 1}


def test_threads_that_pause_and_resume_at_once_leave_no_pause_open(packed):
    recorded = packed.record("repeat 3; spawn; repeat 30000; pause; resume; done; done; done; join")
    report = recorded.report()
    assert report["count"] and not report["unfinished"]
