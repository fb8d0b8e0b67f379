"""A pack gives what its trace gave, with or without a selection, and notices damage."""

import os
import pickle
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import harness
from pyittbind import Error, trace
from pyittbind.trace._read import pack_frames
from pyittbind.trace.events import ThreadName
from trace_files import flows, fuzz, packed
from trace_files.packed import Packed

pytestmark = [pytest.mark.slow, pytest.mark.every_python]

EVERYTHING = Path(fuzz.__file__).with_name("everything.py")
SELECTIONS = [
    {},
    {"name": ["outer", "mem*", "queue lock", "loss"]},
    {"name": "produce"},
    {"domain": "python"},
    {"cut": "late"},
    {"cut": "(start)", "min_duration": 20e-6},
    {"start": 1e-4, "end": 5e-4},
    {"name": "nothing has this name"},
]


def repacked(opened, path):
    opened.pack(path)
    return trace.open(path)


def results(opened, *, selected=False):
    """Everything that can be read, as text, in which NaN equals itself."""
    reports = [opened.report(tree=True), opened.report(by="thread")]
    # A SEA folder's thread names are given the time of its first event.
    events = (one[0] if selected and type(one) is ThreadName else one for one in opened.events())
    return [repr(one) for one in (*events, *reports[0].items(), *reports[1].items())]


def contents(path):
    with path.open("rb") as file:
        frames = list(pack_frames.find_frames(file))
        return b"".join(pack_frames.read_content(file, frame) for frame in frames)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded")
    env = harness.recording_to(folder / "packed") | {"INTEL_SEA_SAVE_TO": "sea/pid"}
    env["INTEL_SEA_FEATURES"] = "memstat"
    harness.run([sys.executable, EVERYTHING], cwd=folder, env=env)
    (folder / "version-1").write_bytes(fuzz.kept_trace(1))
    return folder


@pytest.mark.parametrize("name", ["packed", "sea", "version-1"])
def test_every_kind_of_event_is_read_as_from_the_original(recorded, tmp_path, name):
    whole = trace.open(recorded / name)
    pack = repacked(whole, tmp_path / "whole.ittz")
    assert len(results(whole)) > 70
    assert (pack.cuts, pack.size) == (whole.cuts, (tmp_path / "whole.ittz").stat().st_size)
    # Perfetto's format numbers its texts in an order that depends on the source; Chrome's does not.
    for export in ("t.json", "t.folded"):
        whole.export(tmp_path / export)
        pack.export(tmp_path / f"pack.{export}")
        assert (tmp_path / export).read_bytes() == (tmp_path / f"pack.{export}").read_bytes()
    for selection in SELECTIONS:
        part = whole.select(**selection)
        assert results(pack.select(**selection)) == results(part)
        expected = results(part, selected=True)
        assert results(repacked(part, tmp_path / "part.ittz"), selected=True) == expected
        again = repacked(trace.open(tmp_path / "part.ittz"), tmp_path / "again.ittz")
        assert results(again, selected=True) == expected


@pytest.mark.parametrize("seed", range(10))
def test_a_selection_from_concurrent_flows_keeps_its_figures(tmp_path, seed):
    file, chance = Packed(), random.Random(seed)
    tasks, _ = flows.write_program(file, seed)
    whole = trace.open(file.save(tmp_path))
    names = [task.name for task in chance.sample(tasks, 15)]
    window = {"start": 9950e-9, "end": 24950e-9}
    for selection in ({"name": names}, window, window | {"min_duration": 2e-6}):
        part = whole.select(**selection)
        pack = repacked(part, tmp_path / "part.ittz")
        assert pack.tasks() == part.tasks() != []
        assert pack.report(tree=True)["tree"] == part.report(tree=True)["tree"]
    # A window can be selected from a selection, and the children that are hidden still count.
    pack = repacked(whole.select(name=names), tmp_path / "part.ittz")
    shift = (min(task.start for task in tasks) - pack.report()["start_ns"]) * 1e-9
    later = pack.select(**{key: time + shift for key, time in window.items()})
    assert later.tasks() == whole.select(name=names, **window).tasks()


def test_a_selection_leaves_out_the_other_names_and_values(tmp_path):
    file = Packed()
    thread = file.thread()
    thread.begin(1, "the caller")
    for time in range(10, 50_000, 10):
        thread.begin(time, "wanted" if time == 500 else f"secret {time}")
        thread.begin(time + 1, "secret child")
        text = {"type": 9, "flags": packed.ON_TASK, "began": time + 1}
        thread.record(packed.METADATA, time + 2, b"secret value", name="secret key", **text)
        thread.end(time + 4)
        thread.end(time + 5)
    whole = trace.open(file.save(tmp_path))
    pack = repacked(whole.select(name="wanted"), tmp_path / "part.ittz")
    assert [(task.name, task.self_ns, task.depth) for task in pack.tasks()] == [("wanted", 2, 1)]
    assert b"the caller" in contents(tmp_path / "part.ittz")
    assert b"secret" not in contents(tmp_path / "part.ittz")
    assert pack.size < 700
    assert repacked(whole.select(start=1e-6, end=1.1e-6), tmp_path / "part.ittz").size < 900


def test_cuts_that_were_left_out_are_not_offered(tmp_path):
    file = Packed()
    for time, name in enumerate(["train", "eval", "train", "test"], 1):
        file.definitions.record(packed.CUT, 100 * time, name.encode())
        file.thread().task(100 * time + 10, 100 * time + 20, name)
    pack = repacked(trace.open(file.save(tmp_path)).select(cut="train"), tmp_path / "t.ittz")
    assert pack.cuts == ["train"]
    assert [row["name"] for row in pack.report()["cuts"]] == ["train", "train"]
    assert [task.start_ns for task in pack.select(start=150e-9).tasks()] == [310]


def job(folder, ranks=3):
    for rank in range(ranks):
        header = {"rank": rank, "host": f"node{rank % 2}", "anchor": (1, 10**18 + rank % 2 * 500)}
        file = Packed(100 + rank, dropped=rank, **header)
        for time in range(10, 3000, 10):
            file.thread().task(time, time + 1 + (time * rank) % 7, f"task {time % 50}")
        file.save(folder)
    return folder


def test_a_job_keeps_its_hosts_ranks_and_warnings(tmp_path):
    (job(tmp_path / "job") / "empty.itt").touch()
    whole = trace.open(tmp_path / "job")
    expected, window = results(whole), whole.select(start=1e-6, end=2e-6)
    in_window = window.tasks()
    window.pack(tmp_path / "window.ittz")
    pack = repacked(whole, tmp_path / "job.ittz")
    shutil.rmtree(tmp_path / "job")
    assert len(pack.warnings) == 3
    assert results(pack) == results(pickle.loads(pickle.dumps(pack))) == expected
    assert trace.open(tmp_path / "window.ittz").tasks() == in_window


def test_a_folder_of_packs_is_one_trace_unless_they_overlap(tmp_path):
    packs = tmp_path / "packs"
    packs.mkdir()
    for file in job(tmp_path / "job").iterdir():
        trace.open(file).pack(packs / f"{file.stem}.ittz")
    assert results(trace.open(packs)) == results(trace.open(tmp_path / "job"))
    trace.open(tmp_path / "job").pack(packs / "all.ittz")
    with pytest.raises(Error, match="hold the same process"):
        trace.open(packs)


def test_the_packs_of_a_jobs_rings_share_a_window_and_those_of_two_jobs_are_named(tmp_path):
    source = """
        import os, time, pyittbind as itt
        if os.fork() == 0:
            itt.marker("early"), os._exit(0)
        os.wait(), time.sleep(0.3), itt.marker("late")
    """
    (tmp_path / "packs").mkdir()
    for job in ("8" * 16, "9" * 16):
        env = harness.recording_to(tmp_path / job) | {"INTEL_SEA_RING": 0.2, "PYITTBIND_JOB": job}
        harness.run_python(source, cwd=tmp_path, env=env)
        for file in (tmp_path / job).glob("*.itt"):
            trace.open(file).pack(tmp_path / "packs" / f"{file.stem}.ittz")
    together = trace.open(tmp_path / "packs")
    assert [marker.name for marker in together.markers()] == ["late", "late"]
    assert "2 jobs" in together.warnings[0]


def test_an_output_neither_spoils_its_recording_nor_needs_all_of_it(recorded, tmp_path):
    [events, *_] = (recorded / "sea").glob("*/*/*.sea")
    with pytest.raises(Error, match="recording itself"):
        trace.open(recorded / "sea").pack(events)
    with pytest.raises(Error, match="end its name in"):
        trace.open(recorded / "packed").pack(recorded / "packed" / "snapshot.itt")
    for pid in (1, 2):
        file = Packed(pid=pid)
        file.thread().task(10, 20, "work")
        path = file.save(tmp_path)
    opened = trace.open(tmp_path)
    path.unlink(), (tmp_path / "old.ittz").touch()  # As a running ring does.
    assert len(repacked(opened, tmp_path / "old.ittz").tasks()) == 1


def test_function_names_outlive_the_binary(tmp_path):
    harness.need_program("addr2line")
    program = harness.compile_native(Path(__file__).with_name("stacks.c"), tmp_path / "a", "-O0")
    env = harness.recording_to(tmp_path / "t") | {"INTEL_SEA_FEATURES": "stack"}
    harness.run([program], cwd=tmp_path, env=env)
    (tmp_path / "work.c").write_text("void work(void) {}\nvoid* address = work;")
    library = harness.compile_native(tmp_path / "work.c", tmp_path / "w.so", "-shared", "-fPIC")
    source = """
        import ctypes, pyittbind as itt
        itt.task_begin_function(ctypes.c_void_p.in_dll(ctypes.CDLL("./w.so"), "address").value)
        itt.task_end()
    """
    harness.run_python(source, cwd=tmp_path, env=harness.recording_to(tmp_path / "u"))
    for name in "tu":
        harness.run_cli("pack", name, "-o", f"{name}.ittz", cwd=tmp_path)
    program.unlink(), library.unlink()
    stacks, by_address = (trace.open(tmp_path / f"{name}.ittz") for name in "tu")
    (task,), (sample,) = stacks.tasks(), stacks.counters()
    assert task.stack[:2] == sample.stack[:2] == ("a!traced", "a!main")
    assert [task.name for task in by_address.tasks()] == ["work"]
    assert stacks.warnings == by_address.warnings == []


def figures(opened):
    return {
        (row["pid"], row["name"], row["total_ns"]) for row in opened.report(by="process")["tasks"]
    }


def test_any_changed_or_missing_byte_is_noticed(tmp_path):
    path = tmp_path / "job.ittz"
    true = figures(repacked(trace.open(job(tmp_path / "job", 2)), path))
    known_warnings, data = trace.open(path).warnings, path.read_bytes()
    flipped = (data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :] for at in range(0, len(data), 9))
    recovered = 0
    for damaged in (*flipped, *(data[:size] for size in range(0, len(data), 31))):
        path.write_bytes(damaged)
        try:
            opened = trace.open(path)
        except Error:
            continue
        assert set(opened.warnings) - set(known_warnings)
        assert figures(opened) <= true
        recovered += bool(figures(opened))
    assert recovered > 50


def test_the_blocks_after_a_damaged_one_are_read(tmp_path):
    source = """
        import pyittbind as itt
        with itt.task("whole run"):
            for step in range(12):
                with itt.task("step"):
                    itt.annotate(step=step, filler="x" * 1_000_000)
    """
    harness.run_python(source, cwd=tmp_path, env=harness.recording_to(tmp_path / "t"))
    path = tmp_path / "t.ittz"
    true = repacked(trace.open(tmp_path / "t"), path).tasks()
    assert true == trace.open(tmp_path / "t").tasks()
    with path.open("r+b") as file:
        blocks = [one for one in pack_frames.find_frames(file) if one.kind == 3]
        os.pwrite(file.fileno(), b"damage", blocks[1].offset + 20)
    opened = trace.open(path)
    finished = [task for task in opened.tasks() if task.finished]
    assert [task.args["step"] for task in finished] == [0, 1, 2, 3, 10, 11]
    assert all(task.duration_ns == true[1 + task.args["step"]].duration_ns for task in finished)
    assert "damaged" in opened.warnings[0]


@pytest.mark.parametrize("seed", range(12))
def test_nonsense_is_packed_faithfully_and_a_forged_pack_does_no_harm(tmp_path, seed):
    fuzz.try_pack(seed, tmp_path)


def test_a_newer_version_is_refused(tmp_path):
    (tmp_path / "t.ittz").write_bytes(pack_frames.FILE_HEADER.pack(pack_frames.MAGIC, 2))
    with pytest.raises(Error, match=r"version 2.*upgrade"):
        trace.open(tmp_path / "t.ittz")


def test_a_pack_of_version_1_still_opens():
    opened = trace.open(EVERYTHING.with_name("version-1.ittz"))
    tasks = {task.name: task for task in opened.tasks()}
    assert (tasks["outer"].args["exact"], tasks["member"].group) == (2**64 - 1, "batch")
    assert (tasks["kernel"].track, tasks["kernel"].self_ns) == (("GPU", "queue 0"), 700)
    assert (opened.cuts, opened.warnings) == (["(start)", "late"], [])


def test_a_snapshot_of_a_running_ring_has_its_latest_tasks(tmp_path):
    source = """
import sys, pyittbind as itt
with itt.record("t", ring_size=1 << 20), itt.task("serving"):
    for request in range(60_000):
        with itt.task("request"):
            itt.annotate(number=request)
    print(flush=True)
    sys.stdin.read()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": harness.environment()}
    with subprocess.Popen([sys.executable, "-c", source], cwd=tmp_path, **pipes) as process:
        process.stdout.readline()
        harness.run_cli("pack", "t", "-o", "t/now.ittz", cwd=tmp_path)
        expected = trace.open(tmp_path / "t").report()
    snapshot = trace.open(tmp_path / "t" / "now.ittz")
    report = snapshot.report()
    # The open task has aged between the two readings.
    aged = expected["end_ns"] - report["end_ns"]
    report["end_ns"] += aged
    report["open_tasks"][0]["duration_ns"] += aged
    report["tasks"][1]["unfinished_ns"] += aged
    assert aged > 0 and report == expected
    serving, *requests = snapshot.tasks()
    assert (serving.name, serving.finished, serving.began_before_window) == ("serving", False, True)
    assert 1000 < len(requests) < 60_000
    numbers = [task.args["number"] for task in requests[1:]]
    assert numbers == list(range(60_000 - len(numbers), 60_000))


def test_a_pack_that_is_killed_leaves_no_temporary_file(tmp_path):
    file = Packed()
    file.thread().task(10, 20, "work")
    file.save(tmp_path)
    source = """
        import signal
        from pyittbind.cli import main
        from pyittbind.trace._export import pack
        pack.selected_calls = lambda *_: signal.raise_signal(signal.SIGTERM)
        assert main(["pack", ".", "-o", "t.ittz", "--name", "work"]) == 130
    """
    harness.run_python(source, cwd=tmp_path, env={"TMPDIR": tmp_path})
    assert {path.suffix for path in tmp_path.iterdir()} <= {".itt", ".py"}


def test_the_commands_read_a_pack(tmp_path):
    job(tmp_path / "job")
    packing = harness.run_cli("pack", "job", "-o", "j.ittz", "--name", "task 1*", cwd=tmp_path)
    assert "dropped events" in packing.stderr
    printed = [
        harness.run_cli("report", "--format", "csv", "--by", "rank", *words, cwd=tmp_path).stdout
        for words in (["j.ittz"], ["job", "--name", "task 1*"])
    ]
    assert printed[0] == printed[1]
    assert printed[0].count("task 10") == 3
    harness.run_cli("diff", "j.ittz", "job", "--threshold", "0", cwd=tmp_path)
    refusal = harness.run_cli("pack", "j.ittz", "-o", "j.ittz", cwd=tmp_path, status=1)
    assert "is the recording itself" in refusal.stderr
