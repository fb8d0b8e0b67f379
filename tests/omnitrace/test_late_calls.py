"""A caller never waits for the GIL for ever. Each of these tests waits out the 2-second limit."""

import pytest

import harness
from omnitrace.libraries import linking
from pyittbind import trace

LATE = "waited 2 s for the GIL"


@pytest.fixture
def plugin(libraries, tmp_path):
    """Its constructor writes to the descriptor 100, reads from 101, and then makes a region."""
    source = tmp_path / "plugin.c"
    source.write_text("""
        #include <omnitrace/user.h>
        #include <stdlib.h>
        #include <unistd.h>
        __attribute__((constructor)) static void start(void) {
          char byte = 0;
          if (write(100, &byte, 1) != 1 || read(101, &byte, 1) != 1) abort();
          omnitrace_user_push_region("init"), omnitrace_user_pop_region("init");
        }
    """)
    flags = ("-shared", "-fPIC", *linking(libraries.user("omnitrace-user")))
    harness.compile_native(source, tmp_path / "plugin.so", *flags)


def test_a_constructor_and_an_import_do_not_deadlock(python, plugin):
    result = python(
        """
        (entered, enter), (going, go) = os.pipe(), os.pipe()
        os.dup2(enter, 100), os.dup2(going, 101)
        # As in an import, the GIL is held while this thread waits for the loader's lock.
        write, load = ctypes.PyDLL(None).write, ctypes.CDLL(None).dlopen
        def importer():
            os.read(entered, 1), write(go, b"x", 1), ctypes.CDLL(client._name)
        sys.setswitchinterval(100)
        seen = []
        def note(name): seen.append((name, omnitrace.origin().tid))
        with omnitrace.configure(push_region=note, pop_region=note):
            thread = threading.Thread(target=importer)
            thread.start(), load(b"./plugin.so", os.RTLD_NOW)
        thread.join()
        assert seen == [("init", os.getpid())] * 2, seen
        print(getattr(sys, "_is_gil_enabled", lambda: True)())
        """,
        quiet=False,
    )
    assert result.stderr.count(LATE) == (result.stdout == "True\n")


def test_an_import_waits_for_a_constructor_that_is_inside_its_callback(python, plugin):
    result = python(
        """
        (entered, enter), (going, go) = os.pipe(), os.pipe()
        os.dup2(enter, 100), os.dup2(going, 101), os.write(go, b"x")
        inside, load = threading.Event(), ctypes.CDLL(None).dlopen
        # This is the step of an import that loads a library. It needs no particular module.
        import _imp, types
        def importer():
            inside.wait()
            try:
                _imp.create_dynamic(types.SimpleNamespace(name="absent", origin=client._name))
            except ImportError:
                print("imported")
        thread = threading.Thread(target=importer)
        with omnitrace.configure(push_region=lambda name: (inside.set(), time.sleep(0.3))):
            thread.start(), load(b"./plugin.so", os.RTLD_NOW), thread.join()
        """
    )
    assert result.stdout == "imported\n"


@pytest.fixture
def stuck(python):
    """Runs a script in which `hold(script)` plays it with the GIL held."""
    if python("print(getattr(sys, '_is_gil_enabled', lambda: True)())").stdout != "True\n":
        pytest.skip("there is no GIL to wait for")
    hold = "hold = ctypes.PyDLL(client._name).play"
    return lambda source, **options: python(f"\n        {hold}{source}", quiet=False, **options)


def test_late_calls_keep_their_order_and_origin_and_later_ones_are_on_time(stuck, tmp_path):
    result = stuck(
        """
        seen = []
        def note(name):
            time.sleep(0.01), seen.append((name, omnitrace.origin(), threading.get_native_id()))
        with omnitrace.configure(push_region=note, chain=True):
            hold(b"&+a,+b &+c +d")
            while len(seen) < 4:
                time.sleep(0.01)
            play("+e")
        names, origins, runners = zip(*seen)
        assert names == tuple("abcde") and sorted(origins) == list(origins), seen
        assert origins[0].tid == origins[1].tid != runners[0] and runners[4] == os.getpid()
        """,
        env=harness.recording_to(tmp_path / "trace"),
    )
    assert result.stderr.count(LATE) == 1
    recorded = trace.open(tmp_path / "trace")
    assert any(LATE in warning for warning in recorded.warnings)
    assert sorted(task.name for task in recorded.tasks()) == list("abcde")


@pytest.mark.slow
def test_exit_delivers_late_calls_and_a_forked_child_does_not(stuck):
    result = stuck("""
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        def note(name):
            time.sleep(0.05), os.write(1, name.encode())
        configuration = omnitrace.configure(push_region=note)
        hold(b"&+a,+b,+c")
        if (child := os.fork()) == 0:
            configuration.close(), os._exit(0)
        assert os.waitpid(child, 0)[1] == 0
    """)
    assert result.stdout == "abc"


@pytest.mark.slow
def test_exit_gives_up_on_a_late_callback_that_blocks(stuck):
    result = stuck("""
        from pyittbind._core import _exit
        _exit._IN_TURN_SECONDS = 0.1
        omnitrace.configure(push_region=lambda name: threading.Event().wait())
        hold(b"&+a,+b,+c")
    """)
    assert "exit gave up on 3 late omnitrace calls" in result.stderr


@pytest.mark.slow
def test_many_threads_give_up_together(stuck):
    stuck("""
        open_by_thread, called = {}, threading.Event()
        def note(change):
            tid = omnitrace.origin().tid
            open_by_thread[tid] = open_by_thread.get(tid, 0) + change
            assert open_by_thread[tid] in (0, 1)
            called.set()
        sys.unraisablehook = lambda event: os._exit(9)
        with omnitrace.configure(push_region=lambda _: note(1), pop_region=lambda _: note(-1)):
            client.start_spinning(4), called.wait()
            hold(b"&+a,-a")
            time.sleep(0.1), client.stop_spinning()
        assert set(open_by_thread.values()) == {0}
    """)


@pytest.mark.slow
def test_a_late_push_or_pop_still_makes_the_right_task(stuck, tmp_path):
    stuck("""
        from pyittbind.omnitrace import _gate
        sleep = ctypes.PyDLL(None).usleep
        def while_stuck(script):
            # This thread's call comes once the other thread has the GIL and keeps it.
            (ready, tell), done = os.pipe(), threading.Event()
            write = ctypes.PyDLL(None).write
            def keep():
                done.wait(), write(tell, b"x", 1), sleep(3_000_000)
            thread = threading.Thread(target=keep)
            thread.start(), done.set(), client.play_after_reading(ready, script), thread.join()
            _gate.await_late_calls()
        sys.setswitchinterval(100)
        with itt.record("trace"):
            with omnitrace.configure(push_region=itt.task_begin, pop_region=itt.task_end):
                play("+outer +early"), while_stuck(b"-early +late"), play("-late +after -after")
                with itt.task("around"):
                    play("+inner"), while_stuck(b"-inner")
                play("-outer")
    """)
    tasks = {task.name: task for task in trace.open(tmp_path / "trace").tasks()}
    ends = {name: task.start_ns + task.duration_ns for name, task in tasks.items()}
    assert all(task.finished for task in tasks.values())
    assert ends["early"] < tasks["late"].start_ns < ends["late"] < ends["after"] < ends["outer"]
    assert tasks["after"].depth == 1
    # The pop was made at once, and delivered 3 s later.
    assert tasks["inner"].duration_ns < 2e9 < tasks["around"].self_ns
