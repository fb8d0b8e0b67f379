"""What each program in programs/ must leave in a trace, alone or among the others."""

from collections import Counter

from pyittbind.trace import events


def named(tasks, name, domain=None):
    return [task for task in tasks if task.name == name and domain in (None, task.domain)]


def inside(outer, tasks):
    """The tasks nested in `outer`, on its thread."""
    return [
        task
        for task in tasks
        if (task.pid, task.tid) == (outer.pid, outer.tid)
        and outer.start_ns <= task.start_ns <= task.end_ns <= outer.end_ns
        and task.depth > outer.depth
    ]


def convolution(recording):
    tasks = recording.tasks()
    steps = named(tasks, "step", "python")
    assert len(steps) == len(named(tasks, "aten::conv2d", "PyTorch")) == 3
    for step in steps:
        [operator] = named(inside(step, tasks), "aten::conv2d")
        primitives = named(inside(operator, tasks), "convolution", "dnnl::primitive::execute")
        assert primitives
        assert all("mb8_ic3oc16" in str(primitive.args) for primitive in primitives)
    [sums] = named(tasks, "sums")
    assert len(named(inside(sums, tasks), "aten::add")) == 10


def data_loader(recording):
    tasks = recording.tasks()
    [epoch] = named(tasks, "epoch")
    for name in ("torch item", "our item"):
        per_process = Counter(task.pid for task in named(tasks, name) if task.finished)
        assert list(per_process.values()) == [4, 4]
        assert epoch.pid not in per_process


def inference(recording):
    tasks = recording.tasks()
    assert [task.kind for task in named(tasks, "Compile model", "ov::phases")] == ["region"]
    inferences = named(tasks, "Inference::pipeline", "ov::phases::inference")
    assert len(inferences) == 9
    assert all(task.finished and isinstance(task.args["InferenceID"], int) for task in inferences)
    assert any(task.domain == "ov::op::cpu::exec" for task in tasks)


def tbb(recording):
    everything = list(recording.events())
    groups = [event.name for event in everything if isinstance(event, events.TaskGroup)]
    assert groups.count("tbb_parallel_for") >= 3
    assert any(task.parent for task in named(recording.tasks(), "tbb_parallel_for", "tbb"))
    assert any(isinstance(event, events.Relation) for event in everything)
    return groups


def openmp(recording):
    frames = [task for task in recording.tasks() if task.domain.startswith("work$omp$parallel")]
    assert [frame.kind for frame in frames] == ["frame"] * 3
    assert all(frame.duration_ns > 0 for frame in frames)


def peer(recording, package):
    tasks = recording.tasks()
    decorated, inner, first, second = [task for task in tasks if task.domain == f"{package} app"]
    assert [decorated.name, inner.name] == ["decorated", "inner"]
    assert inner in inside(decorated, tasks)
    assert [(task.kind, task.name) for task in (first, second)] == [
        ("overlapped", "first"),
        ("overlapped", "second"),
    ]
    assert first.start_ns < second.start_ns < first.end_ns < second.end_ns
    assert [task.kind for task in named(tasks, f"{package} event")] == ["event"]
    if package == "pyitt":
        assert [task.kind for task in tasks if task.domain == "pyitt frames"] == ["frame"]
        assert [c.value for c in recording.counters() if c.name == "pyitt counter"] == [5, 8]
