"""How long exit and close() wait for subscribers, and what they say."""

import re
import textwrap

import pytest

from harness import run_python
from pyittbind import trace

pytestmark = [pytest.mark.slow, pytest.mark.every_python]

PRELUDE = """
import atexit, os, signal, sys, threading, time, pyittbind as itt
from pyittbind._core import _exit
_exit._IN_TURN_SECONDS, _exit._TOGETHER_SECONDS = 0.1, 0.5
signal.signal(signal.SIGINT, signal.default_int_handler)
def show(batch):
    os.write(1, "".join(f"{event.name}\\n" for event in batch).encode())
def block(batch):
    show(batch), threading.Event().wait()
def tasks(count, name="x"):
    for _ in range(count):
        with itt.task(name): pass
"""


def run(source, folder):
    return run_python(PRELUDE + textwrap.dedent(source), cwd=folder, timeout=60)


def lost(result):
    return [int(count) for count in re.findall(r"(\d+) events were not delivered", result.stderr)]


@pytest.mark.parametrize("handler", ["block", "lambda batch: [show(batch), time.sleep(0.05)]"])
def test_every_event_is_delivered_or_counted(tmp_path, handler):
    result = run(
        f"""
        itt.record("t")
        itt.subscribe({handler})
        tasks(20_000), time.sleep(0.05), tasks(20_000)
        itt.marker("m"), itt.Counter("c").set(1), itt.task_begin("open")
        """,
        tmp_path,
    )
    recorded = trace.open(tmp_path / "t")
    assert lost(result) == [len(list(recorded.events())) - len(result.stdout.split())]
    assert any(f"{lost(result)[0]} events were not" in noted for noted in recorded.warnings)


def test_a_blocked_subscriber_costs_the_others_nothing(tmp_path):
    result = run(
        """
        itt.subscribe(show)
        itt.subscribe(lambda batch: threading.Event().wait())
        itt.subscribe(show)
        tasks(3), itt.task_begin("open")
        """,
        tmp_path,
    )
    assert result.stdout.split().count("x") == 6 and result.stdout.count("open") == 2
    assert len(lost(result)) == 1


def test_a_handler_that_is_printing_does_not_abort_the_exit(tmp_path):
    result = run(
        """
        sys.stdout = open(os.devnull, "w")
        def chatter(batch):
            while True: print("x" * 100_000)
        atexit.register(lambda: subscription.close())
        subscription = itt.subscribe(chatter)
        tasks(1)
        """,
        tmp_path,
    )
    assert len(lost(result)) == 1 and result.stderr.count("\n") == 1


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_a_multiprocessing_worker_delivers_what_it_can(tmp_path, method):
    result = run(
        f"""
        import multiprocessing
        def work():
            itt.subscribe(show)
            itt.subscribe(lambda batch: threading.Event().wait())
            itt.task_begin("open")
            threading.Timer(0.2, tasks, [1, "late"]).start()
        if __name__ == "__main__":
            worker = multiprocessing.get_context({method!r}).Process(target=work)
            worker.start(), worker.join()
            sys.exit(worker.exitcode)
        """,
        tmp_path,
    )
    assert {"open", "late"} <= set(result.stdout.split()) and len(lost(result)) == 1


def test_close_outwaits_the_limit_and_can_be_repeated_after_ctrl_c(tmp_path):
    result = run(
        """
        go = threading.Event()
        subscription = itt.subscribe(lambda batch: [go.wait(), show(batch)])
        tasks(3)
        try:
            threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
            subscription.close()
        except KeyboardInterrupt:
            threading.Timer(1.2, go.set).start()
            subscription.close()
            os._exit(0)
        sys.exit("close() did not wait")
        """,
        tmp_path,
    )
    assert result.stdout.split().count("x") == 3 and not result.stderr


def test_one_ctrl_c_ends_every_wait_at_exit(tmp_path):
    result = run(
        """
        _exit._IN_TURN_SECONDS = 600
        itt.subscribe(block), itt.subscribe(block)
        tasks(1), time.sleep(0.05)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        atexit.register(signal.setitimer, signal.ITIMER_REAL, 0.2)
        """,
        tmp_path,
    )
    assert len(lost(result)) == 2 and "KeyboardInterrupt" in result.stderr
