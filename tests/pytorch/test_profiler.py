"""`--torch-profiler`: PyTorch's own profile of some steps, merged into the recording."""

import json

import pytest

from harness import need_modules, run_cli, run_python
from pyittbind import trace
from pyittbind.trace import events

pytestmark = pytest.mark.extras


def paths_to(opened, name):
    found, path = {}, []
    for row in opened.report(tree=True)["tree"]:
        path[row["depth"] :] = [row["name"].rpartition("::")[2]]
        if row["name"] == name:
            found[row["domain"]] = " > ".join(path), row["count"]
    return found


def domains_of_addmm(opened):
    return [task.domain for task in opened.select(name="aten::addmm").tasks()]


def test_operators_come_once_with_shapes_and_lie_where_the_live_ones_do(recorded, tmp_path):
    recorded("profiled", "middle").pack(tmp_path / "all.ittz")
    for opened in (recorded("profiled", "middle"), trace.open(tmp_path / "all.ittz")):
        assert domains_of_addmm(opened) == ["PyTorch", "cpu_op", "cpu_op", "PyTorch"]
        merged = opened.select(name="aten::addmm", domain="cpu_op").tasks()[0]
        assert json.loads(merged.args["Input Dims"])[:3] == [[16], [4, 8], [8, 16]]
        assert merged.tid == merged.pid and opened.warnings == []
        path = "step > predict > forward > Sequential > 0 > linear > addmm"
        assert paths_to(opened, "aten::addmm") == {"PyTorch": (path, 2), "cpu_op": (path, 2)}
        for name in ("AddmmBackward0", "Optimizer.step#SGD.step"):
            live, profiled = paths_to(opened, name).values()
            assert live == profiled
        rows = opened.select(domain=["torch.*", "python", "cpu_op", "user_*", "PyTorch"]).tasks()
        steps = [task for task in rows if task.name == "step"][1:3]
        inside = [task for task in rows if steps[0].start_ns <= task.start_ns < steps[1].end_ns]
        assert sum(task.self_ns for task in inside) == pytest.approx(
            sum(step.duration_ns for step in steps), rel=0.1
        )


def test_arrows_from_forward_to_backward_are_kept(recorded):
    opened = recorded("profiled", "middle")
    names = {task.id: task.name for task in opened.tasks()}
    arrows = [one for one in opened.events() if isinstance(one, events.Relation)]
    pairs = [(names[one.head], names[one.tail]) for one in arrows]
    assert pairs.count(("AddmmBackward0", "aten::addmm")) == 2


@pytest.mark.parametrize(
    ("loop", "domains", "warning"),
    [
        ("beyond_the_end", ["PyTorch", "cpu_op", "cpu_op"], None),
        ("never_reached", ["PyTorch", "PyTorch"], "start at step 5, but the last was 1"),
        ("beside_the_programs_profiler", ["cpu_op", "cpu_op", "PyTorch"], "the program profiles"),
        ("beside_a_schedule", ["PyTorch", "cpu_op", "PyTorch", "PyTorch", "PyTorch"], "profiles"),
        ("inside_a_range", ["cpu_op"], "inside the range 'rest'"),
    ],
)
def test_what_cannot_be_profiled_is_said(recorded, loop, domains, warning):
    opened = recorded("profiled", loop)
    assert domains_of_addmm(opened) == domains
    assert not warning or any(warning in one for one in opened.warnings), opened.warnings


def test_kernels_are_merged_onto_their_streams(tmp_path):
    """No GPU is needed: the profile is written here."""
    need_modules("torch")
    source = """
        import json, os, pathlib, time
        import pyittbind as itt
        with itt.record("out", torch=True), itt.task("outer"):
            import torch
            from pyittbind._auto.torch import _merging
            pid, base = os.getpid(), time.time_ns()
            time.sleep(0.01)
            host, gpu = {"pid": pid, "tid": pid, "ts": 10}, {"pid": 0, "tid": 7, "ts": 30}
            arrow, task = {"cat": "ac2g", "name": "ac2g", "id": 1}, {"ph": "X", "dur": 5}
            listed = [
                host | task | {"cat": "cuda_runtime", "name": "cudaLaunchKernel"},
                gpu | task | {"cat": "kernel", "name": "gemm", "args": {"stream": 7, "device": 0}},
                host | arrow | {"ph": "s"}, gpu | arrow | {"ph": "f", "bp": "e"},
            ]
            whole = {"schemaVersion": 1, "baseTimeNanoseconds": base, "traceEvents": listed}
            (file := pathlib.Path("profile.json")).write_text(json.dumps(whole))
            _merging.merge(file, time.monotonic_ns(), [])
        """
    run_python(source, cwd=tmp_path)
    opened = trace.open(tmp_path / "out")
    _, launch, kernel = opened.select(name=["outer", "cuda*", "gemm"]).tasks()
    assert (launch.depth, launch.duration_ns, kernel.start_ns - launch.start_ns) == (
        1,
        5000,
        20_000,
    )
    assert (kernel.track, kernel.args["stream"]) == (events.Track("GPU 0", "stream 7"), 7)
    [arrow] = [one for one in opened.events() if isinstance(one, events.Relation)]
    assert (arrow.head, arrow.tail) == (kernel.id, launch.id)


@pytest.mark.parametrize("steps", ["3", "3:2", "-1:2", "a:b", "1:2:3"])
def test_steps_that_make_no_sense_are_refused(tmp_path, steps):
    result = run_cli("run", f"--torch-profiler={steps}", "--", "true", cwd=tmp_path, status=2)
    assert "must be the first and the last step, counted from 0" in result.stderr
