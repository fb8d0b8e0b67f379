"""Every example runs, and records what it is there to show."""

import sys

import pytest

import harness
from api.support import of_type
from pyittbind import trace as traces
from pyittbind.trace import events

EXAMPLES = sorted((harness.ROOT / "examples").glob("*.py"))

# The number of tasks, and a further kind of event that must be there.
EXPECTED = {
    "coroutines": (7, events.Marker),
    "counters": (20, events.Histogram),
    "device_timeline": (4, events.Task),
    "frames": (8, events.Metadata),
    "locks_and_memory": (3, events.Allocation),
    "metadata": (3, events.Metadata),
    "pausing": (3, events.ThreadName),
    "quickstart": (25, events.CounterSample),
    "relations": (3, events.Relation),
    "sea_calls": (1, events.Metadata),
    "tasks": (5, events.Marker),
}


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
    result = harness.run([sys.executable, example], cwd=tmp_path, env=harness.recording_to(output))
    if example.stem not in EXPECTED:
        # One that serves its own annotations shows its result instead.
        assert result.stdout or traces.open(output).tasks()
        return
    trace, (count, kind) = traces.open(output), EXPECTED[example.stem]
    assert [task.finished for task in trace.tasks()] == [True] * count
    assert of_type(trace, kind) and not trace.warnings
    assert harness.run([sys.executable, example], cwd=tmp_path).stderr == result.stderr == ""
