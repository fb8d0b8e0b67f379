"""Matching and self time, in every format, against a plain model."""

import random
import statistics
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pyittbind import trace
from pyittbind.trace._live import LiveDecoder
from trace_files import packed, sea
from trace_files.packed import Packed

CALLS = st.lists(
    st.tuples(
        st.sampled_from(["begin", "begin", "end", "end", "open", "close", "annotate"]),
        st.sampled_from([100, 101, 102]),
        st.sampled_from(["a", "b"]),
        st.sampled_from(["x", "y", "日本"]),
        st.sampled_from([1, 7, 1000, 2**31]),
    ),
    min_size=1,
    max_size=120,
)


def play(calls, file, folder=None):
    """Writes the calls. Returns their tasks; a thread's innermost one gets the self time."""
    tasks, stacks, spans, now = [], {100: [], 101: [], 102: []}, [], 10
    file.thread().record(packed.MARKER, now, domain="a", name="start")
    if folder:
        folder.record("a/100", now, sea.MARKER, name="start", data=b"track")
    for call, tid, domain, name, pause in calls:
        thread, stack = file.thread(tid), stacks[tid]
        own = [task for task in stack if task["domain"] == domain]
        if (call in ("end", "annotate") and not own) or (call == "close" and not spans):
            continue
        now += pause
        for task in [*(one[-1] for one in stacks.values() if one), *spans]:
            task["self_ns"] += pause
        for task in tasks:
            task["duration_ns"] += 0 if task["finished"] else pause
        new = {"domain": domain, "name": name, "tid": tid, "start_ns": now, "args": {}}
        new |= {"duration_ns": 0, "self_ns": 0, "finished": False}
        if call == "begin":
            tasks.append(new | {"kind": "task", "depth": len(stack)})
            stack.append(tasks[-1])
            thread.begin(now, name, domain)
            written = (f"{domain}/{tid}", now, sea.BEGIN), {"name": name, "id": (now, 0)}
        elif call == "end":
            own[-1]["finished"] = True
            thread.end(now, **({} if own[-1] is stack[-1] else {"began": own[-1]["start_ns"]}))
            stack.remove(own[-1])
            written = (f"{domain}/{tid}", now, sea.END), {}
        elif call == "open":
            tasks.append(new | {"kind": "overlapped", "depth": 0})
            spans.append(tasks[-1])
            thread.record(packed.SPAN_BEGIN, now, type=1, began=now, domain=domain, name=name)
            written = (f"{domain}/{tid}", now, sea.OVERLAPPED_BEGIN), {"name": name, "id": (1, now)}
        elif call == "close":
            span = spans.pop(0)
            span["finished"] = True
            thread.record(packed.SPAN_END, now, type=1, began=span["start_ns"])
            id = (1, span["start_ns"])
            written = (f"{span['domain']}/{tid}", now, sea.OVERLAPPED_END), {"id": id}
        else:
            began, text = own[-1]["start_ns"], str(now).encode()
            own[-1]["args"][name] = str(now)
            fields = {"type": 9, "flags": packed.ON_TASK, "began": began}
            thread.record(packed.METADATA, now, text, domain=domain, name=name, **fields)
            fields = {"name": name, "id": (began, 0), "data": text}
            written = (f"{domain}/{tid}", began, sea.METADATA), fields
        if folder:
            folder.record(*written[0], **written[1])
    return tasks


def assert_same(found, expected):
    found = sorted(found, key=lambda task: task.start_ns)
    assert len(found) == len(expected)
    for task, model in zip(found, expected, strict=True):
        assert {key: getattr(task, key) for key in model} == model


@given(CALLS)
def test_packed_files_match_the_model(calls):
    file = Packed(chunk_size=150)
    expected = play(calls, file)
    random.Random(len(calls)).shuffle(file.chunks)
    with tempfile.TemporaryDirectory() as folder:
        opened = trace.open(file.save(Path(folder)))
        assert_same(opened.tasks(), expected)
        assert opened.warnings == []


@given(CALLS)
def test_the_live_stream_matches_the_model(calls):
    file = Packed(live=True)
    expected = play(calls, file)
    data, decoder = file.encoded(), LiveDecoder()
    split = 4096 + sum(40 + len(chunk["body"]) for chunk in file.chunks[: len(file.chunks) // 2])
    batches = [*decoder.batches(data[:split]), *decoder.batches(data[split:]), decoder.finish()]
    events = [event for batch in batches for event in batch]
    assert events[0].name == "start"
    assert_same([event for event in events if isinstance(event, trace.events.Task)], expected)


@settings(max_examples=60)
@given(CALLS)
def test_sea_folders_match_the_model(calls):
    with tempfile.TemporaryDirectory() as parent:
        # SEA's metadata has no time of its own, so a marker stands for the last event.
        folder = sea.Sea(Path(parent))
        expected = play(calls, Packed(), folder)
        last = max((task["start_ns"] + task["duration_ns"] for task in expected), default=10)
        folder.record("a/100", last, sea.MARKER, name="end", data=b"track")
        opened = trace.open(parent)
        assert_same(opened.tasks(), expected)
        assert opened.warnings == []


def test_children_with_their_own_timestamps_are_clipped_and_counted_once(tmp_path):
    file = Packed()
    thread = file.thread()
    thread.begin(1000, "parent")
    for call, (start, end) in enumerate([(1500, 1700), (900, 1100), (1600, 1800), (1950, 9000)]):
        thread.begin(1001 + 2 * call, "child", at=start)
        thread.end(1002 + 2 * call, at=end)
    thread.end(2000)
    (parent,) = trace.open(file.save(tmp_path)).select(name="parent").tasks()
    assert parent.self_ns == 1000 - 100 - 300 - 50


def test_a_task_that_ends_before_it_begins_has_no_duration_and_a_warning(tmp_path):
    file = Packed()
    file.thread().begin(10, "backwards", at=500)
    file.thread().end(20, at=400)
    opened = trace.open(file.save(tmp_path))
    assert [task.duration_ns for task in opened.tasks()] == [0]
    assert "end before they begin" in opened.warnings[0]


@pytest.mark.parametrize("given", ["begin", "end"])
@pytest.mark.parametrize(("early", "warnings"), [(200, 0), (2000, 1)])
def test_a_callers_time_may_be_a_little_off_the_threads_own(tmp_path, given, early, warnings):
    file = Packed()
    file.thread().begin(10_000, "brief", at=10_050 + early if given == "begin" else 0)
    file.thread().end(10_050, at=10_000 - early if given == "end" else 0)
    opened = trace.open(file.save(tmp_path))
    assert [task.duration_ns for task in opened.tasks()] == [0]
    assert len(opened.warnings) == warnings


def test_recursion_counts_self_time_once(tmp_path):
    file = Packed()
    for depth in range(5):
        file.thread().begin(100 + depth, "fib")
    for depth in range(5):
        file.thread().end(196 + depth)
    (row,) = trace.open(file.save(tmp_path)).report()["tasks"]
    assert (row["count"], row["total_ns"], row["self_ns"]) == (5, 100 + 98 + 96 + 94 + 92, 100)


def test_a_key_set_again_and_again_keeps_its_last_value(tmp_path):
    file = Packed()
    thread = file.thread()
    thread.begin(10, "loop")
    on_task = {"flags": packed.ON_TASK, "began": 10}
    thread.record(packed.METADATA, 11, b"once", name="first", type=9, **on_task)
    for text in (b"one", b"two"):
        thread.record(packed.METADATA, 11, text, name="%s", type=10, **on_task)
    for step in range(5000):
        thread.record(packed.METADATA, 12, step.to_bytes(8, "little"), name="i", type=1, **on_task)
    thread.end(20)
    (task,) = trace.open(file.save(tmp_path)).tasks()
    assert task.args == {"first": "once", "details": "one", "details 2": "two", "i": 4999}


@pytest.mark.parametrize(("count", "tolerance"), [(1000, 0), (300_000, 0.002)])
def test_quantiles_are_exact_for_few_tasks_and_close_for_many(tmp_path, count, tolerance):
    chance, file, now = random.Random(1), Packed(chunk_size=8000), 10
    durations = {"wide": [], "narrow": []}
    thread = file.thread()
    thread.begin(5, "all")
    for index in range(count):
        name = "wide" if index % 3 else "narrow"
        duration = int(chance.lognormvariate(10, 2 if index % 3 else 0.1))
        durations[name].append(duration)
        thread.task(now, now := now + duration, name)
    thread.end(now)
    rows = {row["name"]: row for row in trace.open(file.save(tmp_path)).report()["tasks"]}
    assert (rows["all"]["self_ns"], rows["all"]["median_ns"]) == (5, now - 5)
    for name, values in durations.items():
        values.sort()
        row = rows[name]
        assert (row["total_ns"], row["min_ns"], row["max_ns"]) == (
            sum(values),
            *values[:: len(values) - 1],
        )
        assert row["median_ns"] == pytest.approx(int(statistics.median(values)), tolerance)
        assert row["p99_ns"] == pytest.approx(values[-(-len(values) * 99 // 100) - 1], tolerance)
