"""`task_begin` and `task_end` as the callbacks."""

import pytest

from api.support import outline
from pyittbind import trace

CALLBACKS = "push_region=itt.task_begin, pop_region=itt.task_end"


@pytest.mark.parametrize("no_speedups", ["0", "1"])
def test_regions_become_tasks_of_their_own_threads(python, tmp_path, no_speedups):
    python(
        f"""
        with omnitrace.configure({CALLBACKS}):
            assert play("+unrecorded -unrecorded") == "00"
            with itt.record("trace"):
                itt.task_begin("outer")
                assert play("-stray +a @b #b &+c,+d,-d,-c -a") == "0" * 9
                with omnitrace.region("e"):
                    pass
                itt.task_end()
        """,
        env={"PYITTBIND_NO_SPEEDUPS": no_speedups},
    )
    tasks = trace.open(tmp_path / "trace").tasks()
    depths = {task.name: task.depth for task in tasks}
    assert depths == {"outer": 0, "a": 1, "b": 2, "c": 0, "d": 1, "e": 1}
    assert [task.name for task in tasks if task.tid != task.pid] == ["c", "d"]
    assert all(task.finished for task in tasks)


@pytest.mark.parametrize("no_speedups", ["0", "1"])
def test_any_pop_callback_may_take_no_name(python, tmp_path, no_speedups):
    result = python(
        """
        with omnitrace.configure(pop_region=lambda: print("none")):
            with omnitrace.configure(pop_region=lambda name="default": print(name), chain=True):
                assert play("-a #b") == "00"
        begin = lambda name: itt.task_begin(name.upper())
        with itt.record("trace"), omnitrace.configure(push_region=begin, pop_region=itt.task_end):
            assert play("+a -a +b -b") == "0000"
        with omnitrace.configure(pop_region=itt.Domain("d").task_end):
            assert play("-a") == "0"
        """,
        env={"PYITTBIND_NO_SPEEDUPS": no_speedups},
    )
    assert result.stdout.split() == ["a", "none", "b", "none"]
    assert outline(trace.open(tmp_path / "trace")) == ["A", "B"]


@pytest.mark.parametrize("served", [False, True])
@pytest.mark.parametrize("methods", [False, True])
def test_queued_regions_keep_their_times_and_threads(python, libraries, tmp_path, served, methods):
    script = "+a &+b +c -c -a"
    result = python(
        f"""
        from functools import partial
        begin, end = partial(itt.task_begin, domain="mine"), partial(itt.task_end, domain="mine")
        if {methods}:
            begin, end = itt.Domain("mine").task_begin, itt.Domain("mine").task_end
        callbacks = dict(push_region=begin, pop_region=end, progress=lambda name: time.sleep(0.2))
        callbacks["start_trace"] = lambda: print(omnitrace.origin().time_ns, file=sys.stderr)
        script = "!slow {script} S"
        with itt.record("trace"):
            if {served}:
                omnitrace.serve([{libraries.program("omnitrace-user")!r}, script], **callbacks)
            else:
                with omnitrace.configure(**callbacks, queued=True):
                    play(script)
    """,
        quiet=False,
    )
    a, b, c = trace.open(tmp_path / "trace").select(domain="mine").tasks()
    assert [(task.name, task.depth) for task in (a, b, c)] == [("a", 0), ("b", 0), ("c", 1)]
    assert a.track == c.track != b.track and a.finished and not b.finished
    assert a.start_ns + a.duration_ns < int(result.stderr)
