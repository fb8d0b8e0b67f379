"""No annotation gives a SEA folder that the converter stops on, and none is lost to that end."""

from pyittbind import trace
from pyittbind.trace import events
from trace_files.sea_converter import check_converters_needs

SEA = {"INTEL_SEA_SAVE_TO": "sea/pid"}
AWKWARD = """
    import ctypes
    from math import inf, nan
    itt.annotate(outside=1.5)
    for scope in ("global", "process", "thread", "marker"):
        itt.metadata("lr", 0.1, scope=scope)
    itt.metadata("unknown id", nan, id=99)
    with itt.task("x"):
        itt.annotate(up=inf, down=-inf, neither=nan)
        for value in (1.0, inf, nan, -inf):
            itt.Counter("loss").set(value)
    for name in ("", "::", "(unnamed)"):
        with itt.task(name), itt.region(name), itt.event(name):
            itt.marker(name)
            itt.Counter(name).set(1.0)
    for domain in ("Metal", "transform", "data.jit", "1.name", "Memory", "Memory~"):
        with itt.task("x", domain=domain):
            for name in ("rss", "a<b>", "a<>", "a<1", "size<8>"):
                itt.marker(name, domain=domain)
                itt.Counter(name, domain=domain).set(1.0)
    itt.marker("phase", scope="task", id=itt.Id(5))
    itt.task_begin_function(ctypes.cast(ctypes.pythonapi.Py_IncRef, ctypes.c_void_p).value)
    itt.task_end()
    itt.SyncObject("lock").destroy()
"""


def described(opened):
    """What both formats can hold of each event. It is text, so that NaN equals NaN."""
    wanted = {
        events.Task: ("domain", "name", "start_ns", "duration_ns", "args"),
        events.Marker: ("domain", "name", "scope", "id"),
        events.CounterSample: ("domain", "name", "time_ns", "value"),
        events.Metadata: ("key", "value"),
        events.Sync: ("action", "name"),
    }
    return sorted(
        repr([getattr(event, field) for field in wanted[type(event)]])
        for event in opened.events()
        if type(event) in wanted and event[1] != "__process__"
    )


def test_awkward_annotations_suit_the_converter_and_are_read_back(program):
    packed = program.record(AWKWARD, env=SEA)
    written = check_converters_needs(program.folder / "sea")
    assert {record["data"] for record in written if record.get("name") == "lr"} == {b"0.1"}
    assert described(trace.open(program.folder / "sea")) == described(packed)
    assert len(packed.tasks()) == 17
    in_memory = {record.get("name") for record in written if record["file"].parent.name == "Memory"}
    assert in_memory == {"x", "size<8>", None}


def test_keys_that_the_converter_reserves_are_renamed_outside_tasks(program):
    source = """
        for key in ("traceEvents", "__process__", "__thread__"):
            itt.metadata(key, 7, scope="process")
        with itt.task("x"):
            itt.annotate(traceEvents=1)
    """
    program.record(source, env=SEA)
    check_converters_needs(program.folder / "sea")
    opened = trace.open(program.folder / "sea")
    assert {row["key"]: row["last"] for row in opened.report()["metadata"]} == {
        "traceEvents_": 7,
        "__process___": 7,
        "__thread___": 7,
    }
    assert opened.tasks()[0].args == {"traceEvents": 1}


def test_pythons_values_become_neither_counters_nor_pointers(programs):
    recorded = programs.record(
        """
        import asyncio
        def values():
            itt.annotate(a=0.5, empty=b"")
            itt.metadata("b", 0.5)
            itt.metadata("c", 0.5, id=0)
            itt.metadata("d", 0.5, id=itt.Id.NULL)
            itt.metadata("none", b"")
        async def coroutine():
            with itt.task("flow"): values()
        values()
        itt.metadata("e", 0.5, id=itt.Id(0, 0, 1))
        with itt.task("plain"): values()
        with itt.task("with id", id=5): values()
        asyncio.run(coroutine())
        span = itt.task_begin_overlapped("null id", id=itt.Id.NULL)
        values()
        span.end()
        """
    )
    assert recorded.counters() == []
    wanted = dict.fromkeys("abcd", 0.5) | {"empty": b"", "none": b""}
    assert [task.args for task in recorded.tasks()[:3]] == [wanted] * 3
