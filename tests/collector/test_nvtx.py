"""What the collector records of C programs that are built with NVIDIA's own headers."""

from collections import Counter, defaultdict

import pytest

from collector.driving import SANITIZER_FLAGS, Driver, finished, only
from harness import ROOT, compile_native, need_nvtx_headers
from pyittbind import trace
from pyittbind.trace.events import Metadata, Sync, ThreadName

pytestmark = pytest.mark.extras


@pytest.fixture(scope="module")
def clients(tmp_path_factory):
    folder, here = tmp_path_factory.mktemp("nvtx"), ROOT / "tests" / "collector"
    return {
        age: compile_native(
            here / "nvtx_client.c",
            folder / age,
            f"-I{need_nvtx_headers(age)}",
            *SANITIZER_FLAGS,
            *more,
        )
        for age, more in {"old": [], "new": [here / "nvtx_extensions.c"]}.items()
    }


@pytest.fixture
def play(clients, collector, tmp_path):
    """Returns a function that records a scene, and returns the trace and the Driver."""

    def play_scene(scene, age="new", output="packed", **variables):
        driver = Driver(scene, collector, tmp_path, output)
        variables |= {"NVTX_INJECTION64_PATH": collector, "INTEL_LIBITTNOTIFY64": ""}
        return driver.record("", under=[clients[age]], **variables), driver

    return play_scene


def each(recorded, kind):
    return [event for event in recorded.events() if isinstance(event, kind)]


def assert_each_warned_once(driver, recorded, phrases):
    assert [sum(phrase in line for line in driver.warnings) for phrase in phrases] == [1] * len(
        phrases
    ), driver.warnings
    assert len(driver.warnings) == len(phrases)
    assert recorded.warnings


@pytest.mark.parametrize(("age", "output"), [("old", "packed"), ("new", "packed"), ("new", "sea")])
def test_ranges_marks_threads_and_sync_objects(play, age, output):
    recorded, driver = play("core", age, output)
    assert not driver.warnings
    tasks = recorded.tasks()
    assert all(task.finished for task in tasks)
    assert Counter((task.kind, task.domain, task.name) for task in tasks) == {
        **{("task", "nvtx", name): 1 for name in ("outer", "größe 🚀", "aten::add", "real")},
        **{("task", "A", name): 1 for name in ("crossing a", "aten::mul", "signed")},
        **{("task", "A", f"buffer {number}"): 3 for number in range(3)},
        **{("task", "B", name): 1 for name in ("crossing b", "large")},
        **{("overlapped", "nvtx", name): 1 for name in ("first", "second")},
        ("task", "A", "registered"): 2,
        ("task", "A", "after destroy"): 1,
        ("task", "nvtx", "on the worker"): 1,
        ("overlapped", "A", "handed over"): 1,
    }
    outer, inner = only(recorded, "outer"), only(recorded, "größe 🚀")
    assert (outer.depth, inner.depth) == (0, 1)
    assert 19e6 < inner.duration_ns < outer.duration_ns
    for names in (("first", "second"), ("crossing a", "crossing b")):
        one, other = (only(recorded, name) for name in names)
        assert one.start_ns < other.start_ns < one.end_ns < other.end_ns
    assert {task.name: task.args for task in tasks if task.args} == {
        "aten::mul": {"op_id": 7},
        "aten::add": {"seq": 0, "op_id": 1, "sizes": "[[2, 3], []]", "input_op_ids": "[(0,0)]"},
        "signed": {"category": "io", "payload": -5},
        "real": {"category": "default io", "payload": 0.5},
        "large": {"category": 1, "payload": 2**64 - 1 if output == "packed" else str(2**64 - 1)},
    }
    assert [marker.name for marker in recorded.markers()] == ["mark", "wide mark", "described mark"]
    names = {event.tid: event.name for event in each(recorded, ThreadName)}
    assert names == {outer.tid: "mäin", only(recorded, "on the worker").tid: "worker"}
    actions = ["create", "prepare", "cancel", "prepare", "acquired", "releasing", "destroy"]
    assert [(one.name, one.action) for one in each(recorded, Sync)] == [
        ("mutex", action) for action in actions
    ]
    if output == "packed":
        of_markers = [one for one in each(recorded, Metadata) if one.scope == "marker"]
        assert {one.key: one.value for one in of_markers} == {
            "category": "io",
            "payload": 2**64 - 1,
        }


def test_a_filter_applies(play):
    recorded, _ = play("core", PYITTBIND_EXCLUDE="A,nvtx")
    assert finished(recorded) == {"crossing b": 1, "large": 1}
    assert not each(recorded, Sync)


def test_only_the_recording_that_asks_for_it_leaves_nvtx_out(play):
    recorded, driver = play("core", PYITTBIND_OUTPUT_2="without", PYITTBIND_NVTX_2=0)
    assert finished(recorded)["registered"] == 2
    assert not (driver.folder / "without").exists()


def test_payloads(play):
    recorded, driver = play("payloads")
    assert not driver.warnings
    assert all(task.finished for task in recorded.tasks())
    assert {task.name: task.args for task in recorded.tasks()} == {
        "fixed": {
            "small": -3,
            "points.0.x": 1,
            "points.0.y": 1.5,
            "points.1.x": -2,
            "points.1.y": 2.5,
            "modes.0": "Sum",
            "modes.1": "read|write",
            "modes.2": 8,
            "label": "abcde",
            "pointed": "far",
            "wide": "🚀a",
            "registered": "kept",
            "half": -2.5,
            "brain": 1.5,
        },
        "variable": {"count": 2, "sizes": (7, -8), "text": "hi", "bytes": b"\0\xff"},
        "packed": {"a": 1, "b": 2},
        "union": {"either": b"\1\0", "after": 3},
        "several": {"near": (4, 5), "elsewhere": 16, "payload.2": 2, "payload.3": "plain"},
        "late": {"bytes": 64},
        "before its enum": {"operation": 2},
        "after its enum": {"operation": "Sum"},
        "bystander": {},
        "pushed": {},
        "started": {"bytes": 64},
    }
    assert [marker.name for marker in recorded.markers()] == ["marked"]


def test_counters(play):
    recorded, driver = play("counters")
    values = defaultdict(list)
    for sample in recorded.counters():
        values[sample.domain, sample.name].append(sample.value)
    assert values == {
        ("C", "whole"): [-4, 0],
        ("C", "total"): [0.5, 0.75],
        ("C", "group.used"): [3],
        ("C", "group.load"): [1.5],
        ("C", "batch"): [1, 2, 3],
    }
    (first,) = driver.numbers()
    times = [sample.time_ns - first for sample in recorded.counters() if sample.name == "batch"]
    assert (times, driver.warnings) == ([0, 1000, 2000], [])


def test_malformed_attributes(play):
    recorded, driver = play("malformed", "old")
    phrases = ["event's attributes", "payload of an unknown", "unregistered string"]
    assert_each_warned_once(driver, recorded, [*phrases, "unknown domain", "sync object's"])
    # Every push has begun a task, so no pop has ended the outer one.
    assert Counter(task.depth for task in recorded.tasks() if task.finished) == {0: 1, 1: 12}
    assert finished(recorded).items() >= {"odd payload": 2, "odd domain": 2}.items()


def test_malformed_schemas_payloads_and_counters(play):
    recorded, driver = play("malformed_extensions")
    schemas = ["no entries", "unknown type", "earlier integer", "16 MiB", "8 deep", "NVTX enum"]
    payloads = ["shorter", "schema is not registered", "4,096 fields", "no data or", "over 256"]
    counters = ["counter was left out", "that is not registered", "batch", "after their time"]
    assert_each_warned_once(driver, recorded, schemas + payloads + counters)
    assert list(finished(recorded).values()) == [2] * 8
    assert {task.name: task.args for task in recorded.tasks() if task.args} == {
        "too long": {"n": 255}
    }


@pytest.mark.unsanitized  # A sanitizer keeps freed memory.
def test_memory_does_not_grow_with_distinct_names_in_a_ring(play):
    _, driver = play("distinct_names", PYITTBIND_RING_SIZE="1M")
    (grown_kib,) = driver.numbers()
    assert grown_kib < 1024
    *_, request, operator = trace.open(driver.out).tasks()
    assert (request.name, operator.name) == ("request 79999", "aten::add")
    assert operator.args == {"seq": 79999, "op_id": 79999}
