"""Tasks, domains and names in ordinary code."""

import harness
from api.support import by_name, covered, of_type, outline
from pyittbind import trace as traces
from pyittbind.trace import events


def test_every_way_to_begin_a_task_nests(programs):
    trace = programs.record("""
        gpu = itt.Domain("gpu")
        itt.task_begin("call")
        with itt.task("block", domain="train"), gpu.task(itt.StringHandle("handle")):
            gpu.task_begin("method")
            itt.task_begin("keyword", domain=gpu)
            itt.task_end(domain="gpu")
            gpu.task_end()
        itt.task_end()
        with itt.task():
            pass
    """)
    assert outline(trace) == [
        "call",
        " block",
        "  handle",
        "   method",
        "    keyword",
        "<module> (script.py:11)",
    ]
    assert [task.domain for task in trace.tasks()] == ["python", "train", *["gpu"] * 3, "python"]


def test_a_stray_end_closes_nothing_else(programs):
    trace = programs.record("""
        itt.task_end()
        itt.task_end(domain="other")
        itt.task_begin("outer")
        with itt.task("block"):
            itt.task_end()
            itt.task_end_overlapped(1)
            itt.marker("in block")
        itt.marker("in outer")
        itt.task_end()
        itt.task_end()
        itt.marker("outside")
    """)
    tasks = by_name(trace)
    assert covered(tasks["block"], trace) == ["in block"]
    assert covered(tasks["outer"], trace) == ["in block", "in outer"]


def test_an_end_in_the_wrong_domain_warns_once(programs):
    source = """
        itt.task_begin("copy", domain="gpu")
        itt.task_end(), itt.task_end(domain="other")
        itt.marker("still open")
        itt.task_end(domain="gpu")
    """
    result = programs.run(source, env=harness.recording_to(programs.folder / "trace"), quiet=False)
    trace = traces.open(programs.folder / "trace")
    (warning,) = result.stderr.splitlines()
    assert 'domain "python"' in warning and 'open in "gpu"' in warning
    assert len(trace.warnings) == 1 and warning.removeprefix("pyittbind: ") in trace.warnings[0]
    assert covered(by_name(trace)["copy"], trace) == ["still open"]


def test_an_exception_ends_the_task_is_noted_and_propagates(programs):
    trace = programs.record("""
        class Unprintable(Exception):
            def __str__(self):
                raise RuntimeError

        @itt.task
        def fail(error):
            itt.task_begin("left open")
            raise error

        for error in (ValueError("bad %s"), Unprintable(), KeyboardInterrupt()):
            try:
                with itt.task("block"):
                    fail(error)
            except BaseException as caught:
                assert caught is error and caught.__context__ is None
    """)
    assert outline(trace) == ["block", " fail", "  left open"] * 3
    notes = [task.args.get("exception") for task in trace.tasks()]
    expected = ("ValueError: bad %s", "Unprintable", "KeyboardInterrupt")
    assert notes == [note for text in expected for note in (text, text, None)]


def test_switching_a_domain_in_the_middle_of_a_task_keeps_nesting(programs):
    trace = programs.record("""
        gpu = itt.Domain("gpu")
        gpu.task_begin("outer")
        gpu.enabled = False
        itt.task_begin("dropped", domain="gpu")
        gpu.marker("dropped")
        gpu.counter("dropped").set(1)
        with gpu.region("dropped"), gpu.task("dropped") as task:
            task.annotate(dropped=1)
            gpu.enabled = True
        gpu.task_end()
        with gpu.task("inner"):
            gpu.marker("kept")
            gpu.enabled = False
        gpu.task_end()
        itt.marker("after")
    """)
    assert outline(trace) == ["outer", " inner"]
    assert [covered(task, trace) for task in trace.tasks()] == [["kept"], ["kept"]]
    assert not trace.counters() and not any(task.args for task in trace.tasks())


def test_domains_and_string_handles_are_cached_by_name(programs):
    trace = programs.record("""
        import pickle, threading

        for kind in (itt.Domain, itt.StringHandle):
            name = "長い" * 5000
            assert kind.get(name) is None
            made = []
            threads = [threading.Thread(target=lambda: made.append(kind(name))) for _ in range(8)]
            [thread.start() for thread in threads], [thread.join() for thread in threads]
            assert all(each is kind.get(name) for each in made) and made[0].name == name
            assert pickle.loads(pickle.dumps(made[0])) is made[0]
            made[0].destroy()
            assert kind.get(name) is None
            again = kind(name)
            made[0].destroy()
            assert kind.get(name) is again is not made[0]

        domain, handle = itt.Domain("python"), itt.StringHandle("alive")
        domain.enabled = False
        itt.marker("dropped")
        domain.destroy(), handle.destroy()
        with itt.task("default is on again"):
            domain.enabled = True
            with domain.task(handle):
                pass
    """)
    assert outline(trace) == ["default is on again", " alive"]
    assert not trace.markers()


def test_any_text_is_a_name(programs):
    trace = programs.record(r"""
        import enum

        class Phase(str, enum.Enum):
            LOAD = "load"

        awkward = ("a\0b", "a\0c", "\ud800", "'\"\n", "", "%s%n", "日本語", "x" * 100_000)
        for name in (*awkward, Phase.LOAD):
            with itt.task(name, domain=name) as task:
                task.annotate(**{name: name})
                itt.marker(name)
                itt.Counter(name).set(1)
    """)
    names = [r"a\x00b", r"a\x00c", r"\ud800", "'\"\n", "", "%s%n", "日本語", "x" * 100_000, "load"]
    assert [(t.name, t.domain, t.args) for t in trace.tasks()] == [(n, n, {n: n}) for n in names]
    assert [marker.name for marker in trace.markers()] == names
    assert [sample.name for sample in trace.counters()] == names


def test_fresh_names_never_meet_a_stale_handle(programs):
    trace = programs.record("""
        for number in range(10_000):
            itt.task_begin(f"name {number}", domain=f"domain {number % 100}")
            itt.task_end(domain=f"domain {number % 100}")
    """)
    expected = [(f"name {number}", f"domain {number % 100}") for number in range(10_000)]
    assert [(task.name, task.domain) for task in trace.tasks()] == expected


def test_ids_parents_groups_and_function_addresses(program):
    trace = program.record("""
        import ctypes
        assert not itt.Id.NULL and itt.Id.unique() != itt.Id.unique()
        assert itt.Id.make(itt, 3) == (id(itt), 3, 0)
        group = itt.task_group("group", id=itt.Id.make(100, 1).create())
        with itt.task("member", id=itt.Id(200, 2), parent=group):
            pass
        group.destroy()
        itt.task_begin_function(ctypes.CDLL("libc.so.6").getppid)
        itt.task_end()
    """)
    member, function = trace.tasks()
    assert (member.id, member.parent) == ((200, 2), (100, 1))
    assert [(group.name, group.id) for group in of_type(trace, events.TaskGroup)] == [
        ("group", (100, 1))
    ]
    assert "getppid" in function.name


def test_overlapped_tasks_end_on_any_thread_and_once(program):
    trace = program.record("""
        import threading
        first = itt.task_begin_overlapped("first")
        itt.task_begin_overlapped("second", id=0)
        itt.task_begin_overlapped("other domain", id=0, domain="d")
        itt.marker("all")

        def finish():
            first.annotate(by="worker")
            first.end()
            itt.marker("two")
            first.end()
            itt.task_end_overlapped(0)

        thread = threading.Thread(target=finish)
        thread.start(), thread.join()
        itt.marker("one")
        itt.Domain("d").task_end_overlapped(0)
    """)
    assert outline(trace) == ["~first", "~second", "~other domain"]
    spans = [covered(task, trace) for task in trace.tasks()]
    assert spans == [["all"], ["all", "two"], ["all", "two", "one"]]
    assert trace.tasks()[0].args == {"by": "worker"}


def test_recordings_that_start_and_stop_inside_tasks(programs):
    programs.run("""
        domain, counter, block = itt.Domain("early"), itt.Counter("early"), itt.task("block")
        sync, clock = itt.SyncObject("early"), itt.ClockDomain(lambda: (10**9, itt.timestamp()))
        decorated = itt.task("decorated")(lambda: None)
        itt.set_thread_name("named early")

        itt.task_begin("before")
        with block, itt.region("before"), itt.paused(), itt.track(None, "before"):
            first = itt.record("first").__enter__()
            with block:
                decorated()
        itt.task_end()
        itt.task_begin("spans the gap", domain=domain)
        counter.add(2), sync.acquired()
        itt.marker("timed", timestamp=itt.timestamp(), clock=clock)
        first.__exit__(None, None, None)

        domain.task_begin("unheard")
        with itt.record("second"):
            domain.task_begin("inner")
            domain.task_end()
            domain.task_end()
            domain.task_end()
            with domain.task("last"):
                counter.add(2)
    """)
    first, second = (traces.open(programs.folder / name) for name in ("first", "second"))
    assert outline(first) == ["block", " decorated", "spans the gap?"]
    assert [sample.value for sample in first.counters() + second.counters()] == [2, 4]
    assert [event.name for event in of_type(first, events.Sync)] == ["early", "early"]
    assert [marker.name for marker in first.markers()] == ["timed"]
    assert "named early" in [event.name for event in of_type(first, events.ThreadName)]
    finished = [t for t in second.tasks() if t.finished and not t.began_before_window]
    assert [task.name for task in finished] == ["inner", "last"]
    assert finished[1].depth == 0


def test_a_c_program_builds_against_the_shipped_header(program):
    source = program.folder / "caller.c"
    source.write_text("""
        #include <pyittbind_itt.h>
        int main(void) {
          void* domain = itt_create_domain("c");
          itt_task_begin(domain, 0, 0, itt_create_string("from C"), 0);
          itt_task_end(domain, 0);
        }
    """)
    include = f"-I{harness.COLLECTOR.rsplit('/', 2)[0]}/include"
    caller = harness.compile_native(source, source.with_suffix(""), include, harness.COLLECTOR)
    env = harness.recording_to(program.folder / "trace")
    env["LD_LIBRARY_PATH"] = harness.COLLECTOR.rpartition("/")[0]
    harness.run([caller], cwd=program.folder, env=env)
    assert outline(traces.open(program.folder / "trace")) == ["from C"]


def test_a_forked_child_keeps_its_threads_name_and_a_usable_lock(programs):
    trace = programs.record("""
        import os, threading, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        held, forked = threading.Event(), threading.Event()

        def hold():
            with itt._attach._binding.lock():
                held.set(), forked.wait()

        with itt.task("parent"):
            threading.Thread(target=hold).start(), held.wait()
            if os.fork() == 0:
                with itt.task("child"), itt.region("region"):
                    itt.Counter("c").add()
                os._exit(0)
            os.wait(), forked.set()
    """)
    child = next(task for task in trace.tasks() if task.name == "child")
    assert child.finished and [sample.pid for sample in trace.counters()] == [child.pid]
    names = {event.tid: event.name for event in of_type(trace, events.ThreadName)}
    assert names[child.tid] == "MainThread"


def test_a_finalizer_annotates_at_exit_past_a_frozen_daemon_thread(programs):
    trace = programs.record("""
        import threading, time

        class Late:
            def __del__(self, itt=itt):
                with itt.task("late"), itt.region("region"):
                    itt.Counter("c").add()

        # The thread's frame must not keep this module's globals alive.
        lock = itt._attach._binding.lock()
        holder = {"lock": lock, "held": threading.Event(), "sleep": time.sleep}
        source = "with lock: held.set(), sleep(60)"
        threading.Thread(target=exec, args=[source, holder], daemon=True).start()
        holder["held"].wait()
        late = Late()
    """)
    assert outline(trace) == ["late", "~region"] and len(trace.counters()) == 1


def test_begins_that_never_end_are_bounded(program):
    source = """
        gpu = itt.Domain("gpu")
        with itt.task("outer"):
            gpu.enabled = False
            for _ in range(2**20 + 5):
                gpu.task_begin("x")
            for _ in range(2**20 + 5):
                gpu.task_end()
            with itt.task("inner"):
                pass
    """
    result = program.run(source, env=harness.recording_to(program.folder / "trace"), quiet=False)
    assert result.stderr.count("deeper ones are not recorded") == 1
    recorded = traces.open(program.folder / "trace")
    assert outline(recorded) == ["outer", " inner"]
    assert any("deeper ones are not recorded" in warning for warning in recorded.warnings)
