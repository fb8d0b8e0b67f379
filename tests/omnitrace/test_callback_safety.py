"""No Python callback can crash or hang the process."""

import signal

import pytest

import harness
from pyittbind import trace

both_modes = pytest.mark.parametrize("queued", [False, True])


def test_replaced_and_collected_while_a_thread_is_inside(python):
    python("""
        import gc, weakref
        inside, leave, seen = threading.Event(), threading.Event(), []
        class Callback:
            def __call__(self, name):
                inside.set(), leave.wait(), seen.append(name)
        callback = Callback()
        reference = weakref.ref(callback)
        configuration = omnitrace.configure(push_region=callback)
        thread = threading.Thread(target=play, args=["&+a"])
        thread.start(), inside.wait()
        configuration.close()
        del callback, configuration
        gc.collect()
        leave.set(), thread.join()
        assert seen == ["a"] and reference() is None
    """)


@both_modes
def test_reconfigured_under_running_threads(python, queued):
    python(f"""
        client.start_spinning(3)
        for round in range(100):
            called = threading.Event()
            with omnitrace.configure(push_region=lambda name: called.set(), queued={queued}):
                assert called.wait(30)
        client.stop_spinning()
    """)


@both_modes
def test_callbacks_may_annotate_configure_and_close(python, queued):
    python(f"""
        seen, done = [], threading.Event()
        def on_push(name):
            seen.append(name)
            if name == "outer":
                omnitrace.push_region("inner")
                omnitrace.configure(push_region=print).close()
                configuration.close()
                done.set()
        configuration = omnitrace.configure(push_region=on_push, queued={queued})
        play("&+outer"), done.wait(), play("+late")
        assert seen == ["outer", "inner"], seen
    """)


@both_modes
def test_runaway_recursion_is_cut_short(python, queued, tmp_path):
    result = python(
        f"""
        seen, done = [], threading.Event()
        def again(name):
            seen.append(name)
            omnitrace.push_region("again"), omnitrace.push_region("again")
            if name == "second":
                done.set()
        with omnitrace.configure(push_region=again, queued={queued}):
            play("&+first,+second"), done.wait()
        assert len(seen) == 128, len(seen)
        itt.marker("a trace needs an event")
        """,
        quiet=False,
        env=harness.recording_to(tmp_path / "trace"),
    )
    assert result.stderr.count("nested 64 deep") == 1
    assert any("nested 64 deep" in warning for warning in trace.open(tmp_path / "trace").warnings)


def test_an_exception_is_reported_and_gives_c_the_error_code(python):
    python("""
        reported, seen = [], []
        sys.unraisablehook = lambda event: reported.append((event.exc_type, event.object))
        def fail(name):
            raise {"a": ValueError, "b": SystemExit}[name]
        with omnitrace.configure(push_region=seen.append):
            with omnitrace.configure(push_region=fail, pop_region=lambda name: 7, chain=True):
                assert play("+a &+b -a") == "440"
                assert omnitrace.push_region("a") == omnitrace.Result.INTERNAL
        assert reported == [(ValueError, fail), (SystemExit, fail), (ValueError, fail)], reported
        assert seen == ["a", "b", "a"]
    """)


def test_an_extensions_own_exception_survives_a_callback(python):
    result = python("""
        omnitrace.configure(pop_region=print)
        try:
            fail = ctypes.PyDLL(client._name).fail_in_region
            fail(ctypes.pythonapi.PyErr_SetString, ctypes.py_object(KeyError))
        except KeyError as error:
            print(error)
    """)
    assert result.stdout.splitlines() == ["failing", '"the extension\'s own"']


def test_ctrl_c_stops_the_program(python):
    result = python(
        """
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
        omnitrace.configure(push_region=lambda name: None)
        client.push_until_failure()
        print("went on")
        """,
        status=-signal.SIGINT,
        quiet=False,
    )
    assert not result.stdout and "ignored" not in result.stderr
    assert result.stderr.endswith("KeyboardInterrupt\n")


def test_a_signal_handlers_exception_reaches_the_program_once(python):
    result = python("""
        import signal
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(3))
        def on_push(name):
            print(name)
            if name == "signalled":
                signal.raise_signal(signal.SIGTERM)
        omnitrace.configure(push_region=on_push)
        try:
            play("+signalled +skipped")
        except SystemExit as stop:
            play(f"+{stop.code}")
    """)
    assert result.stdout.split() == ["signalled", "3"]


@both_modes
def test_forks_while_threads_call(python, queued):
    python(f"""
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        seen = []
        def note(name):
            if name != "spin":
                seen.append(omnitrace.origin().tid)
        configuration = omnitrace.configure(push_region=note, queued={queued})
        play("+parent")
        client.start_spinning(3)
        for round in range(20):
            if (child := os.fork()) == 0:
                play("&+thread +child")
                configuration.close()
                os._exit(seen[-1] != os.getpid())
            assert os.waitpid(child, 0)[1] == 0
        client.stop_spinning()
    """)


def test_a_fork_behind_pythons_back_skips_callbacks_and_says_so(python, tmp_path):
    result = python(
        """
        omnitrace.configure(push_region=lambda name: name == "spin" or print(name), chain=True)
        client.start_spinning(2)
        assert client.play_in_child(b"+child +child") == 0
        client.stop_spinning()
        play("+parent")
        """,
        quiet=False,
        env=harness.recording_to(tmp_path / "trace"),
    )
    assert result.stdout == "parent\n"
    assert result.stderr.count("a child that native code forked") == 1
    assert any("native code forked" in noted for noted in trace.open(tmp_path / "trace").warnings)


@both_modes
def test_threads_and_exit_handlers_call_during_and_after_shutdown(python, queued):
    for _ in range(4):
        result = python(f"""
            called = threading.Event()
            def note(name):
                called.set(), time.sleep(0 if {queued} else 0.001)
            omnitrace.configure(push_region=note, pop_region=note, queued={queued})
            client.call_at_exit(), client.start_spinning(4), called.wait()
        """)
        assert result.stdout == "exit handler ran\n"


def test_pythons_own_exit_handlers_are_still_served(python):
    result = python("""
        import atexit
        atexit.register(play, "+late")
        omnitrace.configure(push_region=print)
    """)
    assert result.stdout == "late\n"


def test_a_callback_that_never_returns_is_evicted_at_exit(python):
    result = python("""
        called = threading.Event()
        def for_ever(name):
            try:
                while True:
                    called.set(), time.sleep(0.01)
            finally:
                print("evicted")
        sys.unraisablehook = lambda event: None
        omnitrace.configure(push_region=for_ever)
        client.call_at_exit(), client.start_spinning(1), called.wait()
    """)
    assert result.stdout.splitlines() == ["evicted", "exit handler ran"]


@pytest.mark.slow
@both_modes
def test_a_blocked_callback_does_not_hold_up_the_exit(python, queued):
    result = python(
        f"""
        called = threading.Event()
        def block(name):
            called.set(), threading.Event().wait()
        omnitrace.configure(push_region=block, queued={queued})
        client.start_spinning(1), called.wait()
        sys.exit(5)
        """,
        status=5,
        quiet=False,
    )
    assert "blocked" in result.stderr
