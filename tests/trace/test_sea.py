"""Folders as the original SEA collector writes them."""

import json
import struct
import tarfile
from collections import Counter

import pytest

import harness
from pyittbind import trace
from pyittbind.trace import events
from trace_files import sea
from trace_files.sea import Sea

SAMPLES = harness.ROOT.parent / "shared" / "samples"


def of_type(opened, event_type):
    return [event for event in opened.events() if isinstance(event, event_type)]


def spans(opened):
    return [(task.name, task.start_ns, task.end_ns) for task in opened.tasks()]


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="needs traces from the original collector")
def test_the_originals_sample_reads_as_described(tmp_path):
    with tarfile.open(SAMPLES / "sea-sample-a.tar.gz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (tmp_path / member.name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / member.name).write_bytes(archive.extractfile(member).read())
    wanted = json.loads((SAMPLES / "sea-sample-a.json").read_text())
    opened = trace.open(tmp_path / "sample-a")
    tasks = opened.tasks()

    def named(row):
        name = row.get("task") or row["name"] or row["domain"]
        return [task for task in tasks if (task.domain, task.name) == (row["domain"], name)]

    assert opened.warnings == []
    assert all(task.finished and not task.began_before_window for task in tasks)
    assert len(tasks) == sum(row["count"] for row in wanted["tasks"] + wanted["frames"])
    for row in wanted["tasks"]:
        kind = "task" if row["kind"] == "nested" else row["kind"]
        assert [task.kind for task in named(row)] == [kind] * row["count"]
        if "durations_ns" in row:
            assert [task.duration_ns for task in named(row)] == row["durations_ns"]
    for row in wanted["frames"]:
        assert len(named(row)) == row["count"]
    for row in wanted["metadata"]:
        assert named(row)[0].args == row["values"]
    for row in wanted["tracks"]:
        on_track = {task.name for task in tasks if task.track == (row["group"], row["name"])}
        assert sorted(on_track) == row["tasks"]
    assert sorted(one.name for one in of_type(opened, events.ThreadName)) == wanted["thread_names"]
    words = {"process": "track_group", "thread": "track", "global": "global"}
    assert wanted["markers"] == [
        {"domain": one.domain, "name": one.name, "scope": words[one.scope]}
        for one in opened.markers()
    ]
    for row in wanted["counters"]:
        samples = opened.select(domain=row["domain"], name=row["name"]).counters()
        assert [sample.value for sample in samples] == row["values"]
    assert wanted["relations"] == [
        {"domain": one.domain, "name": one.name, "head": list(one.head), "tail": list(one.tail)}
        for one in of_type(opened, events.Relation)
    ]
    (lock,), syncs = wanted["sync_objects"], of_type(opened, events.Sync)
    assert [f"state={one.action}" for one in syncs[1:-1]] == lock["states"]
    assert (syncs[0].action, syncs[-1].action) == ("create", "destroy")
    assert {(f"mutex:{one.type}:{one.name}", one.address) for one in syncs} == {
        (lock["name"], lock["id"][0])
    }
    assert opened.cuts == wanted["cuts"]


def test_ring_files_are_ordered_by_time_and_ends_without_begins_are_shown(tmp_path):
    folder = Sea(tmp_path)
    folder.record("d/100-1", 100, sea.BEGIN, name="spanning", id=(1, 0))
    folder.record("d/100-0", 100, sea.METADATA, name="late", id=(1, 0), value=2.5)
    folder.record("d/100-0", 200, sea.END)
    folder.record("d/100-0", 250, sea.END)
    folder.record("d/100-0", 260, sea.OVERLAPPED_END, id=(9, 9))
    tasks = trace.open(folder.folder).tasks()
    assert [(task.name, task.end_ns, task.self_ns, task.began_before_window) for task in tasks] == [
        ("spanning", 200, 100, False),
        ("(began before the window)", 250, 50, True),
        ("(began before the window)", 260, 160, True),
    ]
    assert tasks[0].args == {"late": 2.5}


@pytest.mark.parametrize("begin", [sea.OVERLAPPED_BEGIN, sea.FRAME_BEGIN])
@pytest.mark.parametrize("track", [None, -1])
def test_threads_that_share_an_id_keep_their_own_ends_and_metadata(tmp_path, begin, track):
    folder = Sea(tmp_path)
    for tid, start in ((100, 100), (101, 260)):
        folder.record(f"d/{tid}", start, begin, name="x", id=(7, 8), tid=track)
        folder.record(f"d/{tid}", start + 170, sea.MARKER, name="m")
        folder.record(f"d/{tid}", start, sea.METADATA, name="k", id=(7, 8), value=tid, tid=track)
        folder.record(f"d/{tid}", start + 200, begin + 1, id=(7, 8), tid=track)
    opened = trace.open(tmp_path)
    assert spans(opened) == [("x", 100, 300), ("x", 260, 460)]
    assert [task.args for task in opened.tasks()] == [{"k": 100}, {"k": 101}]


def test_an_end_without_a_begin_of_its_own_prefers_its_track_and_then_the_latest(tmp_path):
    folder = Sea(tmp_path)
    folder.record("d/100", 10, sea.FRAME_BEGIN, name="on track", tid=-1)
    folder.record("d/102", 20, sea.FRAME_BEGIN, name="early")
    folder.record("d/101", 30, sea.FRAME_BEGIN, name="late")
    for time, track in ((40, -1), (50, None), (60, None)):
        folder.record("d/103", time, sea.FRAME_END, tid=track)
    assert spans(trace.open(tmp_path)) == [
        ("on track", 10, 40),
        ("early", 20, 60),
        ("late", 30, 50),
    ]


@pytest.mark.parametrize("begin", [sea.OVERLAPPED_BEGIN, sea.FRAME_BEGIN])
def test_an_end_whose_begin_a_ring_overwrote_leaves_other_threads_alone(tmp_path, begin):
    folder = Sea(tmp_path)
    scope_id = (7, folder.handle("x"))
    folder.record("d/100-0", 100, begin, name="x", id=scope_id)
    folder.record("d/101-1", 110, begin + 1, id=scope_id)
    folder.record("d/100-0", 300, begin + 1, id=scope_id)
    tasks = trace.open(tmp_path).tasks()
    assert [(task.tid, task.end_ns, task.began_before_window) for task in tasks] == [
        (100, 300, False),
        (101, 110, True),
    ]


@pytest.mark.parametrize("ring", ["", "-0"])
def test_cuts_come_from_the_files_names(tmp_path, ring):
    folder = Sea(tmp_path)
    folder.record(f"d/100{ring}", 100, sea.BEGIN, name="run")
    folder.record(f"d/100!epoch-1{ring}", 200, sea.MARKER, name="m", data=b"track")
    folder.record(f"d/100!end{ring}", 300, sea.MARKER, name="m", data=b"track")
    folder.record(f"d/100!end{ring}", 400, sea.END)
    opened = trace.open(tmp_path)
    assert opened.cuts == ["(start)", "epoch-1", "end"]
    assert spans(opened) == [("run", 100, 400)]
    assert spans(opened.select(cut="epoch-1")) == [("run", 200, 300)]
    assert [
        one.time_ns for one in trace.open(folder.folder / f"d/100!end{ring}.sea").markers()
    ] == [300]


@pytest.mark.parametrize(
    ("tail", "damaged"),
    [(bytes(1_044_480), False), (bytes(3), False), (b"\x05\0\0", True), (b"\x05" * 12, True)],
    ids=["zeros", "few zeros", "part of a header", "part of a record"],
)
def test_a_killed_writers_tail(tmp_path, tail, damaged):
    folder = Sea(tmp_path)
    folder.record("d/100", 100, sea.BEGIN, name="open")
    folder.write("d/100.sea", tail)
    opened = trace.open(tmp_path)
    assert [(task.name, task.finished) for task in opened.tasks()] == [("open", False)]
    assert bool(opened.warnings) == damaged


def test_blobs_stacks_ids_and_whole_tasks(tmp_path):
    folder = Sea(tmp_path)
    stack = (0x1235).to_bytes(8, "little")
    folder.record("d/100", 100, sea.BEGIN, name='"q"', id=(1, 0), data=stack)
    folder.record("d/100", 100, sea.METADATA, name="blob", id=(1, 0), data=b"\xff\0")
    folder.record("d/100", 100, sea.METADATA, name="text", id=(1, 0), data="é".encode())
    folder.record("d/100", 100, sea.END)
    folder.record("d/100", 200, sea.BEGIN, function=0xF00, value=25.0)
    folder.record("d/100", 300, sea.OVERLAPPED_BEGIN, name="a", id=(7, 1))
    folder.record("d/100", 310, sea.OVERLAPPED_BEGIN, name="b", id=(7, 2))
    folder.record("d/101", 320, sea.OVERLAPPED_END, id=(7, 1))
    folder.record("d/100", 350, sea.OVERLAPPED_END, id=(7, 2))
    folder.record("sea_events/100", 400, sea.OVERLAPPED_BEGIN, name="e", id=(1, 1))
    opened = trace.open(tmp_path)
    assert spans(opened)[:4] == [
        ('"q"', 100, 100),
        ("0xf00", 200, 225),
        ("a", 300, 320),
        ("b", 310, 350),
    ]
    first, *_, event = opened.tasks()
    assert (first.args, first.stack) == ({"blob": b"\xff\0", "text": "é"}, ("0x1234",))
    assert (event.kind, event.domain) == ("event", "events")


def test_several_processes_and_their_heap_statistics(tmp_path):
    for pid in (100, 200):
        folder = Sea(tmp_path, pid)
        folder.record(f"d/{pid}", 100, sea.BEGIN, name="load")
        parse = folder.memory_node([(16, 1, 4), (100, 0, 1)], {})
        children = {"load": folder.memory_node([], {"parse": parse}), "save": parse}
        folder.write("stat.mem", folder.memory_node([(8, 2, 2)], children))
    opened = trace.open(tmp_path)
    assert Counter(task.pid for task in opened.tasks()) == {100: 1, 200: 1}
    assert [
        (row["path"], row["live_bytes"], row["peak_blocks"]) for row in opened.report()["memory"]
    ] == [
        (["load", "parse"], 32, 10),
        (["save"], 32, 10),
        ([], 32, 4),
    ]
    assert "load > parse" in str(opened.summary())


def test_nothing_is_executed_and_no_link_is_followed(tmp_path):
    folder, evidence = Sea(tmp_path / "traces"), tmp_path / "ran"
    (folder.folder / "process.dct").write_text(f"open({str(evidence)!r}, 'w')")
    (module := tmp_path / "module").write_text(f"#!/bin/sh\ntouch {evidence}\n")
    module.chmod(0o755)
    folder.write("4096.mdl", f"{module} 0".encode())
    folder.record("d/100", 100, sea.BEGIN, function=4100)
    folder.record("d/100", 110, sea.BEGIN, name="linked")
    (link := folder.folder / f"{folder.handle('linked')}.str").unlink()
    link.symlink_to(module)
    opened = trace.open(folder.folder)
    assert [task.name for task in opened.tasks()] == ["module+0x4", f"(name {link.stem})"]
    assert any("names are missing" in warning for warning in opened.warnings)
    assert not evidence.exists()


def ticks(folder, times):
    name = folder.handle("tick")
    return b"".join(struct.pack("<QBBQ", time, sea.MARKER, 4, name) for time in times)


def test_a_file_that_grows_while_it_is_read_is_not_damaged(tmp_path):
    folder = Sea(tmp_path)
    content = ticks(folder, range(1, 20_001))
    folder.write("app/100.sea", content[:-5])
    opened = trace.open(tmp_path)
    reading = opened.events()
    next(reading)
    folder.write("app/100.sea", content[-5:])
    assert len(list(reading)) == 19_998 and not opened.warnings


def test_a_file_that_a_ring_begins_anew_is_not_read_on_from_its_middle(tmp_path):
    folder = Sea(tmp_path)
    folder.write("app/100-0.sea", ticks(folder, range(1, 20_001)))
    opened = trace.open(tmp_path)
    reading = opened.events()
    next(reading)
    (folder.folder / "app/100-0.sea").write_bytes(ticks(folder, range(50_000, 70_000)))
    assert max(marker.time_ns for marker in reading) < 20_000
    assert any("overwrote" in warning for warning in opened.warnings)


def test_a_renamed_folder_keeps_its_pid_tracks_and_command(tmp_path):
    folder = Sea(tmp_path)
    folder.record("IntelSEAPI/101", 5, sea.METADATA, name="__process__", data=b"/bin/app", value=-1)
    folder.record("app/101", 10, sea.BEGIN, name="kernel", tid=-1)
    folder.write("100,-1.tid", b"queue")
    opened = trace.open(folder.folder.rename(tmp_path / "run-2"))
    assert [(one.pid, one.command) for one in opened.processes] == [(100, ("/bin/app",))]
    assert opened.tasks()[0].track == events.Track(None, "queue") and not opened.warnings


def test_each_cut_is_listed_once(tmp_path):
    folder = Sea(tmp_path)
    folder.record("app/100", 10, sea.MARKER, name="a")
    folder.record("app/100!one", 20, sea.MARKER, name="b")
    folder.record("IntelSEAPI/100!one", 30, sea.MARKER, name="c")
    assert [row["name"] for row in trace.open(tmp_path).report()["cuts"]] == ["(start)", "one"]
