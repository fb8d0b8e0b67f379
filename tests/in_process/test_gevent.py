"""Recording and subscribing under gevent's monkey-patching."""

import textwrap

import pytest

import harness

PATCH = "from gevent import monkey; monkey.patch_all()\n"
IMPORT = "import pyittbind as itt\n"
PRELUDE = """
import gevent, os, queue, signal, threading, time
from pyittbind.trace import events
def names(found, kind=events.Task):
    return [event.name for event in found if isinstance(event, kind)]
def task(name):
    with itt.task(name): pass
"""


@pytest.fixture(params=[PATCH + IMPORT, IMPORT + PATCH], ids=["patch-first", "import-first"])
def run(request, tmp_path):
    harness.need_modules("gevent")

    def run(source):
        script = request.param + PRELUDE + textwrap.dedent(source)
        return harness.run_python(script, cwd=tmp_path, timeout=60)

    return run


def test_a_handler_may_use_gevent_and_patched_queues(run):
    result = run("""
        arrived = queue.Queue()
        def handler(batch):
            task("made by the handler")
            gevent.spawn(time.sleep, 0.001).join()
            for name in names(batch): arrived.put(name)
        with itt.record("t") as recording:
            with itt.subscribe(handler):
                task("live")
                assert arrived.get() == "live"
                task("closing")
            assert arrived.get_nowait() == "closing" and arrived.empty()
            task("after")
        assert names(recording.open().events()) == ["live", "closing", "after"]
        assert gevent.wait(timeout=30)
    """)
    assert not result.stderr


def test_greenlets_run_while_close_waits_and_the_event_loop_may_close(run):
    result = run("""
        go, got = [], []
        def handler(batch):
            while not go: time.sleep(0.01)
            time.sleep(0.1), got.extend(batch)
        with itt.subscribe(handler):
            task("a")
            gevent.spawn_later(0.01, go.append, True)
        subscription = itt.subscribe(handler)
        task("b")
        gevent.get_hub().loop.run_callback(subscription.close)
        gevent.sleep(0.001)
        assert names(got) == ["a", "b"]
    """)
    assert not result.stderr


def test_exit_and_fork(run):
    result = run("""
        def show(batch):
            os.write(1, "".join(names(batch)).encode())
        itt.subscribe(show)
        if (child := os.fork()) == 0:
            itt.subscribe(show)
            task("a")
            raise SystemExit
        assert os.waitpid(child, 0)[1] == 0
        task("b")
    """)
    assert (result.stdout, result.stderr) == ("ab", "")


def test_a_greenlet_neither_renames_nor_ignores_its_thread(run):
    result = run("""
        def pose():
            task("first"), itt.set_thread_name("mine"), itt.ignore_thread()
        def in_pool():
            itt.set_thread_name("real"), task("pool"), itt.ignore_thread(), task("ignored")
        with itt.record("t") as recording:
            thread = threading.Thread(target=pose, name="greenlet")
            thread.start(), thread.join()
            gevent.get_hub().threadpool.apply(in_pool)
            task("last")
        found = list(recording.open().events())
        assert sorted(names(found)) == ["first", "last", "pool"]
        assert sorted(names(found, events.ThreadName)) == ["MainThread", "real"]
    """)
    assert result.stderr.count("do nothing in a greenlet") == 1


def test_state_and_locks_belong_to_real_threads(run):
    run("""
        from pyittbind._attach import _binding
        from pyittbind._core import _threads
        from pyittbind.omnitrace import _layers
        in_pool = gevent.get_hub().threadpool.apply
        assert gevent.spawn(_threads.this_thread).get() is _threads.this_thread()
        assert in_pool(_threads.this_thread) is not _threads.this_thread()
        for lock in (_binding.lock(), _layers._lock):
            with lock:
                assert not in_pool(lock.acquire, [False])
    """)


def test_a_subscription_may_be_older_than_the_patching(tmp_path):
    harness.need_modules("gevent")
    source = f"""{IMPORT}got = []
subscription = itt.subscribe(got.extend)
{PATCH}{PRELUDE}
task("a"), subscription.close()
assert names(got) == ["a"]
"""
    assert not harness.run_python(source, cwd=tmp_path, timeout=60).stderr
