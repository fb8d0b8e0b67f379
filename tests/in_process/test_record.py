"""record(), preload() and the calls that steer a recording."""

import signal
from collections import Counter

import pytest

from harness import ROOT, compile_native, need_modules, recording_to, run_python
from pyittbind import trace


def names(folder):
    return Counter(task.name for task in trace.open(folder).tasks() if task.finished)


@pytest.mark.parametrize("env", [{}, {"PYITTBIND_NO_SPEEDUPS": 1}], ids=["fast", "ctypes"])
def test_any_number_of_times_with_handles_made_earlier(tmp_path, env):
    result = run_python(
        """
        import os, pyittbind as itt
        domain, counter = itt.Domain("early"), itt.Counter("n")
        @itt.task
        def work(): pass

        for turn in range(40):
            work()
            with itt.record(f"trace{turn}") as recording:
                work()
                with domain.task(f"turn {turn}"):
                    counter.set(turn)
            opened = recording.open()
            assert [task.name for task in opened.tasks()] == ["work", f"turn {turn}"]
            assert [sample.value for sample in opened.counters()] == [turn]
        assert "PYITTBIND_OUTPUT" not in os.environ
        print(open("/proc/self/maps").read().count(".itt"))
        """,
        cwd=tmp_path,
        env=env,
    )
    assert (result.stdout, result.stderr) == ("0\n", "")


def test_a_recording_that_starts_or_stops_inside_a_task(tmp_path):
    run_python(
        """
        import pyittbind as itt
        itt.task_begin("before any")
        with itt.record("one"):
            itt.task_end()
            with itt.task("whole"): pass
            itt.task_begin("spans")
        with itt.record("two"):
            with itt.task("inner"): pass
            itt.task_end()
            with itt.task("after"): pass
        """,
        cwd=tmp_path,
    )

    def tasks(name):
        return [(t.name, t.finished, t.depth) for t in trace.open(tmp_path / name).tasks()]

    assert tasks("one") == [("whole", True, 0), ("spans", False, 0)]
    assert tasks("two") == [("inner", True, 0), ("after", True, 0)]


def test_inside_a_launched_recording_both_get_their_events(tmp_path):
    run_python(
        """
        import pyittbind as itt
        with itt.task("outer"), itt.record("inner", exclude="noise"):
            with itt.task("both"), itt.task("loud", domain="noise"): pass
        """,
        cwd=tmp_path,
        env=recording_to("outer"),
    )
    assert names(tmp_path / "outer") == {"outer": 1, "both": 1, "loud": 1}
    assert names(tmp_path / "inner") == {"both": 1}


def test_an_old_recording_is_never_mixed_into_or_deleted_unasked(tmp_path):
    result = run_python(
        """
        import pyittbind as itt, pathlib
        def record(name, *folder, **options):
            with itt.record(*folder, **options) as recording, itt.task(name): pass
            print(recording.path.name, *(task.name for task in recording.open().tasks()))
        record("a", "t")
        pathlib.Path("t/notes.txt").touch()
        try:
            record("b", "t")
        except itt.Error as error:
            print("overwrite=True" in str(error))
        record("c", "t", append=True)
        record("d", "t", overwrite=True)
        record("e")
        record("f")
        """,
        cwd=tmp_path,
    )
    expected = ["t a", "True", "t a c", "t d", "pyittbind-trace e", "pyittbind-trace-2 f"]
    assert result.stdout.splitlines() == expected
    assert (tmp_path / "t" / "notes.txt").exists()


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ("'t', ring='soon'", "ValueError: ring must be a number of seconds"),
        ("'t', ring_size=5", "ValueError: ring_size must be a size of at least 1M"),
        ("'t', features=['stack', 'heap']", "ValueError: features must be any of"),
        ("'t', rnig=1", "TypeError: unknown option 'rnig'"),
        ("5", "TypeError: output must be a path"),
        ("'script.py'", "it is not a folder"),
    ],
)
def test_bad_options_are_refused_before_anything_is_made(tmp_path, arguments, error):
    result = run_python(f"import pyittbind; pyittbind.record({arguments})", cwd=tmp_path, status=1)
    assert error in result.stderr.splitlines()[-1]
    assert [path.name for path in tmp_path.iterdir()] == ["script.py"]


def test_steering(tmp_path):
    run_python(
        """
        import time, pyittbind as itt
        def task(name):
            with itt.task(name): pass
        itt.cut("nothing is attached"); itt.set_ring(1); itt.set_output("nowhere")
        with itt.record("first", sea="sea/pid", paused=True):
            with itt.paused(): pass
            task("hidden")
            itt.resume()
            task("a")
            itt.cut("second part")
            task("b")
            itt.set_output(None)
            task("lost")
            itt.set_output("moved")
            itt.set_ring(0.05)
            task("old")
            time.sleep(0.2)
            task("new")
        with itt.record("left paused", paused=True): pass
        with itt.record("next"): task("c")
        """,
        cwd=tmp_path,
    )
    assert names(tmp_path / "first") == names(tmp_path / "sea") == {"PAUSE": 1, "a": 1, "b": 1}
    second = trace.open(tmp_path / "first").select(cut="second part")
    assert [task.name for task in second.tasks()] == ["b"]
    assert names(tmp_path / "moved") == {"new": 1}
    assert names(tmp_path / "next") == {"c": 1}
    assert not (tmp_path / "nowhere").exists()


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
@pytest.mark.parametrize("launched", [True, False], ids=["launched", "record"])
def test_multiprocessing_records_each_event_once_in_its_process(tmp_path, method, launched):
    result = run_python(
        f"""
        import contextlib, multiprocessing, os, pyittbind as itt

        @itt.task
        def child(_):
            return os.getpid()

        if __name__ == "__main__":
            with contextlib.nullcontext() if {launched} else itt.record("t"), itt.task("parent"):
                with multiprocessing.get_context({method!r}).Pool(2) as pool:
                    print(os.getpid(), *pool.map(child, range(6), chunksize=1))
        """,
        cwd=tmp_path,
        env=recording_to("t") if launched else {},
    )
    parent, *children = map(int, result.stdout.split())
    tasks = trace.open(tmp_path / "t").tasks()
    assert Counter((task.name, task.pid, task.finished) for task in tasks) == Counter(
        [("parent", parent, True), *(("child", pid, True) for pid in children)]
    )


def test_the_hosts_signal_handlers_and_faulthandler_keep_working(tmp_path):
    result = run_python(
        """
        import ctypes, faulthandler, resource, signal, pyittbind as itt
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        faulthandler.enable()
        signal.signal(signal.SIGUSR1, lambda *_: itt.marker("handled"))
        with itt.record("t"), itt.task("epoch"), itt.task("crashing"):
            signal.raise_signal(signal.SIGUSR1)
            ctypes.string_at(0)
        """,
        cwd=tmp_path,
        status=-signal.SIGSEGV,
    )
    assert "Fatal Python error: Segmentation fault" in result.stderr
    report = trace.open(tmp_path / "t").report()
    assert [task["name"] for task in report["open_tasks"]] == ["epoch", "crashing"]
    assert [marker["name"] for marker in report["markers"]] == ["handled"]


@pytest.mark.parametrize("call", ["record('t')", "subscribe(print)", "preload()"])
def test_under_a_foreign_collector_the_error_is_clear(tmp_path, call):
    source = ROOT / "tests" / "api" / "foreign_collector.c"
    foreign = compile_native(source, tmp_path / "foreign.so", "-shared", "-fPIC")
    result = run_python(
        f"import pyittbind; pyittbind.{call}",
        cwd=tmp_path,
        env={"INTEL_LIBITTNOTIFY64": foreign, "FOREIGN_LOG": "calls.log"},
        status=1,
    )
    assert "foreign.so is attached" in result.stderr.splitlines()[-1]
    assert not (tmp_path / "t").exists()


ADDING = """
import pyittbind as itt
{imports}
a = torch.ones(2)
for folder in ("one", "two"):
    with itt.record(folder), itt.task("mine"), torch.autograd.profiler.emit_itt():
        a + a
"""


@pytest.mark.extras
def test_preload_lets_pytorch_be_recorded(tmp_path):
    need_modules("torch")
    result = run_python(ADDING.format(imports="itt.preload(); import torch"), cwd=tmp_path)
    assert names(tmp_path / "one")["aten::add"] == names(tmp_path / "two")["aten::add"] == 1
    assert "preload" not in result.stderr


@pytest.mark.extras
def test_too_late_for_pytorch_a_warning_names_the_remedy(tmp_path):
    need_modules("torch")
    result = run_python(ADDING.format(imports="import torch"), cwd=tmp_path)
    assert result.stderr.count("call pyittbind.preload() before `import torch`") == 1
    assert "script.py:6: RuntimeWarning" in result.stderr
    assert names(tmp_path / "two") == {"mine": 1}
    assert any("PyTorch" in warning for warning in trace.open(tmp_path / "two").warnings)


def test_children_go_to_the_recording_that_outlives_an_older_one(tmp_path):
    run_python(
        """
        import os, subprocess, sys, pyittbind as itt
        older, newer = itt.record("older"), itt.record("newer")
        older.stop()
        child = "import pyittbind as itt; itt.task_begin('child'); itt.task_end()"
        subprocess.run([sys.executable, "-c", child], check=True)
        newer.stop()
        assert "PYITTBIND_OUTPUT" not in os.environ
        """,
        cwd=tmp_path,
    )
    assert names(tmp_path / "newer") == {"child": 1}
