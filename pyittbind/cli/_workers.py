"""Starts the processes that read a trace's files in parallel, and makes sure that they end."""

import contextlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from multiprocessing.connection import Connection

from pyittbind._errors import Error


@contextlib.contextmanager
def workers(count: int) -> Iterator[Executor | None]:
    """Yields None if this machine cannot start them, as when it has no /dev/shm."""
    # The workers end when the pipe closes: after Ctrl-C, or if this process is killed.
    theirs, ours = multiprocessing.Pipe(duplex=False)
    with theirs, ours:
        try:
            # A forked worker starts at once, and need not import the program's main module.
            context = multiprocessing.get_context("fork")
            pool = ProcessPoolExecutor(count, context, _start_worker, (theirs, ours))
            pool.submit(int).result()  # Fork them now, before a progress bar starts its thread.
        except (OSError, NotImplementedError, BrokenExecutor):
            yield None
            return
        try:
            yield pool
        except BrokenExecutor:
            raise Error(
                "a worker was killed, perhaps for lack of memory; try --workers 1"
            ) from None
        except BaseException:
            ours.close()
            raise
        finally:
            pool.shutdown(cancel_futures=True)


def _start_worker(theirs: Connection, ours: Connection) -> None:
    def end_with_parent() -> None:
        theirs.poll(None)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    ours.close()
    threading.Thread(target=end_with_parent, daemon=True).start()
