"""The collector's own begin calls, and spans and counters that several threads use."""

import signal

import pytest

from collector.driving import SANITIZER, finished, only, unfinished
from trace_files import packed as layout


def returned(driver):
    """Returns the (began, tid) that each `enter` printed."""
    numbers = driver.numbers()
    return list(zip(numbers[::2], numbers[1::2], strict=True))


def test_every_kind_is_annotated_and_ended_by_itts_calls(driver):
    recorded = driver.record(
        "enter_plain A plain; text A k 0; enter A nested 0 g1; text A k 1; end A; end A;"
        "enter A overlapped 1 g2 g1; enter A region 2 g3; enter A frame 3 g4;"
        "text A k 2 g2; text A k 3 g3; text A k 4 g4; finish A g2; region_end A g3; frame_end A g4"
    )
    names = ["plain", "nested", "overlapped", "region", "frame"]
    assert finished(recorded) == dict.fromkeys(names, 1)
    for value, name in enumerate(names):
        assert only(recorded, name).args == {"k": str(value)}
    assert only(recorded, "overlapped").parent == only(recorded, "nested").id


@pytest.mark.parametrize("other", [{}, {"INTEL_SEA_SAVE_TO": "sea/pid"}], ids=["short", "long"])
def test_a_begin_names_the_task_that_it_lies_within(packed, records, other):
    packed.run(
        "enter_plain A first; enter_plain A task; enter A span 1 g1 - task;"
        "enter A rest 1 g2 - task 1; enter A nested 0 - g1 span 1; thread; enter A far 0 - - task;"
        "done; track - lane; enter_plain A on_track; enter A inner 0 - - on_track",
        **other,
    )
    begins, refs = records(packed.out), returned(packed)
    assert refs == [(one.time, one.tid if one.kind == layout.TASK_BEGIN else 0) for one in begins]
    none, (_, task, span, _, _, _, on_track, _) = (0, 0), refs
    within = [(begin.within, begin.within_tid) for begin in begins]
    assert within == [none, none, task, task, span, task, none, on_track]
    assert [begin.flags for begin in begins] == [0, 0, 0, layout.CONTINUES, 0, 0, 0, 0]


def test_a_task_that_is_not_recorded_has_no_reference(packed):
    recorded = packed.record(
        "begin A outer; pause; enter_plain A x; enter A x 0 g1; enter A x 1 g2; resume;"
        "end A; end A; finish A g2; enter Off x 2; enter A x 7",
        PYITTBIND_EXCLUDE="Off",
    )
    assert returned(packed) == [(0, 0)] * 5
    assert (finished(recorded), unfinished(recorded)) == ({"PAUSE": 1}, ["outer"])


def test_a_ring_repeats_what_the_oldest_begins_lie_within(packed, records):
    packed.run(
        "enter A span 1 g1; enter A task 0 - - span; enter A rest 1 g2 - task 1;"
        "repeat 300; start A newer 9{i}; done; repeat 60000; region A x g3; done; raise 9",
        PYITTBIND_RING_SIZE="1M",
        status=-signal.SIGKILL,
    )
    span, task, rest = returned(packed)
    begins = {one.began: one for one in records(packed.out) if one.flags & layout.CARRIED}
    kept = [(one.within, one.within_tid, one.flags) for one in (begins[task[0]], begins[rest[0]])]
    assert kept == [(*span, layout.CARRIED), (*task, layout.CARRIED | layout.CONTINUES)]


def test_large_data_fits_after_the_most_repeated_begins(packed):
    recorded = packed.record(
        "enter A root 0; repeat 256; enter A x 0 g1{i} - root; enter A y 1 g2{i} - root 1; done;"
        "blob A big 100000; end A",
        INTEL_SEA_RING=100,
    )
    assert [len(task.args["big"]) for task in recorded.tasks() if task.finished] == [100_000]


each_kind_of_span = pytest.mark.parametrize(
    ("begin", "end"),
    [
        ("start A x 5", "finish A 5"),
        ("region_begin A x 5", "region_end A 5"),
        ("frame_begin A 5", "frame_end A 5"),
        ("event_start x", "event_end x"),
    ],
)


@each_kind_of_span
def test_threads_that_share_an_id_are_read_with_their_own_ends(driver, begin, end):
    recorded = driver.record(f"{begin}; thread; {begin}; done; {end}; marker A between; {end}")
    (first, second), (between,) = recorded.tasks(), recorded.markers()
    assert first.tid == first.pid != second.tid and first.finished and second.finished
    assert first.end_ns < between.time_ns < second.end_ns


@each_kind_of_span
# After 15 other threads, the next one shares the main thread's part of the table.
@pytest.mark.parametrize("between", [0, 15])
def test_an_end_prefers_its_own_thread_and_then_the_latest(packed, records, begin, end, between):
    others = f"repeat {between}; thread; finish A 77; done; done"
    packed.run(f"{begin}; {others}; repeat 3; thread; {begin}; done; done; repeat 5; {end}; done")
    found = records(packed.out)
    began = [one.began for one in found if one.kind == layout.SPAN_BEGIN]
    ended = [one.began for one in found if one.kind == layout.SPAN_END]
    assert ended == [began[0], began[3], began[2], began[1]]


def test_an_argument_prefers_its_own_threads_span(driver):
    recorded = driver.record(
        "start A mine 5; thread; start A theirs 5; done; text A k 1 5;thread; text A k 2 5; done"
    )
    assert [only(recorded, name).args for name in ("mine", "theirs")] == [{"k": "1"}, {"k": "2"}]


def test_a_track_is_one_stack_for_all_threads(packed):
    recorded = packed.record("track - t; begin A outer; thread; track - t; begin A in; done; end A")
    assert (finished(recorded), unfinished(recorded)) == ({"in": 1}, ["outer"])


def test_threads_that_end_each_others_spans(packed, records):
    work = "repeat 1500; start A x g{i}; number A k 1 1 g{i}; region A y 5; done"
    taker = "repeat 1500; number A k 1 2 g{i}; finish A g{i}; done"
    packed.run(
        f"repeat 18; spawn; {work}; done; done; repeat 3; spawn; {taker}; done; done; join;"
        f"repeat 18; {taker}; done"
    )
    began, still_open = set(), {}
    for record in records(packed.out):
        if record.kind == layout.SPAN_BEGIN:
            assert record.began not in began
            began.add(record.began)
            still_open[record.began] = record
        elif record.kind == layout.SPAN_END:
            begin = still_open.pop(record.began)
            assert begin.type != layout.REGION or begin.tid == record.tid
        elif record.flags & layout.ON_SPAN:
            assert record.began in still_open
    assert (len(began), still_open) == (2 * 18 * 1500, {})


def test_a_counters_samples_merge_in_the_order_of_their_values(packed):
    recorded = packed.record("repeat 4; spawn; repeat 20000; add A n 1; done; done; done; join")
    assert [sample.value for sample in recorded.counters()] == list(range(1, 80_001))


def test_a_child_ends_none_of_its_parents_spans(packed):
    recorded = packed.record(
        "start A parents g1; fork; start A childs g2; text A k v g1; finish A g1; finish A g2;"
        "done; wait"
    )
    assert (finished(recorded), unfinished(recorded)) == ({"childs": 1}, ["parents"])
    assert [type(event).__name__ for event in recorded.events()].count("Metadata") == 0


@pytest.mark.unsanitized  # A sanitizer's allocator can deadlock in such a child.
def test_a_fork_while_other_threads_use_spans_and_counters(packed):
    # Ending a span that is not open visits every thread's part of the table.
    busy = "start A x g1; add A n 1; frame A named; finish A g1; finish A g2"
    recorded = packed.record(
        f"repeat 3; spawn; for 0.5; {busy}; done; done; done;"
        f"repeat 60; fork; {busy}; task A child; _exit 0; done; sleep 0.005; done; wait; join"
    )
    assert recorded.select(name="child").report()["count"] == 60


@pytest.mark.skipif(bool(SANITIZER), reason="a million spans take too long")
@pytest.mark.parametrize("leak", ["start A leak 5", "start A leak 5{i}"])
@pytest.mark.slow
def test_past_the_limit_of_open_spans_the_oldest_and_other_threads_are_kept(packed, leak):
    recorded = packed.record(
        f"start A first 1; repeat 1000010; {leak}; done; finish A 1;"
        "thread; start A other 2; start A other 3; finish A 2; finish A 3; done"
    )
    (warning,) = packed.warnings
    assert "more than 1,000,000" in warning
    assert finished(recorded.select(name=["first", "other"])) == {"first": 1, "other": 2}
