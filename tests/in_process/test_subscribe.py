"""subscribe(). The scripts assert on what their handlers received."""

import textwrap

from harness import run_python

PRELUDE = """
import os, threading, time, pyittbind as itt
from pyittbind.trace import events
got = []
def names(received=got):
    return [event.name for event in received if isinstance(event, events.Task)]
def task(name, **keywords):
    with itt.task(name, **keywords): pass
"""


def check(source, folder):
    return run_python(PRELUDE + textwrap.dedent(source), cwd=folder)


def test_a_subscriber_gets_what_the_file_gets(tmp_path):
    check(
        """
        with itt.record("t") as recording, itt.subscribe(got.extend):
            itt.set_thread_name("renamed")
            with itt.task("outer") as outer:
                outer.annotate(batch=32, big="x" * 100_000)
                task("inner")
                itt.marker("mark")
                itt.Counter("loss").set(0.25)
                itt.relation(None, "child_of", 5)
                itt.HeapFunction("pool").allocate(4096, 16)
        assert got == list(recording.open().events())
        assert {type(event).__name__ for event in got} == {
            "Task", "Metadata", "Marker", "CounterSample", "Relation", "ThreadName", "Allocation"
        }
        assert got[-1].args["batch"] == 32
        """,
        tmp_path,
    )


def test_threads_that_share_an_id_keep_their_own_ends_and_samples_their_tracks(tmp_path):
    check(
        """
        from pyittbind import capi
        def begin(): capi.itt_task_begin_overlapped(domain, 5, 0, name, 0)
        with itt.subscribe(got.extend):
            domain, name = capi.itt_create_domain("d"), capi.itt_create_string("x")
            begin()
            other = threading.Thread(target=begin)
            other.start(), other.join()
            capi.itt_task_end_overlapped(domain, 0, 5)
            with itt.track("GPU", "q"):
                itt.Counter("load").set(1)
        finished = {event.tid: event.finished for event in got if isinstance(event, events.Task)}
        assert finished == {os.getpid(): True, other.native_id: False}
        tracks = [event.track for event in got if isinstance(event, events.CounterSample)]
        assert tracks == [("GPU", "q")]
        """,
        tmp_path,
    )


def test_events_arrive_live_on_another_thread_and_no_file_is_made(tmp_path):
    check(
        """
        arrived = threading.Event()
        def handler(batch):
            task("made by the handler")
            got.extend(batch)
            if names(batch) and threading.current_thread() is not threading.main_thread():
                arrived.set()
        with itt.subscribe(handler):
            task("x")
            assert arrived.wait(60)
            itt.task_begin("still open")
        task("too late")
        assert names() == ["x", "still open"] and not got[-1].finished
        """,
        tmp_path,
    )
    assert [path.name for path in tmp_path.iterdir()] == ["script.py"]


def test_several_subscribers_each_with_its_domains(tmp_path):
    check(
        """
        gpu = []
        with itt.subscribe(got.extend), itt.subscribe(gpu.extend, domains=["gpu*"]):
            workers = [threading.Thread(target=task, args=("a",), kwargs={"domain": "gpu0"})
                       for _ in range(20)]
            for worker in workers: worker.start()
            for worker in workers: worker.join()
            task("b")
        assert (names(), names(gpu)) == (["a"] * 20 + ["b"], ["a"] * 20)
        """,
        tmp_path,
    )


def test_a_full_queue_counts_what_it_drops_and_never_blocks(tmp_path):
    result = check(
        """
        done = threading.Event()
        def stuck(batch):
            done.wait()
            got.extend(batch)
        with itt.subscribe(stuck, capacity=100) as subscription:
            with itt.task("outer"):
                for _ in range(10_000): task("x")
            done.set()
        assert names().count("x") <= 200 and names()[-1] == "outer"
        assert len(names()) + subscription.dropped == 10_001
        assert all(event.finished for event in got if isinstance(event, events.Task))
        """,
        tmp_path,
    )
    assert "a subscriber missed" in result.stderr


def test_a_handler_may_raise_or_close_its_subscription(tmp_path):
    result = check(
        """
        def handler(batch):
            got.extend(batch)
            if "last" in names(batch): subscription.close()
            raise KeyError("mine")
        subscription = itt.subscribe(handler)
        for name in ("first", "last"):
            task(name)
            while name not in names(): time.sleep(0.01)
        subscription.close()
        """,
        tmp_path,
    )
    assert result.stderr.count("KeyError: 'mine'") == 1


def test_exit_delivers_what_is_left_and_a_forked_child_delivers_nothing(tmp_path):
    result = check(
        """
        itt.subscribe(lambda batch: [os.write(1, name.encode()) for name in names(batch)])
        task("a")
        if os.fork() == 0:
            task("child")
            raise SystemExit
        assert os.wait()[1] == 0
        task("b")
        """,
        tmp_path,
    )
    assert result.stdout == "ab"


def test_a_native_client_reaches_the_subscriber(tmp_path):
    check(
        """
        import ctypes
        from pyittbind import _paths
        with itt.subscribe(got.extend):
            library = ctypes.CDLL(_paths.collector())
            library.itt_create_domain.restype = library.itt_create_string.restype = ctypes.c_void_p
            domain = ctypes.c_void_p(library.itt_create_domain(b"native"))
            name = ctypes.c_void_p(library.itt_create_string(b"solve"))
            zero = ctypes.c_uint64(0)
            library.itt_task_begin(domain, zero, zero, name, zero)
            library.itt_task_end(domain, zero)
        assert [(event.domain, event.name) for event in got] == [("native", "solve")]
        """,
        tmp_path,
    )


def test_a_filter_takes_domain_objects(tmp_path):
    check(
        """
        gpu, listed = itt.Domain("gpu"), []
        with itt.subscribe(got.extend, domains=gpu):
            with itt.subscribe(listed.extend, domains=[gpu, "io"]):
                for domain in ("gpu", "io", "python"):
                    task(domain, domain=domain)
        assert (names(), names(listed)) == (["gpu"], ["gpu", "io"])
        """,
        tmp_path,
    )


def test_an_async_handler_is_refused(tmp_path):
    result = check(
        """
        async def handler(events): pass
        try:
            itt.subscribe(handler)
        except TypeError as error:
            print(error)
        """,
        tmp_path,
    )
    assert "must not be async" in result.stdout
