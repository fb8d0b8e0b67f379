"""Every example runs, and records or prints what it is there to show."""

import re
import sys
from collections import Counter

import pytest

import harness
from api.support import by_name, of_type, outline
from pyittbind import trace as traces
from pyittbind._auto import _site
from pyittbind.trace import events

EXAMPLES = sorted((harness.ROOT / "examples").glob("*.py"))
CHECKS = {}


def check(function):
    """Registers the check of the example that has the function's name."""
    CHECKS[function.__name__] = function
    return function


def names(tasks):
    return Counter(task.name for task in tasks)


def samples(trace, name):
    return [sample.value for sample in trace.counters() if sample.name == name]


@check
def coroutines(trace, printed):
    assert Counter(outline(trace)) == {"~pages": 1, " ~fetch": 3, "  ~connect": 3}
    assert {task.args["page"] for task in trace.select(name="fetch").tasks()} == {1, 2, 3}
    assert sorted(marker.name for marker in trace.markers()) == ["page 1", "page 2", "page 3"]


@check
def counters(trace, printed):
    assert outline(trace) == ["step"] * 20
    assert samples(trace, "loss") == [1 / step for step in range(1, 21)]
    assert samples(trace, "queued")[-2:] == [22, 20]
    (sizes,) = of_type(trace, events.Histogram)
    assert (sizes.x, sizes.y) == ((16, 32, 64), (2, 15, 3))


@check
def device_timeline(trace, printed):
    queue = events.Track("GPU", "queue 0")
    tracks = {name: task.track for name, task in by_name(trace).items()}
    assert tracks.pop("wait for the device") is None
    assert tracks == {"upload": queue, "multiply": queue, "download": queue}
    # Each slept for 2 ms, which is only 38,400 ticks.
    assert all(task.duration_ns > 1_900_000 for task in trace.tasks())


@check
def frames(trace, printed):
    assert [(task.kind, task.name, task.args) for task in trace.tasks()] == [
        ("region", "warm-up", {}),
        ("event", "read assets", {}),
        *[("frame", "render", {"number": number}) for number in range(5)],
        ("frame", "credits", {}),
    ]


@check
def locks_and_memory(trace, printed):
    assert outline(trace) == ["work"] * 3
    report = trace.report()
    assert [(row["name"], row["holds"]) for row in report["sync"]] == [("pool lock", 3)]
    (pool,) = report["heap"]
    assert (pool["allocated_bytes"], pool["frees"], pool["live_bytes"]) == (7 << 20, 3, 0)


@check
def metadata(trace, printed):
    assert outline(trace) == ["convolve", "query", "parse"]
    convolve, query, parse = (task.args for task in trace.tasks())
    assert (convolve["shape"], convolve["digest"]) == ((8, 3, 32, 32), b"\xca\xfe")
    assert query == {"details": "[name LIKE '%son']"}
    assert parse["exception"].startswith("ValueError")
    first = of_type(trace, events.Metadata)[0]
    assert (first.key, first.value, first.scope) == ("model", "small", "process")


@check
def omnitrace_callbacks(trace, printed):
    step = r"  step: \d+ ns \{'error': (\S+)\}\n"
    found = re.fullmatch(step * 4 + r"square_root: \d+ ns \n", printed)
    assert found, printed
    errors = [float(text) for text in found.groups()]
    assert errors[0] == 0.25 and abs(errors[-1]) < 1e-11
    # With chain=True, the collector gets the same regions as the callbacks.
    assert outline(trace) == ["square_root"] + [" step"] * 4
    assert [task.args["error"] for task in trace.tasks()[1:]] == errors


@check
def pandas_report(trace, printed):
    slowest = [row["function"] for row in trace.report()["lines"] if row["calls"] != "import"]
    assert slowest[0] == "revenue_by_shop"


@check
def pausing(trace, printed):
    assert outline(trace) == ["step", "~PAUSE", "step"]
    threads = {event.tid: event.name for event in of_type(trace, events.ThreadName)}
    assert {threads[task.tid] for task in trace.tasks()} == {"trainer"}


@check
def pytorch_live_totals(trace, printed):
    lines = dict(line.split(": ", 1) for line in printed.splitlines())
    assert list(lines) == ["epoch 0", "epoch 1", "epoch 2", "in all"]
    # The subscriber's last totals are those that the reader finds in the file.
    rows = trace.select(domain="PyTorch").report(sort="self")["tasks"]
    costliest = [f"{row['name']} {row['self_ns'] / 1e6:.1f} ms" for row in rows[:3]]
    assert lines["in all"] == ", ".join(costliest)
    assert {row["name"]: row["count"] for row in rows}["aten::linear"] == 2 * 3 * 50


@check
def pytorch_training(trace, printed):
    ours = trace.select(domain="python")
    assert outline(ours) == ["train step", " load_batch", " forward", " backward", " update"] * 10
    convolutions = trace.select(domain="PyTorch", name="aten::conv2d").tasks()
    assert [task.depth for task in convolutions] == [2] * 20
    assert trace.select(domain="dnnl::primitive::execute", name="convolution").tasks()
    assert len(samples(trace, "loss")) == 10


@check
def quickstart(trace, printed):
    steps = ["step", "load", "sort", "encode", "compress"]
    assert names(trace.tasks()) == dict.fromkeys(steps, 5)
    assert [task.args["batch"] for task in trace.select(name="step").tasks()] == [0, 1, 2, 3, 4]
    assert len(samples(trace, "bytes written")) == 5
    assert [marker.name for marker in trace.markers()] == ["done"]


@check
def relations(trace, printed):
    tasks = by_name(trace)
    assert [task.group for task in tasks.values()] == ["build"] * 3
    assert [(relation.name, relation.tail) for relation in of_type(trace, events.Relation)] == [
        ("dependent_on", tasks[name].id) for name in ("compile a.c", "compile b.c")
    ]


@check
def sea_calls(trace, printed):
    (task,) = trace.tasks()
    assert (task.domain, task.name, task.args) == ("legacy", "solve", {"iterations": 12})
    assert task.duration_ns == 1_000_000


@check
def tasks(trace, printed):
    assert outline(trace) == ["start-up", " open", "  read_block", "~request", "read_block"]
    assert [(marker.name, marker.scope) for marker in trace.markers()] == [("ready", "process")]


def test_every_example_has_a_check():
    assert [example.stem for example in EXAMPLES] == sorted(CHECKS)


def needs_torch(example):
    return example.stem.startswith("pytorch")


@pytest.mark.parametrize(
    "example",
    [
        pytest.param(path, id=path.stem, marks=[pytest.mark.extras] * needs_torch(path))
        for path in EXAMPLES
    ],
)
def test_example(example, tmp_path):
    if needs_torch(example):
        harness.need_modules("torch")
    output = tmp_path / "example-trace"
    env = harness.recording_to(output)
    if "pyittbind run --auto" in example.read_text():
        env |= {"PYITTBIND_AUTO": "1", "PYTHONPATH": _site.FOLDER}
    result = harness.run([sys.executable, example], cwd=tmp_path, env=env)
    trace = traces.open(output)
    CHECKS[example.stem](trace, result.stdout)
    assert all(task.finished for task in trace.tasks()) and not trace.warnings
    # It also runs with no collector.
    assert harness.run([sys.executable, example], cwd=tmp_path).stderr == result.stderr == ""
