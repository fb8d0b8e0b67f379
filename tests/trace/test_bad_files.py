"""Cut, damaged, foreign and growing files."""

import gzip
import os
import subprocess
import sys

import pytest

import harness
from pyittbind import Error, trace
from trace_files import fuzz, packed
from trace_files.packed import Packed


@pytest.fixture
def file():
    file = Packed(chunk_size=200)
    for index in range(60):
        file.thread().task(100 * index + 10, 100 * index + 50, f"task {index % 3}")
    return file


def finished(opened):
    return [(task.start_ns, task.duration_ns) for task in opened.tasks() if task.finished]


def test_a_file_cut_at_any_byte_gives_its_start_and_a_warning(tmp_path, file):
    path = file.save(tmp_path)
    data, whole = path.read_bytes(), finished(trace.open(path))
    counts = []
    for size in [*range(0, 4096, 97), *range(4096, len(data))]:
        path.write_bytes(data[:size])
        if size < 4096:
            with pytest.raises(Error, match=r"is empty|cut short"):
                trace.open(path)
            continue
        opened = trace.open(path)
        found = finished(opened)
        assert found == whole[: len(found)]
        assert "cut short" in opened.warnings[0]
        counts.append(len(found))
    assert set(counts) == set(range(61))


@pytest.mark.parametrize("offset", [0, 40])
def test_reading_goes_on_after_a_damaged_chunk(tmp_path, file, offset):
    path = file.save(tmp_path)
    whole, data = finished(trace.open(path)), bytearray(path.read_bytes())
    third = 4096 + 2 * 256 + offset
    data[third : third + 4] = b"\xff" * 4
    path.write_bytes(data)
    opened = trace.open(path)
    assert set(finished(opened)) < set(whole)
    assert finished(opened)[-1] == whole[-1]
    assert "damaged" in opened.warnings[0]


def test_unknown_kinds_and_fields_are_skipped(tmp_path):
    file = Packed()
    file.thread().begin(10, "task", from_the_future=7)
    file.thread().record(200, 20, b"new", value=1)
    file.thread().end(30)
    opened = trace.open(file.save(tmp_path))
    assert [(event.name, event.duration_ns) for event in opened.events()] == [("task", 20)]
    assert opened.warnings == []


def test_data_in_pieces_is_joined(tmp_path):
    file = Packed(chunk_size=60)
    file.thread().record(packed.PIECE, 10, b"abc")
    file.thread().record(packed.PIECE, 10, b"de", before=3)
    file.thread().record(packed.METADATA, 10, b"f", name="key", before=5, flags=packed.TRUNCATED)
    opened = trace.open(file.save(tmp_path))
    assert [event.value for event in opened.events()] == [b"abcdef"]
    assert "limit of 16 MiB" in opened.warnings[0]


def test_nesting_past_the_limit_is_left_out_with_a_warning(tmp_path):
    file = Packed(chunk_size=8000)
    thread = file.thread()
    for time in range(1, 100_006):
        thread.begin(time, "deep")
    for time in range(200_000, 300_005):
        thread.end(time)
    opened = trace.open(file.save(tmp_path))
    report = opened.report()
    assert (report["count"], report["tasks"][0]["max_ns"]) == (100_000, 300_003)
    assert report["warnings"][0].endswith("limit of 100,000: 5")


def test_the_collectors_notes_and_a_useless_neighbour_become_warnings(tmp_path):
    for pid in (1, 2):
        Packed(pid, dropped=1234, notes="the disk is full\n").save(tmp_path)
    (tmp_path / "empty.itt").touch()
    warnings = trace.open(tmp_path).warnings
    assert "empty.itt is empty" in warnings[0]
    assert warnings[1] == "node-1.itt and 1 more: the disk is full"
    assert warnings[2].endswith("1,234")


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: None, "does not exist"),
        (lambda path: path.mkdir(), "is empty"),
        (lambda path: (path / "src").mkdir(parents=True), "holds no .itt file"),
        (lambda path: path.touch(), "is empty"),
        (lambda path: path.write_text("step,seconds"), "is not a recording"),
        (lambda path: path.write_bytes(gzip.compress(b"step,seconds")), "is not a recording"),
        (lambda path: path.write_bytes(gzip.compress(Packed().encoded())), "is compressed"),
        (lambda path: Packed(version=7).save(path), "format version 7"),
        (os.mkfifo, "neither a file nor a folder"),
    ],
)
def test_what_is_no_trace_is_refused_by_cause(tmp_path, make, cause):
    make(tmp_path / "a trace")
    with pytest.raises(Error, match=cause):
        trace.open(tmp_path / "a trace")


@pytest.mark.parametrize("ring", [{}, {"PYITTBIND_RING_SIZE": "1M"}], ids=["growing", "ring"])
def test_a_trace_can_be_read_while_it_is_written(tmp_path, ring):
    source = """if True:
        import itertools, time, pyittbind as itt
        itt.task_begin("main")
        print(flush=True)
        for step in itertools.count():
            with itt.task(f"step {step}"):
                for _ in range(300):
                    with itt.task("inner"):
                        pass
            time.sleep(0.001)
    """
    env = harness.environment(**harness.recording_to(tmp_path), **ring)
    with subprocess.Popen(
        [sys.executable, "-c", source], env=env, stdout=subprocess.PIPE
    ) as writer:
        try:
            writer.stdout.readline()
            count, ends = 0, set()
            while len(ends) < 10 or count < 60_000:
                report = trace.open(tmp_path).report()
                count = report["count"]
                ends.add(report["end_ns"])
                assert [line for line in report["warnings"] if "ring overwrote" not in line] == []
                assert report["warnings"] or report["open_tasks"][0]["name"] == "main"
                if ring and report["began_before_window"]:
                    break
        finally:
            writer.kill()


@pytest.mark.parametrize("attempt", [fuzz.try_packed, fuzz.try_sea])
def test_random_damage_is_survived(tmp_path, attempt):
    for seed in range(40):
        (scratch := tmp_path / str(seed)).mkdir()
        attempt(seed, scratch)
    assert len(list(tmp_path.glob("*/export.json"))) > 30
