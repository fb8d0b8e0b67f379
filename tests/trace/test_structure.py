"""Each kind of event is registered, and no pickle depends on the folders of `trace`."""

import copyreg
import gzip
import pickle
import pickletools
from typing import get_args

import pytest

import harness
import pyittbind
from pyittbind import trace
from pyittbind.trace import events
from pyittbind.trace._kinds.registry import KINDS
from trace_files.packed import Packed

PACKAGE = harness.ROOT / "pyittbind"
PUBLIC_MODULES = ("builtins", "pyittbind.trace", "pyittbind.trace.events")


def test_every_kind_of_event_is_registered_and_public():
    modules = (PACKAGE / "trace" / "_kinds").glob("*.py")
    assert {file.stem for file in modules if "\nKIND:" in file.read_text()} == KINDS.keys()
    decoded = {kind.event_type for kind in KINDS.values()}
    assert decoded | {events.Task, events.ThreadName} == set(get_args(events.Event))


@pytest.fixture
def recorded(tmp_path):
    packed = (harness.ROOT / "tests" / "trace_files" / "version-1.itt.gz").read_bytes()
    (tmp_path / "old.itt").write_bytes(gzip.decompress(packed))
    return trace.open(tmp_path)


def round_trip(value):
    """Also checks that the pickle names only what is public."""
    # Protocol 3 is the last that spells out each module and name in one place.
    saved = pickle.dumps(value, 3)
    for opcode, argument, _ in pickletools.genops(saved):
        if opcode.name == "GLOBAL":
            module, name = argument.split()
            assert name == "Error" or module in PUBLIC_MODULES
            assert not name.startswith("_")
    return pickle.loads(saved)


def test_results_pickle_by_public_names(recorded):
    results = [list(recorded.events()), recorded.processes, recorded.report(tree=True, by="thread")]
    assert repr(round_trip(results)) == repr(results)
    public = [trace.open, trace.Trace, trace.Trace.tasks, trace.Summary]
    assert round_trip(public) == public


def test_a_summary_pickles_by_public_names(recorded):
    summary = recorded.summary(by="thread")
    loaded = round_trip(summary)
    assert (str(loaded), loaded._repr_html_()) == (str(summary), summary._repr_html_())


def test_a_trace_pickles_with_its_selection_and_gains_no_process(recorded, tmp_path):
    part = recorded.select(name=["member", "co*"], start=0, min_duration=1e-9)
    Packed().save(tmp_path)
    loaded = round_trip(part)
    assert loaded.processes == part.processes
    assert loaded.tasks() == part.tasks()
    assert {task.name for task in loaded.tasks()} == {"member", "consume", "copy"}


def test_the_error_for_an_unreadable_file_pickles_as_the_public_class(tmp_path, monkeypatch):
    (tmp_path / "empty.itt").touch()
    with pytest.raises(pyittbind.Error) as raised:
        trace.open(tmp_path / "empty.itt")
    # Importing Dask, as another test may have, changes how every exception is pickled.
    monkeypatch.delitem(copyreg.dispatch_table, raised.type, raising=False)
    loaded = round_trip(raised.value)
    assert (type(loaded), str(loaded)) == (pyittbind.Error, str(raised.value))
