"""Pickles of every release load, and new ones name no private module."""

import re
from pathlib import Path

import pytest

import harness
from api.support import by_name

TESTS = {"PYTHONPATH": harness.ROOT / "tests"}
USE = """
    import pickle, sys
    saved = pickle.load(open(sys.argv[1], "rb"))
    for module, names in ((itt, saved["names"]), (itt.omnitrace, saved["omnitrace names"])):
        assert names and all(value is getattr(module, name) for name, value in names.items())
    domain = itt.Domain("saved")
    assert saved["methods"] == [itt.Domain.task, domain.task_begin, itt.Id.unique, itt.Counter.set]
    assert saved["domain"] is domain and saved["string"] is itt.StringHandle("text")
    assert type(saved["id"]) is itt.Id and saved["id"] == (1, 2, 3)
    status, error, result = saved["others"]
    assert status.attached and status == itt.Status(**vars(status))
    assert isinstance(error, itt.Error) and result is itt.omnitrace.Result.INTERNAL
    saved["counter"].set(-4)
    saved["histogram"].submit([1, 2])
    saved["heap"].allocate(4096, 10)
    itt.marker("on the device", timestamp=7, clock=saved["clock"])
    for block in saved["blocks"]:
        with block:
            itt.marker(f"in block {saved['blocks'].index(block)}")
    assert [span.id for span in saved["spans"]] == [1, 2]
    assert isinstance(saved["spans"][0], itt.OverlappedTask)
    for span in saved["spans"]:
        span.annotate(n=1)
        span.end()
"""


def pickled_now(programs):
    source = "import runpy; runpy.run_module('api.pickled', run_name='__main__')"
    programs.run(source, "now.pickle", env=TESTS | harness.recording_to(programs.folder / "saving"))
    return programs.folder / "now.pickle"


@pytest.mark.parametrize("release", ["0.1.0", "this one"])
def test_pickled_objects_load_and_record(programs, release):
    file = Path(__file__).with_name(f"released-{release}.pickle")
    if release == "this one":
        file = pickled_now(programs)
    recorded = programs.record(USE, file, env=TESTS)
    tasks = by_name(recorded)
    assert {name: task.domain for name, task in tasks.items() if name != "event"} == {
        **dict.fromkeys(["task", "detailed", "region", "frame"], "saved"),
        "omnitrace": "omnitrace",
        "PAUSE": "IntelSEAPI",
    }
    assert (tasks["detailed"].kind, tasks["event"].kind) == ("overlapped", "event")
    assert tasks["omnitrace"].args == {"size": 2}
    assert ("count", -4) in [(sample.name, sample.value) for sample in recorded.counters()]
    markers = {marker.name for marker in recorded.markers()}
    assert markers == {"on the device", *(f"in block {number}" for number in range(1, 9))}
    assert {"Histogram", "Allocation", "Sync"} <= {
        re.match("[A-Z][a-z]+", type(event).__name__)[0] for event in recorded.events()
    }


def test_new_pickles_name_only_public_modules(programs):
    modules = set(re.findall(rb"pyittbind[\w.]*", pickled_now(programs).read_bytes()))
    assert modules == {b"pyittbind", b"pyittbind.omnitrace"}


def test_a_module_that_never_existed_is_still_missing(program):
    program.run("""
        import importlib.util
        assert importlib.util.find_spec("pyittbind._counters")
        assert importlib.util.find_spec("pyittbind._no_such_module") is None
    """)
