"""A signal's handler may raise or annotate at any moment."""

import sys
from collections import Counter

import pytest

import harness

pytestmark = [pytest.mark.slow, pytest.mark.every_python]

TURNS = 150
SET_UP = """
    import random, signal, threading
    from pyittbind import omnitrace
    random.seed(1)
    lock, sync, counter = threading.Lock(), itt.SyncObject("lock"), itt.Counter("n")
    shared = itt.task("shared")

    class Slow(Exception):
        def __str__(self):
            return "".join(str(number) for number in range(20))

    def block(manager):
        def form():
            with manager():
                pass
        return form

    def failing(manager, error):
        def form():
            try:
                with manager():
                    raise error("why")
            except error:
                pass
        return form

    def raises():
        raise KeyError

    def decorated_failing(function=itt.task(raises)):
        try:
            function()
        except KeyError:
            pass

    def annotated():
        with itt.task("t") as task:
            task.annotate(n=1, shape=(1, 2)), itt.annotate(text="x")

    def begin_and_end():
        # If the exception comes between the two calls, the end of the block ends the task.
        with itt.task("around"):
            itt.task_begin("t"), itt.task_end()

    def drive(function):
        def form():
            running = function()
            try:
                while True:
                    running.send(None)
            except StopIteration:
                pass
            finally:
                running.close()
        return form

    def items():
        yield 1

    async def with_block():
        with itt.task("in coroutine"):
            pass

    async def nothing():
        pass

    FORMS = {
        "task": block(lambda: itt.task("t")),
        "shared": block(lambda: shared),
        "new names": block(lambda: itt.task(str(random.random()))),
        "unnamed": block(itt.task),
        "overlapped": block(lambda: itt.task("t", overlapped=True, id=3)),
        "region": block(lambda: itt.region("r")),
        "frame": block(itt.frame),
        "event": block(lambda: itt.event("e")),
        "track": block(lambda: itt.track("GPU", "queue")),
        "paused": block(itt.paused),
        "holding": block(lambda: sync.holding(lock)),
        "omnitrace": block(lambda: omnitrace.region("o", n=1)),
        "failing": failing(lambda: itt.task("t"), KeyError),
        "failing slowly": failing(lambda: itt.region("r"), Slow),
        "failing omnitrace": failing(lambda: omnitrace.region("o"), Slow),
        "decorated": itt.task(lambda: None),
        "decorated failing": decorated_failing,
        "decorated track": itt.track("GPU", "queue")(lambda: None),
        "annotate": annotated,
        "begin and end": begin_and_end,
        "generator": drive(itt.task(items)),
        "coroutine": drive(itt.task(nothing)),
        "returned coroutine": drive(itt.task(lambda: nothing())),
        "block in coroutine": drive(with_block),
        "counter": lambda: (counter.add(), counter.set(2**70)),
        "marker": lambda: (itt.marker("m"), itt.marker("m", scope="global")),
        "metadata": lambda: (itt.metadata("k", [1.5]), itt.relation(1, "child_of", 2)),
        "others": lambda: (itt.Histogram("h").submit([1]), itt.HeapFunction("h").free(1)),
    }
"""
INTERRUPTED = f"""{SET_UP}
    import sys, warnings
    warnings.simplefilter("ignore", RuntimeWarning)  # For coroutines that never got to start.
    if sys.version_info < (3, 11):
        # It may run a handler in place of `__exit__` while an exception leaves any `with`.
        FORMS = {{name: form for name, form in FORMS.items() if "failing" not in name}}

    def on_alarm(*_):
        global armed
        armed = False
        raise TimeoutError

    signal.signal(signal.SIGALRM, on_alarm)
    for name, form in FORMS.items():
        form()  # A first use may import, and Python's importer ignores a TimeoutError.
        for _ in range({TURNS}):
            try:
                armed = True
                signal.setitimer(signal.ITIMER_REAL, random.uniform(2e-5, 2e-4))
                while armed:
                    form()
                raise SystemExit(f"{{name}} swallowed the exception")
            except TimeoutError:
                pass
            assert not lock.locked(), name
            with itt.task("probe"):
                itt.annotate(after=name)
"""


@pytest.mark.skipif(
    sys.version_info[:2] == (3, 14), reason="a handler can interrupt even `with lock:` halfway"
)
def test_a_handlers_exception_arrives_and_leaves_nothing_open(programs):
    trace = programs.record(INTERRUPTED)
    tasks = trace.tasks()
    probes = Counter((t.args["after"], t.depth, t.track) for t in tasks if t.name == "probe")
    assert len(probes) == (24 if sys.version_info < (3, 11) else 28)
    assert set(probes.values()) == {TURNS}
    assert {(depth, track) for _, depth, track in probes} == {(0, None)}
    assert [task for task in tasks if not task.finished] == []


def test_no_separate_begin_or_end_swallows_a_handlers_exception(programs):
    trace = programs.record(f"""
        import random, signal
        from pyittbind import capi
        random.seed(1)
        domain, name = capi.itt_create_domain(b"c"), capi.itt_create_string(b"t")
        CALLS = [
            lambda: (itt.task_begin_overlapped("t", id=1), itt.task_end_overlapped(1)),
            lambda: (itt.region_begin("r", id=2), itt.region_end(2)),
            lambda: (itt.frame_begin(), itt.frame_end()),
            lambda: (itt.pause(), itt.resume()),
            lambda: capi.itt_marker(domain, 0, name, 0, 0),
        ]

        def on_alarm(*_):
            global armed
            armed = False
            raise TimeoutError

        signal.signal(signal.SIGALRM, on_alarm)
        for number, calls in enumerate(CALLS):
            calls()
            for _ in range({TURNS}):
                try:
                    armed = True
                    signal.setitimer(signal.ITIMER_REAL, random.uniform(2e-5, 2e-4))
                    while armed:
                        calls()
                    raise SystemExit(f"calls {{number}} swallowed the exception")
                except TimeoutError:
                    itt.resume()
                with itt.task("probe"):
                    pass
    """)
    assert [task.depth for task in trace.select(name="probe").tasks()] == [0] * 5 * TURNS


def test_annotations_inside_a_handler_are_right(programs):
    trace = programs.record(f"""{SET_UP}
    def on_alarm(*_):
        global calls
        with shared:
            itt.annotate(handler=True)
            itt.Counter("calls").add()
            with itt.task("inside handler"):
                pass
        calls += 1

    signal.signal(signal.SIGALRM, on_alarm)
    calls = 0
    del FORMS["paused"]
    for form in FORMS.values():
        for _ in range(30):
            before = calls
            signal.setitimer(signal.ITIMER_REAL, random.uniform(2e-5, 2e-4))
            while calls == before:
                form()
    """)
    tasks = trace.tasks()
    outer = [task for task in tasks if "handler" in task.args]
    inner = [task for task in tasks if task.name == "inside handler"]
    assert len(outer) == len(inner) == 27 * 30 and {task.name for task in outer} == {"shared"}
    for one, two in zip(outer, inner, strict=True):
        assert one.start_ns <= two.start_ns <= two.end_ns <= one.end_ns
    assert [s.value for s in trace.counters() if s.name == "calls"] == list(range(1, 27 * 30 + 1))
    assert all(task.finished for task in tasks)


def test_every_form_raises_recursion_error_at_the_limit(programs):
    trace = programs.record(f"""{SET_UP}
    import sys, warnings
    warnings.simplefilter("ignore", RuntimeWarning)

    def descend(form):
        form()
        descend(form)

    sys.setrecursionlimit(60)
    for name, form in FORMS.items():
        try:
            descend(form)
        except RecursionError:
            assert not lock.locked(), name
    with itt.task("after"):
        pass
    """)
    assert trace.select(name="after").tasks()[0].depth == 0


def test_a_broken_str_is_not_taken_for_a_signal(programs):
    trace = programs.record("""
        class Broken(Exception):
            def __str__(self):
                raise TimeoutError

        try:
            with itt.task("t"):
                raise Broken
        except Broken:
            pass
    """)
    assert trace.tasks()[0].args == {"exception": "Broken"}


def test_a_callback_may_annotate_while_the_collector_calls_it(programs):
    programs.run("""
        from pyittbind import omnitrace

        def nest(depth):
            with itt.task("from callback"):
                depth and nest(depth - 1)

        with omnitrace.configure(pop_region=lambda name: nest(300), push_region=len):
            with itt.record("trace", forward="omnitrace") as recording:
                for depth in range(40):
                    itt.task_begin(f"task {depth}")
                for _ in range(40):
                    itt.task_end(timestamp=itt.timestamp())
        tasks = recording.open().tasks()
        assert [(task.depth, task.finished) for task in tasks] == [(n, True) for n in range(40)]
    """)


def test_holding_passes_exceptions_to_the_lock_as_with_does(programs):
    programs.record("""
        import contextlib, threading, traceback
        sync = itt.SyncObject("s")
        with sync.holding(contextlib.suppress(KeyError)):
            raise KeyError
        reused = sync.holding(threading.RLock())
        try:
            with reused as result, reused:
                raise StopIteration
        except StopIteration as error:
            assert result is True and len(traceback.extract_tb(error.__traceback__)) == 1
    """)


def test_deep_recursion_through_a_decorator_does_not_overflow_the_c_stack(tmp_path):
    source = """
        import sys, pyittbind as itt
        sys.setrecursionlimit(10**7)

        @itt.task
        def down(depth):
            return depth and down(depth - 1)

        assert down(400) == 0
        try:
            down(10**6)
        except RecursionError:
            print("raised")
    """
    assert harness.run_python(source, cwd=tmp_path).stdout == "raised\n"
