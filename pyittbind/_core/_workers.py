"""The threads on which subscribers and queued omnitrace callbacks run."""

import _thread
import abc
import ctypes
import os
import sys
import threading
import time

from pyittbind._core import _exit, _threads, _waiting

# multiprocessing closes its queues and pools at priorities up to 15, and a handler may use them.
_MULTIPROCESSING_PRIORITY = 20

_hooked_pid = 0


class Evicted(SystemExit):
    """Raised in a worker that exit has given up on."""


class Worker(_exit.Job):
    """A job with an OS thread of its own.

    It is not a `threading.Thread`. gevent makes that a greenlet, and breaks one that is already
    running when it patches.
    """

    @abc.abstractmethod
    def run(self) -> None:
        """Does the work, until it has been stopped and none is left."""

    def start(self) -> None:
        self._pid = os.getpid()
        self._ident: int | None = None
        self._ended = False
        _exit.jobs[self] = None
        _hook_multiprocessing()
        try:
            _threads.unpatched.start_new_thread(self._main, ())
        except RuntimeError:
            self.stop()
            self._end()
            raise
        if _threads.is_patched(_thread.start_new_thread) and _threads.is_patched(time.sleep):
            _thread.start_new_thread(self._keep_event_loop_awake, ())

    def is_inherited(self) -> bool:
        """Whether this is a forked child, which does not have the thread."""
        return os.getpid() != self._pid

    def finished(self) -> bool:
        return self._ended or self.is_inherited()

    def close(self) -> None:
        """Stops the worker and waits for it, unless exit has given up on it."""
        self.stop()
        if _threads.unpatched.get_ident() != self._ident and not sys.is_finalizing():
            _waiting.until(lambda: self.finished() or self not in _exit.jobs)

    def evict(self) -> None:
        if self._ident is not None and not self.finished():
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(self._ident), ctypes.py_object(Evicted)
            )

    def _main(self) -> None:
        try:
            self._ident = _threads.unpatched.get_ident()
            # Debuggers, profilers and coverage tools follow new threads through these.
            if tracer := threading.gettrace():
                sys.settrace(tracer)
            if profiler := threading.getprofile():
                sys.setprofile(profiler)
            self.run()
        finally:
            # `current_thread()`, which logging calls, lists the thread for good before Python 3.13.
            getattr(threading, "_active", {}).pop(threading.get_ident(), None)
            self._end()

    def _end(self) -> None:
        self._ended = True
        _exit.jobs.pop(self, None)

    def _keep_event_loop_awake(self) -> None:
        """Runs as a greenlet on the thread that started the worker.

        gevent's event loop does not notice when another thread puts something into a queue. With
        nothing else to do, it would sleep on, or raise LoopExit in the greenlet that waits.
        """
        while not self.finished():
            time.sleep(2 * _waiting.POLL_SECONDS)


def running(kind: type[Worker] = Worker) -> list[Worker]:
    """The workers of this kind that may still have work, oldest first."""
    return [job for job in list(_exit.jobs) if isinstance(job, kind)]


def _hook_multiprocessing() -> None:
    """The processes that multiprocessing forks leave without running exit handlers."""
    global _hooked_pid
    util = sys.modules.get("multiprocessing.util")
    if util and _hooked_pid != os.getpid():
        _hooked_pid = os.getpid()
        _add_finalizer()
        # A process that is only starting will clear its finalizers, and then call this.
        util.register_after_fork(_add_finalizer, lambda add: add())


def _add_finalizer() -> None:
    import multiprocessing.util

    if multiprocessing.parent_process() and multiprocessing.get_start_method(True) != "spawn":
        multiprocessing.util.Finalize(None, _finalize, exitpriority=_MULTIPROCESSING_PRIORITY)


def _finalize() -> None:
    """Finishes the workers, but only after the threads that the process is yet to wait for."""
    ours = (threading.main_thread(), threading.current_thread())
    others = [one for one in threading.enumerate() if not one.daemon and one not in ours]

    def finish() -> None:
        for thread in others:
            thread.join()
        _exit.finish(reversed(running()))

    if others and running():
        threading.Thread(target=finish, daemon=False).start()
    else:
        _exit.finish(reversed(running()))


def _forget_inherited() -> None:
    for worker in running():
        del _exit.jobs[worker]


os.register_at_fork(after_in_child=_forget_inherited)
