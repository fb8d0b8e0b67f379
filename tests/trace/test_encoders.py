"""Exports and reports work on arrays, and must say the same as the events that Python decodes."""

import gzip
import json
from collections import Counter, defaultdict

import pytest

import browser
import harness
from pyittbind import trace
from pyittbind.trace import events
from pyittbind.trace._export import layout, work
from pyittbind.trace._read.values import json_safe
from trace_files import fuzz, packed, timelines
from trace_files.medley import TEXTS, medley
from trace_files.packed import Packed


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """It is long enough for two batches."""
    return trace.open(medley(1, 9000).save(tmp_path_factory.mktemp("medley")))


@pytest.fixture(params=[{}, {"name": ["plain", "don*"]}], ids=["whole", "selected"])
def opened(whole, request):
    return whole.select(**request.param)


def of_type(opened, event_type):
    return [event for event in opened.events() if type(event) is event_type]


def exported(opened, path):
    opened.export(path)
    return path


def chrome_events(opened, folder):
    data = exported(opened, folder / "t.json").read_bytes()
    return json.loads(data, parse_constant=fuzz.refuse_constant)["traceEvents"]


def own(args):
    """Leaves out the arguments that the timeline adds."""
    added = ("itt.", "child_of", "parent_of", "sibling_of", "dependent_on")
    return {key: value for key, value in args.items() if not key.startswith(added)}


@pytest.mark.parametrize("at_once", [100, 10**6], ids=["large", "small"])
def test_chrome_json_has_every_value(opened, tmp_path, monkeypatch, at_once):
    monkeypatch.setattr(layout, "_SLICES_AT_ONCE", at_once)
    drawn = chrome_events(opened, tmp_path)
    at = {round(one["ts"] * 1000): one for one in drawn if one["ph"] in "XBiC"}
    bars = {round(one["ts"] * 1000): one for one in drawn if one["ph"] in "XB"}
    assert opened.tasks()
    for task in opened.tasks():
        bar = bars[task.start_ns]
        # As text, so that 1.0 differs from 1 and the order counts.
        assert repr((bar["name"], own(bar.get("args", {})))) == repr(
            (task.name, json_safe(task.args))
        )
    for one in of_type(opened, events.Histogram):
        assert at[one.time_ns]["args"] == json_safe({"x": one.x, "y": one.y})
    for one in opened.counters():
        assert repr(at[one.time_ns]["args"]["value"]) == repr(json_safe(one.value))
    for one in of_type(opened, events.Allocation):
        assert at[one.time_ns]["args"] == {"value": one.bytes_in_use}
    for one in opened.markers():
        assert (at[one.time_ns]["name"], at[one.time_ns]["cat"]) == (one.name, one.domain)


def perfetto_value(annotation):
    if annotation.array_values:
        return tuple(map(perfetto_value, annotation.array_values))
    return getattr(annotation, annotation.WhichOneof("value"))


def as_perfetto_shows(value):
    if isinstance(value, tuple):
        return tuple(map(as_perfetto_shows, value)) or ""
    if isinstance(value, bytes):
        return value.hex()
    return str(value) if isinstance(value, int) and value >= 2**63 else value


def test_perfetto_has_every_argument_and_is_the_same_gzipped(opened, tmp_path):
    path = exported(opened, tmp_path / "t.pftrace")
    compressed = exported(opened, tmp_path / "t.pftrace.gz").read_bytes()
    assert gzip.decompress(compressed) == path.read_bytes()
    begins = {
        packet.timestamp: packet.track_event.debug_annotations
        for packet in timelines.perfetto_packets(path)
        if packet.track_event.type == packet.track_event.TYPE_SLICE_BEGIN
    }
    for task in opened.tasks():
        shown = own({one.name: perfetto_value(one) for one in begins[task.start_ns]})
        assert repr(shown) == repr({key: as_perfetto_shows(one) for key, one in task.args.items()})


def test_arrow_spells_arguments_as_python_does(opened):
    harness.need_modules("pyarrow")
    table = opened.to_arrow()
    table.validate(full=True)
    assert table.sort_by("start_ns")["args"].to_pylist() == [
        json.dumps(json_safe(task.args), ensure_ascii=False) if task.args else None
        for task in opened.tasks()
    ]


def test_a_report_adds_up_the_events(opened):
    def series(event_type):
        found = defaultdict(list)
        for event in of_type(opened, event_type):
            found[event.domain, event.name].append(event)
        assert found
        return found.items()

    def rows(section, figures):
        return {(r["domain"], r["name"]): [r[f] for f in figures.split()] for r in report[section]}

    def extremes(samples):
        numbers = [one.value for one in samples if one.value == one.value]
        return json_safe([len(samples), min(numbers), max(numbers), samples[-1].value])

    def heap(blocks):
        sizes = [one.size for one in blocks if one.action == "allocate"]
        in_use = [one.bytes_in_use for one in blocks]
        return [len(sizes), len(blocks) - len(sizes), sum(sizes), in_use[-1], max(in_use)]

    report = opened.report()
    assert rows("markers", "count") == {key: [len(found)] for key, found in series(events.Marker)}
    assert rows("counters", "count min max last") == {
        key: extremes(found) for key, found in series(events.CounterSample)
    }
    assert rows("heap", "allocations frees allocated_bytes live_bytes peak_bytes") == {
        key: heap(found) for key, found in series(events.Allocation)
    }
    assert rows("histograms", "count y") == {
        key: [len(found), list(found[-1].y)] for key, found in series(events.Histogram)
    }


def test_a_heap_function_is_selected_by_its_name(tmp_path):
    file = Packed()
    for time, name in enumerate(["pool", "arena"], 1):
        file.thread().record(packed.HEAP, time, name=name, domain="app", value=8, bytes=8)
    assert [one.name for one in trace.open(file.save(tmp_path)).select(name="pool").events()] == [
        "pool"
    ]


def test_a_marker_gets_its_threads_metadata_and_its_own_arrows(tmp_path):
    file = Packed()
    thread, text = file.thread(), {"type": 9, "value": 5}
    thread.record(packed.METADATA, 5, b"early", name="note", **text)
    thread.task(10, 20, "a", id1=1)
    thread.task(30, 40, "b", id1=2)
    thread.record(packed.MARKER, 50, name="other", type=3, id1=4)
    thread.record(packed.MARKER, 50, name="done", type=3, id1=3)
    file.thread(101).record(packed.METADATA, 55, b"elsewhere", name="note", **text)
    thread.record(packed.METADATA, 60, b"ours", name="note", **text)
    for tail in (1, 2):
        thread.record(packed.RELATION, 70, type=1, id1=3, other1=tail)
    drawn = chrome_events(trace.open(file.save(tmp_path)), tmp_path)
    assert sorted((one["name"], *one["args"].items()) for one in drawn if one["ph"] == "i") == [
        ("done", ("note", "ours"), ("dependent_on", "a, b")),
        ("note", ("value", "early")),
        ("note", ("value", "elsewhere")),
        ("other",),
    ]


def test_a_task_that_spans_many_cuts_has_each_arrow_once(tmp_path):
    file = Packed()
    thread = file.thread()
    thread.begin(1, "main", id1=1)
    for epoch in range(1, 21):
        now = 100 * epoch
        file.definitions.record(packed.CUT, now, b"train" if epoch % 2 else b"validate")
        thread.task(now + 10, now + 20, "epoch", id1=epoch + 1)
        thread.record(packed.RELATION, now + 30, type=5, id1=epoch + 1, other1=1)
    thread.end(5000)
    part = trace.open(file.save(tmp_path)).select(cut="train")
    slices = timelines.slices(exported(part, tmp_path / "t.pftrace"))
    assert Counter((one.name, len(one.arrows)) for one in slices) == {
        ("main", 1): 10,
        ("epoch", 1): 10,
    }


@pytest.mark.parametrize("name", ["t.pftrace.gz", "t.json"])
@pytest.mark.extras
def test_the_real_ui_shows_awkward_texts_as_they_are(tmp_path, name):
    file, texts = Packed(), [text for text in TEXTS if text and "bad" not in text]
    for index, text in enumerate(texts, 1):
        thread, now = file.thread(), 100 * index
        thread.begin(now, text, text)
        on_task = {"began": now, "flags": packed.ON_TASK}
        thread.record(packed.METADATA, now + 1, text.encode(), name="text", type=9, **on_task)
        thread.end(now + 2)
    with browser.timeline(exported(trace.open(file.save(tmp_path)), tmp_path / name)) as ui:
        assert ui.import_errors() == {}
        shown = ui.query(
            "select name, category, display_value from slice join args using (arg_set_id) "
            "where key like '%.text' order by ts"
        )
        assert [tuple(row.values()) for row in shown] == [(text,) * 3 for text in texts]


def test_json_needs_no_escape_that_stops_perfetto(whole, tmp_path):
    data = exported(whole, tmp_path / "t.json").read_text("utf-8")
    assert '"donn\u00e9es"' in data
    assert r'"C:\\data\u005c"' in data
    assert r'\\"' not in data.replace(r"\\\"", "")


@pytest.mark.parametrize(
    ("kind", "distinct_names", "is_quick"),
    [(packed.GROUP, 1, True), (packed.RELATION, 1, False), (packed.GROUP, 2000, False)],
)
def test_the_work_of_a_timeline_is_more_than_its_size(
    tmp_path, monkeypatch, kind, distinct_names, is_quick
):
    monkeypatch.setattr(work, "_LIMIT", 20_000)
    file = Packed()
    for time in range(2000):
        padding = b"" if distinct_names > 1 else bytes(32)
        file.thread().record(kind, time + 1, padding, name=str(time % distinct_names), id1=1)
    opened = trace.open(file.save(tmp_path))
    assert 130_000 < opened.size < 180_000
    assert trace.has_quick_timeline(opened) == is_quick
