"""What the real collector wrote: today's, and that of each format version."""

import json
import math
import sys
from pathlib import Path

import pytest

import harness
from pyittbind import trace
from pyittbind.trace import events
from trace_files import fuzz


@pytest.fixture(scope="module", params=["today", 1, 2])
def everything(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("трасса 1")
    if request.param == "today":
        env = harness.recording_to(folder) | {"INTEL_SEA_FEATURES": "memstat"}
        script = Path(fuzz.__file__).with_name("everything.py")
        harness.run([sys.executable, script], cwd=folder, env=env)
    else:
        (folder / "kept.itt").write_bytes(fuzz.kept_trace(request.param))
    return trace.open(folder)


def test_tasks(everything):
    tasks = {task.name: task for task in everything.tasks()}
    args = dict(tasks["outer"].args)
    assert math.isnan(args.pop("bad"))
    assert args == {
        "batch": 32,
        "split": "val",
        "exact": 2**64 - 1,
        "shape": (8, 3),
        "raw": b"\0\xff",
    }
    assert tasks["produce"].args == {"details": "8x3x32x32"}
    assert tasks["outer"].self_ns == tasks["outer"].duration_ns - tasks["produce"].duration_ns
    assert tasks["consume"].tid != tasks["outer"].tid
    assert tasks["member"].group == "batch"
    assert (tasks["kernel"].track, tasks["kernel"].self_ns) == (("GPU", "queue 0"), 700)
    kinds = [tasks[name].kind for name in ("first", "warm-up", "python", "io")]
    assert kinds == ["overlapped", "region", "frame", "event"]
    assert [name for name, task in tasks.items() if not task.finished] == ["never ends"]
    assert (everything.cuts, everything.warnings) == (["(start)", "late"], [])


def test_every_type_of_event_comes_in_the_order_of_the_calls(everything):
    found = list(everything.events())
    assert {type(event) for event in found} == set(events.Event.__args__) - {events.Sample}
    story = [event[:2] for event in found if isinstance(event, events.Sync | events.Marker)]
    assert story[1:5] == [
        ("prepare", "queue lock"),
        ("acquired", "queue lock"),
        ("python", "got it"),
        ("releasing", "queue lock"),
    ]


def test_report(everything):
    report = json.loads(json.dumps(everything.report(), allow_nan=False))

    def section(name, *keys):
        return [tuple(row[key] for key in keys) for row in report[name]]

    assert section("counters", "name", "count", "min", "max", "last") == [
        ("loss", 5, "-Infinity", "Infinity", 0.25),
        ("huge", 1, *[2**64 - 1] * 3),
        ("exact", 1, *[-(2**53) - 1] * 3),
    ]
    assert section("markers", "name", "count") == [("got it", 1), ("epoch", 1)]
    assert section("histograms", "x", "y") == [([10, 20], [5, 7])]
    assert section("groups", "name", "count", "tasks") == [("batch", 1, 2)]
    assert section("relations", "name", "count") == [("dependent_on", 1)]
    assert ("model", "process", "resnet") in section("metadata", "key", "scope", "last")
    assert section("sync", "name", "type", "waits", "holds") == [("queue lock", "mutex", 1, 1)]
    assert section("heap", "name", "live_bytes", "peak_bytes") == [("pool", 50, 150)]
    assert section("memory", "path", "live_bytes", "peak_bytes") == [
        (["outer", "produce"], 50, 150)
    ]
    assert section("open_tasks", "name", "thread") == [("never ends", "main")]


@pytest.mark.parametrize("linking", ["-pie", "-no-pie"])
def test_stacks_are_named_in_both_formats(tmp_path, linking):
    harness.need_program("addr2line")
    program = tmp_path / "program"
    flags = ("-O0", "-fPIE", linking)
    harness.compile_native(Path(__file__).with_name("stacks.c"), program, *flags)
    env = harness.recording_to(tmp_path / "packed") | {"INTEL_SEA_FEATURES": "stack"}
    harness.run([program], cwd=tmp_path, env=env | {"INTEL_SEA_SAVE_TO": "sea/pid"})
    for folder in ("packed", "sea"):
        opened = trace.open(tmp_path / folder)
        (task,), (sample,) = opened.tasks(), opened.counters()
        assert task.stack[:2] == ("program!traced", "program!main")
        assert sample.stack[:2] == task.stack[:2]
        assert opened.warnings == []

    program.unlink()
    opened = trace.open(tmp_path / "packed")
    assert opened.tasks()[0].stack[0].startswith("program+0x")
    assert "program is not here" in opened.warnings[0]


def test_a_task_begun_by_function_is_named_after_it(tmp_path):
    harness.need_program("addr2line")
    (tmp_path / "work.cpp").write_text(
        "namespace n { void work(int) {} }\nauto address = &n::work;"
    )
    harness.compile_native(tmp_path / "work.cpp", tmp_path / "libwork.so", "-shared", "-fPIC")
    source = """
        import ctypes, pyittbind as itt
        address = ctypes.c_void_p.in_dll(ctypes.CDLL("./libwork.so"), "address")
        itt.task_begin_function(address.value)
        itt.task_end()
    """
    harness.run_python(source, cwd=tmp_path, env=harness.recording_to(tmp_path / "trace"))
    assert [task.name for task in trace.open(tmp_path / "trace").tasks()] == ["n::work(int)"]
