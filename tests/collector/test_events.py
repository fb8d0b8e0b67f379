"""What each call records. Most cases are ones that the original SEA collector got wrong."""

import pytest

from collector.driving import finished, only, unfinished
from pyittbind.trace import events


def values(recorded):
    return [sample.value for sample in recorded.counters()]


def test_each_domain_nests_by_itself(driver):
    recorded = driver.record("begin A a; begin B b; end A; sleep 0.01; end B")
    a, b = only(recorded, "a"), only(recorded, "b")
    assert a.start_ns < b.start_ns < a.end_ns < b.end_ns - 9_000_000


def test_a_stray_end_closes_nothing(driver):
    recorded = driver.record("end A; begin A outer; end B; finish A 5; task A inner")
    assert (finished(recorded), unfinished(recorded)) == ({"inner": 1}, ["outer"])


def test_times_are_on_the_monotonic_clock(driver):
    recorded = driver.record("repeat 200; now; task A x; sleep 0.0001; done; now")
    clock = driver.numbers()
    assert len(recorded.tasks()) == 200
    for before, task, after in zip(clock, recorded.tasks(), clock[1:], strict=False):
        assert before - 1000 <= task.start_ns < task.end_ns <= after


def test_a_timestamp_lies_between_the_threads_records_before_and_after(driver):
    recorded = driver.record("task A first; repeat 20000; bracketed A x; done")
    clock = driver.numbers()
    for before, task, after in zip(clock[::2], recorded.tasks()[1:], clock[1::2], strict=True):
        assert before < task.start_ns < task.end_ns < after


def test_a_long_gap_between_events_keeps_its_length(packed):
    recorded = packed.record("task A x; begin A slow; sleep 1.2; end A")
    assert 1.2e9 <= only(recorded, "slow").duration_ns < 60e9


def test_timestamps_past_a_doubles_precision_stay_exact(driver):
    task = only(driver.record(f"timed A x {2**60 + 1} {2**60 + 4}"), "x")
    assert (task.start_ns, task.duration_ns) == (2**60 + 1, 3)


def test_an_overlapped_task_ends_on_any_thread_and_matches_per_domain(driver):
    recorded = driver.record(
        "thread; start A a 7; start B b 7; done; sleep 0.01; finish A 7; sleep 0.01; finish B 7"
    )
    a, b = only(recorded, "a"), only(recorded, "b")
    assert (a.kind, a.finished, b.finished) == ("overlapped", True, True)
    assert a.end_ns < b.end_ns - 9_000_000


def test_an_id_whose_first_half_is_zero_is_stored(driver):
    recorded = driver.record("begin A parent 5; begin A child 6 5; end A; end A")
    assert only(recorded, "parent").id[1] == 5
    assert only(recorded, "child").parent == only(recorded, "parent").id


def test_counters_accumulate(driver):
    recorded = driver.record("repeat 3; add A n 5; done; subtract A n 20; set A n 42; add A n 1")
    assert values(recorded) == [5, 10, 15, -5, 42, 43]


def test_counters_accumulate_across_threads(driver):
    recorded = driver.record("repeat 4; spawn; repeat 500; add A n 1; done; done; done; join")
    assert values(recorded) == list(range(1, 2001))


def test_64_bit_numbers_and_arrays_stay_whole(packed):
    big = 2**53 + 1
    recorded = packed.record(f"begin A x; numbers A n {big}; numbers A v 1 2 3; set A c {big}")
    assert only(recorded, "x").args == {"n": big, "v": (1, 2, 3)}
    assert values(recorded) == [big]


def test_metadata_finds_an_outer_task_by_id_and_else_the_current_one(driver):
    recorded = driver.record(
        "begin A outer 5; begin A inner; text A to outer 5; text A plain yes; numbers A n 3;"
        "scoped A scoped yes 4; end A; end A; start A apart 9; text A to apart 9; finish A 9"
    )
    assert only(recorded, "outer").args == {"to": "outer"}
    assert only(recorded, "inner").args == {"plain": "yes", "n": 3, "scoped": "yes"}
    assert only(recorded, "apart").args == {"to": "apart"}
    assert not recorded.counters()


@pytest.mark.parametrize(
    ("pattern", "shown"), [("%25s:%25d", "text:7"), ("%25s%25n", "%s%n"), ("%259$s", "%9$s")]
)
def test_formatted_metadata_never_obeys_a_dangerous_format(packed, pattern, shown):
    recorded = packed.record(f"begin A x; format A {pattern} text; end A")
    assert list(only(recorded, "x").args.values()) == [shown]


def test_a_named_frame_leaves_its_id_alone(driver):
    recorded = driver.record("frame A -; frame B first")
    # SEA's format has one record type for frames and regions, so a named frame reads as a region.
    named = "frame" if driver.output == "packed" else "region"
    assert [(task.kind, task.name) for task in recorded.tasks()] == [
        ("frame", "A"),
        (named, "first"),
    ]


def test_an_event_made_on_another_thread_honours_its_name_length(driver):
    task = only(driver.record("thread; event upload-and-more 6; done"), "upload")
    assert (task.kind, task.domain, task.finished) == ("event", "events", True)


def test_a_clock_domain_does_not_overflow(driver):
    recorded = driver.record(
        f"clock A long {10**9} 0 0 {20 * 10**9}; now; clock A early 1000 5 4 5"
    )
    assert only(recorded, "long").duration_ns == 20 * 10**9
    early = only(recorded, "early")
    assert early.duration_ns == 10**6
    assert 0 <= early.end_ns - driver.numbers()[0] < 10**10


def test_a_clock_of_frequency_zero_is_rejected(driver):
    recorded = driver.record("clock A x 0 0 1 2")
    assert finished(recorded) == {"x": 1}
    assert "frequency 0" in driver.result.stderr
    assert any("frequency 0" in warning for warning in recorded.warnings)


def test_a_reset_refreshes_every_clock_domain(driver):
    markers = driver.record("clocks A").markers()
    assert [marker.name for marker in markers] == ["before"] * 3 + ["after"] * 3
    assert markers[3].time_ns - markers[2].time_ns > 19_000_000


def test_the_same_track_twice_is_one_track(driver):
    recorded = driver.record(
        "track GPU q; begin A outer; track - -; task A host; track GPU q; task A inner; end A"
    )
    outer, inner = only(recorded, "outer"), only(recorded, "inner")
    assert outer.track == inner.track == events.Track("GPU", "q")
    assert (outer.finished, inner.depth, only(recorded, "host").track) == (True, 1, None)


def test_a_thread_keeps_its_latest_name(driver):
    recorded = driver.record("name first; task A x; name second")
    names = [event.name for event in recorded.events() if isinstance(event, events.ThreadName)]
    assert names[-1] == "second"


def test_an_ignored_thread_records_nothing(driver):
    assert finished(driver.record("thread; ignore; task A hidden; done; task A x")) == {"x": 1}


def test_a_sync_object_goes_through_its_life(driver):
    recorded = driver.record("lock 0x5000 pthread queue renamed")
    actions = [event.action for event in recorded.events() if isinstance(event, events.Sync)]
    assert actions == ["create", "prepare", "acquired", "releasing", "rename", "destroy"]


def test_a_function_names_its_task(driver):
    (task,) = driver.record("function A").tasks()
    assert "stack_probe" in task.name


def test_null_and_out_of_range_arguments_are_survived(driver):
    recorded = driver.record(
        "nulls; resume; out_of_range A odd; lock 1 - - -; name -; control __sea_cut -;"
        "text A - -; set - - 1; track - -; task A after"
    )
    assert finished(recorded)["after"] == 1
    assert {marker.scope for marker in recorded.markers() if marker.name == "odd"} == {"unknown"}
    assert len(driver.warnings) == len(set(driver.warnings))


def test_errno_is_left_alone(driver):
    assert len(driver.record("errno A first; errno A second").markers()) == 2


def test_more_domains_than_a_short_record_holds(packed):
    tasks = packed.record("repeat 1100; task d{i} x; done").tasks()
    assert [task.domain for task in tasks] == [f"d{number}" for number in range(1100)]
