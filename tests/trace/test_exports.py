"""Every export format, read back by the libraries and the UI that users have."""

import gzip
import json
import math
import os
import random
import re
import struct

import pytest

import browser
import harness
from pyittbind import Error, trace
from pyittbind.trace._export import layout
from pyittbind.trace._export.timeline import Timeline
from trace_files import fuzz, packed, timelines
from trace_files.packed import Packed
from trace_files.timelines import perfetto_packets


@pytest.fixture
def everything(tmp_path):
    (tmp_path / "kept.itt").write_bytes(fuzz.kept_trace(1))
    return trace.open(tmp_path)


def exported(opened, path):
    opened.export(path)
    return path


def perfetto_slices(path):
    """(name, start, duration) of each slice."""
    return sorted(one[:3] for one in timelines.slices(path))


def task_slices(opened):
    # On a busy machine, exit can take so long that the open tasks are drawn with an end.
    source = opened._source
    has_end = Timeline(source, None).ends_open_tasks(source.recordings[0])
    tasks = opened.tasks()
    return sorted(
        (t.name, t.start_ns, t.duration_ns if t.finished or has_end else -1) for t in tasks
    )


def tangled(folder, host="node", anchor=(1, 10**18)):
    """Tasks that cross each other, share their starts and ends, or have no length."""
    chance, file, base = (
        random.Random(4),
        Packed(host=host, anchor=anchor, chunk_size=8000),
        anchor[0],
    )
    file.definitions.record(packed.TRACK, 1, index=1, name="queue", value="GPU")
    thread, now = file.thread(), base
    thread.begin(now, "never ends")
    for index in range(150):
        now += 100
        start, end = sorted(base + 50 * chance.randrange(1, 300) for _ in range(2))
        thread.begin(now, f"a{index}", "a")
        thread.begin(now + 1, f"b{index}", "b")
        thread.end(now + 2, began=now)
        thread.end(now + 3)
        thread.begin(now + 4, f"timed{index}", at=start)
        thread.begin(now + 5, f"tied{index}", at=start)
        thread.end(now + 6, at=chance.choice((start, end)))
        thread.end(now + 7, at=end)
        span = {"type": index % 5, "track": int(index % 5 == 0), "began": now + 8}
        thread.record(packed.SPAN_BEGIN, now + 8, name=f"span{index}", domain="a", at=start, **span)
        thread.record(packed.SPAN_END, now + 9, at=end, **span)
    return trace.open(file.save(folder))


@pytest.mark.parametrize("at_once", [10, 10**6], ids=["large", "small"])
def test_perfetto_keeps_every_tasks_times(tmp_path, monkeypatch, at_once):
    monkeypatch.setattr(layout, "_SLICES_AT_ONCE", at_once)
    opened = tangled(tmp_path)
    assert perfetto_slices(exported(opened, tmp_path / "t.pftrace")) == task_slices(opened)


def test_a_window_of_a_large_trace_keeps_parents_around_their_children(tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "_SLICES_AT_ONCE", 10)
    file = Packed(chunk_size=8000)
    thread = file.thread()
    thread.begin(10, "outer")
    thread.begin(20, "inner")
    for start in range(1000, 100_000, 10):
        thread.task(start, start + 5, "leaf")
    thread.end(200_000)
    thread.end(300_000)
    window = trace.open(file.save(tmp_path)).select(start=490e-9)
    slices = perfetto_slices(exported(window, tmp_path / "t.pftrace"))
    ends = {name: start + duration for name, start, duration in slices}
    assert (len(slices), ends["inner"], ends["outer"]) == (9902, 200_000, 300_000)


def test_perfetto_keeps_numbers_exact(everything, tmp_path):
    events = [
        one.track_event for one in perfetto_packets(exported(everything, tmp_path / "t.pftrace"))
    ]
    args = {one.name: one for event in events for one in event.debug_annotations}
    assert (args["exact"].string_value, args["raw"].string_value) == (str(2**64 - 1), "00ff")
    assert [item.int_value for item in args["shape"].array_values] == [8, 3]
    assert math.isnan(args["bad"].double_value)
    assert -(2**53) - 1 in [event.counter_value for event in events]
    doubles = [event.double_counter_value for event in events if event.double_counter_value]
    assert str(doubles[:5]) == "[0.5, nan, inf, -inf, 0.25]"


@pytest.mark.parametrize("name", ["t.pftrace", "t.json.gz"])
@pytest.mark.extras
def test_the_real_ui_shows_everything(everything, tmp_path, name):
    (wall,) = struct.unpack_from("<Q", (tmp_path / "kept.itt").read_bytes(), 32)
    origin = 30 * 10**15  # A year of uptime.
    tangled(tmp_path, "one", (origin + 10**14, wall))
    tangled(tmp_path, "two", (10**9, wall))
    opened = trace.open(tmp_path)
    with browser.timeline(exported(opened, tmp_path / name)) as ui:

        def column(sql):
            return [next(iter(row.values())) for row in ui.query(sql)]

        assert ui.import_errors() == {}
        shown = ui.query("select name, cast(ts as text) ts, dur from slice")
        names = {task.name for task in opened.tasks()}
        shift = origin if "json" in name else 0
        slices = [
            (row["name"], int(row["ts"]) + shift, row["dur"])
            for row in shown
            if row["name"] in names
        ]
        assert sorted(slices) == task_slices(opened)
        assert {"wait mutex: queue lock", "hold mutex: queue lock", "sizes", "batch", "epoch"} <= {
            row["name"] for row in shown
        }
        arrows = "select a.name || ' ' || b.name from flow, slice a, slice b"
        assert column(f"{arrows} where a.id = slice_out and b.id = slice_in") == ["produce consume"]
        assert sorted(column("select name from process where name is not null")) == [
            "example: python everything.py",
            "one: solver --fast",
            "two, pid 100: solver --fast",
        ]
        assert {"main", "worker"} <= set(column("select name from thread"))
        heap = "select value from counter c, counter_track t where t.id = c.track_id"
        assert column(f"{heap} and t.name like 'pool: bytes in use%'") == [100, 150, 50]
        values = column("select display_value from args")
        assert {"8x3x32x32", "val", "produce", "batch"} <= set(values)


def test_chrome_json_is_strict_and_the_same_gzipped(everything, tmp_path):
    data = exported(everything, tmp_path / "t.json").read_bytes()
    assert gzip.decompress(exported(everything, tmp_path / "t.json.gz").read_bytes()) == data
    events = json.loads(data, parse_constant=fuzz.refuse_constant)["traceEvents"]
    values = [event["args"]["value"] for event in events if event["name"] in ("loss", "huge")]
    assert values == [0.5, "NaN", "Infinity", "-Infinity", 0.25, 2**64 - 1]
    (outer,) = (event["args"] for event in events if event["name"] == "outer")
    assert (outer["exact"], outer["bad"]) == (2**64 - 1, "NaN")


def test_an_arrow_takes_the_nearest_task_of_a_reused_id(tmp_path):
    file = Packed()
    thread = file.thread()
    for start, name in ((100, "old"), (200, "recent")):
        thread.task(start, start + 10, name, id1=1)
    thread.record(packed.RELATION, 300, type=5, id1=2, other1=1)
    thread.record(packed.RELATION, 300, type=2, id1=8, other1=9)
    thread.task(400, 410, "child", id1=2)
    events = json.loads(exported(trace.open(file.save(tmp_path)), tmp_path / "t.json").read_text())
    by_phase = {event["ph"]: event for event in events["traceEvents"]}
    assert (by_phase["s"]["ts"], by_phase["f"]["ts"]) == (0.2, 0.4)
    assert by_phase["X"]["args"] == {"child_of": "recent", "itt.id": "2:0"}
    assert (by_phase["i"]["name"], by_phase["i"]["args"]["tail"]) == ("sibling_of", "9:0")


def test_a_runtimes_frames_and_sync_objects_take_few_rows(tmp_path):
    file = Packed()
    thread = file.thread()
    thread.task(1, 5, "mine")
    for index in range(1, 300):
        now, frame = 100 * index, {"type": packed.FRAME, "domain": f"loop{index}$omp$parallel"}
        thread.record(packed.SYNC, now, address=index, name=f"tbb {index}")
        thread.record(packed.SYNC, now, address=index, type=4)
        thread.record(packed.SPAN_BEGIN, now, began=now, **frame)
        thread.record(packed.SPAN_END, now + 50, began=now, **frame)
    opened = trace.open(file.save(tmp_path))
    packets = perfetto_packets(exported(opened, tmp_path / "t.pftrace"))
    assert sum(packet.HasField("track_descriptor") for packet in packets) == 3
    lines = str(opened.summary()).splitlines()
    assert lines[5].startswith("mine")
    assert len(lines) < 40


def test_flame_graphs_hold_self_times_and_names_stay_one_frame(tmp_path):
    file = Packed()
    file.thread().begin(10, "a;b")
    file.thread().task(20, 50, "line\nbreak")
    file.thread().task(60, 65, "")
    file.thread().end(110)
    opened = trace.open(file.save(tmp_path))
    parent = "a\N{FULLWIDTH SEMICOLON}b"
    assert exported(opened, tmp_path / "t.folded").read_text("utf-8").splitlines() == [
        f"{parent} 65",
        f"{parent};line\\nbreak 30",
        f"{parent};(unnamed) 5",
    ]
    document = json.loads(exported(opened, tmp_path / "t.speedscope.json").read_text())
    (profile,) = document["profiles"]
    assert [frame["name"] for frame in document["shared"]["frames"]] == ["a;b", "line\nbreak", ""]
    assert (profile["samples"], profile["weights"]) == ([[0], [0, 1], [0, 2]], [65, 30, 5])


def test_parquet_and_arrow_hold_the_tasks(everything, tmp_path):
    harness.need_modules("pyarrow", "pandas", "polars")
    import polars
    import pyarrow.parquet

    table = everything.to_arrow()
    assert pyarrow.parquet.read_table(exported(everything, tmp_path / "t.parquet")) == table
    shared = [name for name in trace.events.Task._fields if name in table.column_names][:-2]
    assert sorted(tuple(row.values()) for row in table.select(shared).to_pylist()) == sorted(
        task[: len(shared)] for task in everything.tasks()
    )
    frame = table.to_pandas().set_index("name")
    assert (frame.thread["consume"], frame.track["kernel"]) == ("worker", "queue 0")
    assert json.loads(frame.args["outer"])["exact"] == 2**64 - 1
    assert len(polars.from_arrow(table)) == 13
    assert everything.select(name="nothing").to_arrow().schema == table.schema


@pytest.mark.parametrize("library", ["duckdb", "dask"])
def test_the_documented_queries_find_the_slow_rank(tmp_path, monkeypatch, library):
    harness.need_modules("pyarrow", "pandas", library)
    (tmp_path / "tasks").mkdir()
    for rank in range(3):
        file = Packed(host=f"node{rank}", rank=rank)
        for start in (10, 1000):
            file.thread().task(start, start + (500 if rank == 1 else 100 + rank), "solve")
        trace.open(file.save(tmp_path)).export(tmp_path / "tasks" / f"{rank}.parquet")
    page = (harness.ROOT / "docs" / "python-traces.md").read_text("utf-8")
    (code,) = (one for one in re.findall(r"```python\n(.*?)```", page, re.S) if library in one)
    monkeypatch.chdir(tmp_path)
    exec(code, found := {})
    assert found["by_rank"][["rank", "duration_ns"]].values.tolist() == [
        [1, 1000],
        [2, 204],
        [0, 200],
    ]


def test_a_descriptor_that_appends_to_a_file_keeps_what_was_there(everything, tmp_path):
    with (tmp_path / "log").open("a") as log:
        print("earlier", file=log, flush=True)
        everything.export(f"/dev/fd/{log.fileno()}", format="folded")
    expected = exported(everything, tmp_path / "t.folded").read_text()
    assert (tmp_path / "log").read_text() == "earlier\n" + expected


def test_output_appears_whole_or_not_at_all(everything, tmp_path):
    def interrupt(done, total):
        if any(tmp_path.glob(".*.partial")):
            raise KeyboardInterrupt

    (target := tmp_path / "t.json").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        trace.open(tmp_path, progress=interrupt).export(target)
    with pytest.raises(Error, match="recording itself"):
        everything.export(tmp_path / "kept.itt", format="chrome")
    assert (sorted(os.listdir(tmp_path)), target.read_text()) == (["kept.itt", "t.json"], "old")

    previous = os.umask(0o027)
    try:
        assert exported(everything, target).stat().st_mode & 0o777 == 0o640
    finally:
        os.umask(previous)
