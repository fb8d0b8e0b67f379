"""Every family of calls but tasks, from Python to the trace."""

import math

import pytest

from api.support import by_name, covered, of_type, outline
from pyittbind.trace import events


def test_annotate_keeps_every_value_exact(programs):
    trace = programs.record("""
        import array, fractions
        import numpy as np
        with itt.task("values") as task:
            task.annotate(
                signed=-2**63, unsigned=2**64 - 1, huge=2**70, real=0.1, yes=True, nothing=None,
                text="%s é", empty="", data=b"\\0\\xff", self=1, __sea_cut="not a command",
                ints=[1, -2], mixed=(1, 2.5), nested=[[1, 2], [3, 4]], std=array.array("H", [1, 2]),
                scalar=np.uint64(2**53 + 1), half=np.float16(0.5), flag=np.bool_(True),
                matrix=np.arange(6, dtype="i4").reshape(2, 3).T, small=np.array([1, 2], "u1"),
                swapped=np.array([1.5, 2], ">f8"), zero_d=np.array(7), infinite=-np.inf,
                fraction=fractions.Fraction(1, 4), nan=float("nan"),
            )
    """)
    (task,) = trace.tasks()
    args = dict(task.args)
    assert math.isnan(args.pop("nan"))
    assert args == {
        "signed": -(2**63),
        "unsigned": 2**64 - 1,
        "huge": str(2**70),
        "real": 0.1,
        "yes": 1,
        "nothing": "None",
        "text": "%s é",
        "empty": "",
        "data": b"\0\xff",
        "self": 1,
        "__sea_cut": "not a command",
        "ints": (1, -2),
        "mixed": (1, 2.5),
        "std": (1, 2),
        "nested": (1, 2, 3, 4),
        "scalar": 2**53 + 1,
        "half": 0.5,
        "flag": 1,
        "small": (1, 2),
        "matrix": (0, 3, 1, 4, 2, 5),
        "swapped": (1.5, 2),
        "zero_d": 7,
        "infinite": -math.inf,
        "fraction": 0.25,
    }


def test_metadata_reaches_the_task_it_was_meant_for(programs):
    trace = programs.record("""
        with itt.task("outer") as outer, itt.task("with id", id=5), itt.region("region") as region:
            with itt.task("inner"), itt.task("other domain", domain="d"):
                outer.annotate(first=1, replaced=1)
                itt.metadata("by id", [1, 2], id=5)
                itt.metadata("in domain", "x")
                itt.annotate(innermost=1)
                itt.formatted_metadata("100%d", domain="d")
                region.annotate(phase=2)
                outer.annotate(replaced=2)
            itt.metadata("host", "a", scope="process")
        outer.annotate(too_late=1)
    """)
    args = {name: dict(task.args) for name, task in by_name(trace).items()}
    assert list(args.pop("other domain").values()) == [1, "100%d"]
    assert args == {
        "outer": {"first": 1, "replaced": 2},
        "with id": {"by id": (1, 2)},
        "region": {"phase": 2},
        "inner": {"in domain": "x"},
    }
    assert [(m.key, m.value) for m in of_type(trace, events.Metadata) if m.scope == "process"] == [
        ("host", "a")
    ]


def test_markers_have_scopes(programs):
    scopes = ["unknown", "global", "process", "thread", "task", "marker"]
    trace = programs.record(f"""
        itt.marker("plain")
        itt.Domain("d").marker("in domain")
        for scope in {scopes}:
            itt.marker(scope, scope=scope, id=itt.Id(1, 2))
    """)
    assert [(m.domain, m.name, m.scope, m.id) for m in trace.markers()] == [
        ("python", "plain", "thread", None),
        ("d", "in domain", "thread", None),
        *[("python", scope, scope, (1, 2)) for scope in scopes],
    ]


@pytest.mark.parametrize("v3", [False, True])
def test_counters_of_every_type(program, v3):
    tops = {"u64": 2**64 - 1, "s64": 2**63 - 1, "u32": 2**32 - 1, "s32": 2**31 - 1}
    tops |= {"u16": 65535, "s16": 32767, "float": 100.5, "double": 1e15 + 0.5, None: 2**64 - 1}
    trace = program.record(f"""
        for kind, top in {tops}.items():
            counter = itt.Counter(str(kind), type=kind, v3={v3})
            counter.set(top)
            counter.decrement(7), counter.decrement(), counter.increment()
            itt.Counter(str(kind), type=kind, v3={v3}).add(3)
        wraps = itt.Counter("wraps", type="s16", v3={v3})
        wraps.set(32767), wraps.add()
        itt.Counter("wraps", type="float", v3={v3}).set(-1e300)
    """)
    expected = [(str(k), top - less) for k, top in tops.items() for less in (0, 7, 8, 7, 4)]
    expected += [("wraps", 32767), ("wraps", -32768), ("wraps", -math.inf)]
    assert [(sample.name, sample.value) for sample in trace.counters()] == expected


def test_a_counter_takes_any_number_from_any_thread(program):
    trace = program.record("""
        import sys, threading
        import numpy as np
        loss = itt.Counter("loss", domain="train")
        for value in (np.float32(0.25), np.int64(-3), 10**400, float("nan")):
            loss.set(value)
        loss.destroy()
        loss.add(0.5)

        sys.setswitchinterval(1e-5)
        def count():
            for _ in range(200):
                itt.Counter("calls").add()
        threads = [threading.Thread(target=count) for _ in range(4)]
        [thread.start() for thread in threads], [thread.join() for thread in threads]
    """)
    loss = [str(sample.value) for sample in trace.counters() if sample.domain == "train"]
    assert loss == ["0.25", "-3", "inf", "nan", "0.5"]
    assert [s.value for s in trace.counters() if s.name == "calls"] == list(range(1, 801))


def test_frames_regions_and_events(program):
    trace = program.record("""
        with itt.frame(), itt.frame("step", domain="d"), itt.region("warm-up"), itt.event("io"):
            itt.frame_end()
            itt.marker("blocks")
        itt.frame_begin(domain="video")
        region = itt.region_begin("by object")
        itt.region_begin("by id", id=4)
        itt.event_start("by name")
        itt.marker("calls")
        itt.frame_end(domain="video"), region.end(), itt.region_end(4), itt.event_end("by name")
        itt.frame_end(), itt.region_end(4), itt.event_end("never started")
        now = itt.timestamp()
        itt.frame_submit(now, now + 5, name="submitted")
    """)
    assert [(task.kind, task.name, covered(task, trace)) for task in trace.tasks()] == [
        ("frame", "python", ["blocks"]),
        ("frame", "step", ["blocks"]),
        ("region", "warm-up", ["blocks"]),
        ("event", "io", ["blocks"]),
        ("frame", "video", ["calls"]),
        ("region", "by object", ["calls"]),
        ("region", "by id", ["calls"]),
        ("event", "by name", ["calls"]),
        ("frame", "submitted", []),
    ]
    assert all(task.finished for task in trace.tasks()) and trace.tasks()[-1].duration_ns == 5


def test_histograms(program):
    trace = program.record("""
        import numpy as np
        sizes = itt.Histogram("sizes", x_type="u16", y_type="u64")
        sizes.submit([2**64 - 1, 0], x=np.array([8, 16]))
        itt.Histogram("plain").submit(np.array([0.5, 2]))
    """)
    typed, plain = of_type(trace, events.Histogram)
    assert (typed.name, typed.x, typed.y) == ("sizes", (8, 16), (2**64 - 1, 0))
    assert (plain.name, plain.y) == ("plain", (0.5, 2))


def test_all_seven_relations(program):
    kinds = ["dependent_on", "sibling_of", "parent_of", "continuation_of"]
    kinds += ["child_of", "continued_by", "predecessor_to"]
    trace = program.record(f"""
        a, b = itt.Id(1, 1), itt.Id(2, 2)
        for kind in {kinds}:
            itt.relation(a, kind, b)
        with itt.task("nested"):
            itt.relation(None, "child_of", b)
            with itt.task("overlapped", id=itt.Id(3, 3), overlapped=True):
                itt.relation(None, "child_of", b, timestamp=itt.timestamp())
    """)
    relations = [(r.head, r.name, r.tail) for r in of_type(trace, events.Relation)]
    assert relations[:7] == [((1, 1), kind, (2, 2)) for kind in kinds]
    assert relations[7:] == [(None, "child_of", (2, 2)), ((3, 3), "child_of", (2, 2))]


def test_a_devices_timeline_is_submitted_afterwards(programs):
    trace = programs.record("""
        import time
        frequency = 1_000_000
        clock = itt.ClockDomain(lambda: (frequency, time.monotonic_ns() // 1000))
        now = time.monotonic_ns() // 1000
        itt.marker("host")
        with itt.task("submit"):
            with itt.track("GPU", "queue 0"):
                itt.task_begin("kernel", timestamp=now - 300_000, clock=clock)
                with itt.track(None, "copies"):
                    itt.task_begin("copy", timestamp=(now - 50) * 1000)
                    itt.task_end(timestamp=(now - 40) * 1000)
                itt.marker("fence", timestamp=now - 200_000, clock=clock)
                itt.task_end(timestamp=now - 100_000, clock=clock)
            itt.Counter("busy").set(1, timestamp=12345)
        frequency = 2_000_000
        itt.ClockDomain.reset()
        task = itt.task_begin_overlapped("after reset", timestamp=now, clock=clock)
        task.end(timestamp=now + 1000, clock=clock)
    """)
    tasks = by_name(trace)
    assert {name: task.track for name, task in tasks.items()} == {
        "kernel": ("GPU", "queue 0"),
        "copy": (None, "copies"),
        "submit": None,
        "after reset": None,
    }
    durations = [tasks[name].duration_ns for name in ("kernel", "copy", "after reset")]
    assert durations == [200_000_000, 10_000, 500_000]
    assert covered(tasks["kernel"], trace) == ["fence"]
    assert tasks["copy"].start_ns - tasks["kernel"].start_ns == pytest.approx(3e8, abs=5e7)
    assert [sample.time_ns for sample in trace.counters()] == [12345]


def test_sync_objects_and_heap_functions(program):
    trace = program.record("""
        import threading
        lock, sync = threading.Lock(), itt.SyncObject("queue", type="Lock")
        with sync.holding(lock):
            assert lock.locked()
        assert not lock.locked()
        sync.rename("jobs"), sync.prepare(), sync.cancel(), sync.destroy()

        pool = itt.HeapFunction("pool")
        pool.allocate(0x10, 100), pool.allocate(0x20, 2**33), pool.reallocate(0x10, 0x30, 50)
        pool.free(0x20)
    """)
    steps = of_type(trace, events.Sync)
    actions = ["create", "prepare", "acquired", "releasing", "rename", "prepare", "cancel"]
    assert [step.action for step in steps] == [*actions, "destroy"]
    assert (steps[0].name, steps[0].type, steps[-1].name) == ("queue", "Lock", "jobs")
    in_use = [event.bytes_in_use for event in of_type(trace, events.Allocation)]
    assert in_use == [100, 2**33 + 100, 2**33, 2**33 + 50, 50]


def test_threads_are_named_without_a_call(programs):
    trace = programs.record("""
        import _thread, threading

        def work(label, before=lambda: None, after=lambda: None):
            before()
            with itt.task(label):
                after()

        def rename():
            threading.current_thread().name = "renamed"

        process_name = open("/proc/self/comm").read()
        work("main")
        for arguments in (
            ["python"],
            ["chosen", lambda: itt.set_thread_name("chosen name"), rename],
            ["late", lambda: None, rename],
            ["ignored", itt.ignore_thread],
        ):
            thread = threading.Thread(target=work, args=arguments, name="worker")
            thread.start(), thread.join()
        done = threading.Event()
        _thread.start_new_thread(lambda: (work("bare"), done.set()), ())
        done.wait()
        assert threading.active_count() == 1 and open("/proc/self/comm").read() == process_name
    """)
    names = {event.tid: event.name for event in of_type(trace, events.ThreadName)}
    assert [(task.name, names[task.tid]) for task in trace.tasks()[:4]] == [
        ("main", "MainThread"),
        ("python", "worker"),
        ("chosen", "chosen name"),
        ("late", "renamed"),
    ]
    assert [task.name for task in trace.tasks()[4:]] == ["bare"]


def test_pause_resume_and_detach(programs):
    trace = programs.record("""
        import time
        assert time.monotonic_ns() <= itt.timestamp() <= time.monotonic_ns()
        with itt.task("around"):
            with itt.paused():
                with itt.paused(), itt.task("dropped"):
                    pass
                itt.marker("dropped")
            itt.marker("one")
            itt.pause()
            with itt.paused():
                pass
            itt.marker("dropped")
            itt.resume()
            itt.marker("two")
        itt.detach()
        itt.resume()
        itt.marker("dropped")
    """)
    assert [name for name in outline(trace) if name != "~PAUSE"] == ["around"]
    assert [marker.name for marker in trace.markers()] == ["one", "two"]


def test_capi(program):
    source = """
        from pyittbind.capi import *
        d, name, key = itt_create_domain(b"sea"), itt_create_string("name"), itt_create_string(b"k")
        now = itt_get_timestamp()
        itt_task_begin(d, 7, 0, name, now)
        itt_metadata_add(d, 7, key, 1.5)
        itt_metadata_add_str(d, 7, itt_create_string("text"), b"words")
        itt_metadata_add_blob(d, 7, itt_create_string("blob"), b"\\0\\1", 2)
        itt_task_end(d, now + 10)
        itt_task_begin_overlapped(d, 0, 7, name, now + 20)
        itt_task_end_overlapped(d, now + 50, 0)
        itt_set_track(itt_create_track("group", "track"))
        itt_marker(d, 0, name, 1, 0)
        itt_set_track(None)
        itt_metadata_add(d, 0, key, 2.0)
        itt_set_counter(itt_counter_create(d, key), 1.0, 0)
        itt_write_time_sync_markers()

        itt_task_begin(None, 0, 0, None, 0), itt_task_end(None, 0), itt_marker(None, 0, None, 0, 0)
        itt_metadata_add(d, 0, None, 0), itt_metadata_add_str(d, 0, None, None)
        itt_metadata_add_blob(d, 1, key, None, 5), itt_set_counter(None, 0, 0)
        assert itt_create_domain(None) is itt_create_track(None, None) is None
    """
    ftrace = program.folder / "trace_marker"
    ftrace.touch()
    program.run(source)
    trace = program.record(source, env={"PYITTBIND_FTRACE_MARKER": ftrace})
    nested, overlapped = trace.tasks()
    assert (nested.duration_ns, nested.id[1]) == (10, 7)
    assert nested.args == {"k": 1.5, "text": "words", "blob": b"\0\1"}
    assert (overlapped.kind, overlapped.duration_ns, overlapped.parent) == (
        "overlapped",
        30,
        nested.id,
    )
    assert [(m.scope, m.track) for m in trace.markers()] == [("global", ("group", "track"))]
    assert [(sample.name, sample.value) for sample in trace.counters()] == [("k", 2), ("k", 1)]
    assert "IntelSEAPI_Time_Sync" in ftrace.read_text()


def test_formatted_metadata_keeps_its_text_in_any_domain_and_outside_tasks(program):
    trace = program.record("""
        itt.formatted_metadata("no task")
        with itt.task("outer"), itt.task("step", domain="train"):
            itt.formatted_metadata("100%s")
            itt.formatted_metadata("by domain", domain="python")
    """)
    values = [event.value for event in of_type(trace, events.Metadata)]
    assert values == ["no task", "100%s", "by domain"]
    args = {name: dict(task.args) for name, task in by_name(trace).items()}
    assert args == {"outer": {"details": "by domain"}, "step": {"details": "100%s"}}
