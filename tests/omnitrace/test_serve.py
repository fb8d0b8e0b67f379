"""Python functions as the callbacks of another program."""

import shutil

import pytest

import harness
from api.support import outline
from omnitrace.libraries import AMD, ANNOTATIONS, OURS, linking
from pyittbind import trace

# Defines `child(source)`, the command for a Python program in which `o` is the omnitrace module.
CHILD = """
        def child(source):
            start = "import os, signal, sys, threading; from pyittbind import omnitrace as o\\n"
            return [sys.executable, "-W", "ignore", "-c", start + source]
"""


@pytest.mark.parametrize("kind", [*OURS, *AMD])
def test_every_call_of_every_generation_arrives(python, libraries, kind):
    generation = OURS.get(kind, kind)
    script = "S s T t +é &-é" + " @a #a" * (generation >= "C") + " !p *q" * (generation >= "D")
    calls = [word.lstrip("&") for word in script.split()]
    result = python(f"""
        seen = []
        def note(what): return lambda name="", *more: seen.append((what + name, *more))
        status = omnitrace.serve(
            [{libraries.program(kind)!r}, {script!r}],
            start_trace=note("S"), stop_trace=note("s"),
            start_thread_trace=note("T"), stop_thread_trace=note("t"),
            push_region=note("+"), pop_region=note("-"), progress=note("!"),
            push_annotated_region=note("@"), pop_annotated_region=note("#"),
            annotated_progress=note("*"),
        )
        assert (status, status.dropped) == (0, 0)
        assert seen == [(one, *[{ANNOTATIONS}] * (one[0] in "@#*")) for one in {calls}], seen
    """)
    assert result.stdout == "0" * len(calls) + "\n"


def test_a_copy_of_our_library_that_has_no_bridge_is_served(python, libraries, tmp_path):
    shutil.copy(libraries.user("omnitrace-user"), tmp_path / "libomnitrace-user.so.1")
    command = [libraries.linked_to_name("libomnitrace-user.so.1"), "+a"]
    result = python(f"""
        seen = []
        omnitrace.serve({command}, push_region=seen.append, env={{"LD_LIBRARY_PATH": "."}})
        assert seen == ["a"], seen
    """)
    assert result.stdout == "0\n"


def test_children_arrive_in_order_with_their_origins(python, libraries):
    ours, amds = libraries.program("omnitrace-user"), libraries.program("D")
    python(f"""{CHILD}
        seen = []
        before = time.monotonic_ns()
        status = omnitrace.serve(child('''if True:
            import subprocess
            o.push_region("parent")
            if os.fork() == 0:
                o.push_region("forked"), os._exit(0)
            os.wait()
            subprocess.run([{ours!r}, "C +chained &+thread"]), subprocess.run([{amds!r}, "@amd"])
            o.push_region("last"), sys.exit(3)
        '''), push_region=lambda name: seen.append((name, omnitrace.origin())))
        origins = dict(seen)
        assert list(origins) == ["parent", "forked", "chained", "thread", "amd", "last"], seen
        times = [before, *(time_ns for _, (time_ns, tid) in seen), time.monotonic_ns()]
        assert status == 3 and times == sorted(times)
        assert len({{os.getpid(), *(origin.pid for origin in origins.values())}}) == 5
        assert [name for name, origin in seen if origin.pid != origin.tid] == ["thread"]
    """)


def test_the_program_never_waits_and_what_is_dropped_is_counted(python):
    result = python(
        f"""{CHILD}
        os.mkfifo("entered"), os.mkfifo("done")
        seen = []
        def blocked(name):
            if not seen:
                open("entered", "w").close(), open("done").read()
            seen.append(name)
        status = omnitrace.serve(child('''if True:
            o.push_region("first"), open("entered").read()
            assert not any(o.push_region(str(n)) or o.pop_region("unwanted") for n in range(100))
            open("done", "w").close()
        '''), push_region=blocked, capacity=3)
        assert (status, status.dropped, seen) == (0, 97, ["first", "0", "1", "2"]), seen
        """,
        quiet=False,
    )
    assert result.stderr.count("97 omnitrace calls were dropped") == 1


def test_the_ring_turns_and_a_name_that_is_too_long_for_it_is_dropped(python):
    python(
        f"""{CHILD}
        seen = []
        os.mkfifo("next")
        turn = os.open("next", os.O_RDWR)
        def note(name):
            seen.append(name == str(len(seen) % 10) * 3_000_001), os.write(turn, b"x")
        status = omnitrace.serve(child('''if True:
            turn = os.open("next", os.O_RDONLY)
            o.progress("x" * 40_000_000)
            for n in range(15):
                o.progress(str(n % 10) * 3_000_001), os.read(turn, 1)
        '''), progress=note, capacity=10)
        assert (status, status.dropped, seen) == (0, 1, [True] * 15), seen
        """,
        quiet=False,
    )


def test_processes_that_are_killed_in_mid_call_stop_no_other(python, libraries):
    python(f"""{CHILD}
        names = set()
        status = omnitrace.serve(child('''if True:
            import ctypes, time
            client = ctypes.CDLL({libraries.client("omnitrace-user")!r})
            for _ in range(10):
                if (pid := os.fork()) == 0:
                    client.push_until_failure()
                time.sleep(0.002), os.kill(pid, 9), os.wait()
            o.push_region("last"), os.kill(os.getpid(), 9)
        '''), push_region=names.add, capacity=10**8)
        assert (status, status.dropped, names - {{"busy"}}) == (-9, 0, {{"last"}})
    """)


def test_stopping_and_continuing_the_whole_program_loses_nothing(python, libraries):
    python(f"""{CHILD}
        status = omnitrace.serve(child('''if True:
            import ctypes, subprocess
            push = ctypes.CDLL({libraries.user("omnitrace-user")!r}).omnitrace_user_push_region
            done = threading.Event()
            def work():
                # Copying such a long name keeps the other threads waiting for the lock.
                while not done.is_set():
                    push(b"x" * 100_000)
            for _ in range(4):
                threading.Thread(target=work).start()
            for _ in range(2):
                subprocess.run("kill -STOP $PPID; sleep 1.1; kill -CONT $PPID", shell=True)
            done.set()
        '''), push_region=len, capacity=10**8)
        assert (status, status.dropped) == (0, 0)
    """)


def test_a_program_built_with_address_sanitizer_starts(python, libraries, tmp_path):
    source = tmp_path / "checked.c"
    source.write_text('#include <omnitrace/user.h>\nint main() { omnitrace_user_progress("p"); }')
    flags = ("-fsanitize=address", *linking(libraries.user("omnitrace-user")))
    harness.compile_native(source, tmp_path / "checked", *flags)
    result = python(
        "assert omnitrace.serve('./checked', progress=print) == 0",
        env={"ASAN_OPTIONS": "detect_leaks=0"},
    )
    assert result.stdout == "p\n"


def test_a_child_that_outlives_the_program_says_so(python):
    result = python(
        f"""{CHILD}
        os.mkfifo("returned")
        omnitrace.serve(child('''if True:
            if os.fork() == 0:
                open("returned").read(), o.push_region("late")
        '''), push_region=len)
        open("returned", "w").close()
        """,
        quiet=False,
    )
    assert result.stderr.count("are not delivered: omnitrace.serve() has returned") == 1


def test_a_callbacks_exception_is_reported_and_ctrl_c_ends_the_program(python):
    python(f"""{CHILD}
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        reported, pids = [], []
        sys.unraisablehook = lambda event: reported.append(event.exc_type)
        def on_push(name):
            pids.append(omnitrace.origin().pid)
            signal.raise_signal(int(name))
        descriptors = os.listdir("/proc/self/fd")
        try:
            waits = child("o.push_region('bad'), o.push_region('2'), signal.pause()")
            omnitrace.serve(waits, push_region=on_push)
        except KeyboardInterrupt:
            assert reported == [ValueError] and not os.path.exists(f"/proc/{{pids[0]}}")
            assert os.listdir("/proc/self/fd") == descriptors
        else:
            sys.exit("Ctrl-C was swallowed")
    """)


@pytest.mark.parametrize("chain", [False, True])
def test_only_chained_calls_are_also_recorded(python, libraries, tmp_path, chain):
    command = [libraries.program("D"), "+a -a"]
    result = python(
        f"""
        seen = []
        itt.marker("m"), omnitrace.serve({command}, pop_region=seen.append, chain={chain})
        assert seen == ["a"], seen
        """,
        env=harness.recording_to(tmp_path / "trace"),
    )
    assert result.stdout == "00\n"
    assert outline(trace.open(tmp_path / "trace")) == ["a"] * chain


def test_its_arguments(python, tmp_path):
    (tmp_path / "inner").mkdir()
    result = python("""
        import pathlib, pytest
        assert omnitrace.serve(pathlib.Path("/bin/false")) == 1
        omnitrace.serve(["/bin/sh", "-c", "echo $WORD ${PWD##*/}"], cwd="inner", env={"WORD": "in"})
        pytest.raises(FileNotFoundError, omnitrace.serve, ["./absent"])
        pytest.raises(ValueError, omnitrace.serve, [])
        pytest.raises(ValueError, omnitrace.serve, "true", capacity=0)
        pytest.raises(TypeError, omnitrace.serve, "true", push_region="print")
    """)
    assert result.stdout == "in inner\n"
