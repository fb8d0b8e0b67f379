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
        omnitrace.configure(push_region=lambda name: None)
        threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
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


SHORT_EXIT = "from pyittbind._core import _exit; _exit._IN_TURN_SECONDS = 0.1"


@pytest.mark.slow
def test_everything_that_is_blocked_shares_one_time_limit(python):
    result = python(
        """
        import atexit
        atexit.register(lambda: print(time.monotonic() - start))
        called = threading.Semaphore(0)
        def block(*_):
            called.release(), threading.Event().wait()
        for _ in range(3):
            itt.subscribe(block)
            omnitrace.configure(push_region=block, queued=True, chain=True)
        omnitrace.configure(pop_region=block, chain=True)
        itt.marker("m"), play("+a +b +c")
        for _ in range(2):
            threading.Thread(target=play, args=["-c"], daemon=True).start()
        for _ in range(8):
            called.acquire()
        start = time.monotonic()
        sys.exit(5)
        """,
        status=5,
        quiet=False,
    )
    assert float(result.stdout) < 9
    assert result.stderr.count("gave up on a subscriber") == 3
    assert result.stderr.count("2 queued calls were not delivered") == 3
    assert result.stderr.count("2 omnitrace calls whose callbacks are blocked") == 1


def test_a_slow_queue_says_what_exit_left_out_even_beneath_newer_layers(python):
    result = python(
        f"""
        {SHORT_EXIT}
        omnitrace.configure(push_region=lambda name: [print(name), time.sleep(0.4)], queued=True)
        play("+x " * 49 + "+x")
        omnitrace.configure(), omnitrace.configure()
        """,
        quiet=False,
    )
    lost = 50 - len(result.stdout.split())
    assert result.stderr.endswith(f"; {lost} queued calls were not delivered\n")
    assert result.stderr.count("\n") == 1


def test_a_callback_may_wake_under_noexcept_code_while_python_finalizes(python, tmp_path):
    source = tmp_path / "strict.cpp"
    source.write_text("""
        #include <thread>
        extern "C" void call(int (*push)(const char*)) {
          std::thread([push]() noexcept { push("x"); }).detach();
        }
    """)
    library = harness.compile_native(source, tmp_path / "strict.so", "-shared", "-fPIC")
    result = python(
        f"""
        {SHORT_EXIT}
        from pyittbind.omnitrace import _libraries
        called, (wait, wake) = threading.Event(), os.pipe()
        omnitrace.configure(push_region=lambda name: [called.set(), os.read(wait, 1)])
        ctypes.CDLL({str(library)!r}).call(_libraries.user_library().omnitrace_user_push_region)
        called.wait()
        class Late:
            def __del__(self, write=os.write, sleep=time.sleep, wake=wake):
                write(wake, b"x"), sleep(0.1), write(1, b"survived")
        sys.late = Late()
        """,
        quiet=False,
    )
    assert result.stdout == "survived"


@pytest.mark.parametrize("patch_first", [True, False])
@both_modes
def test_callbacks_under_gevent(tmp_path, queued, patch_first):
    harness.need_modules("gevent")
    patch = "from gevent import monkey; monkey.patch_all()"
    result = harness.run_python(
        f"""
        {patch if patch_first else ""}
        from pyittbind import omnitrace
        omnitrace.configure(progress=print, queued={queued}, chain=True)
        {"" if patch_first else patch}
        import os, queue, time
        names = queue.Queue()
        def note(name):
            time.sleep(0.001), names.put(name)
        with omnitrace.configure(push_region=note, queued={queued}, chain=True):
            omnitrace.push_region("a")
            assert names.get() == "a"
            if (child := os.fork()) == 0:
                omnitrace.push_region("b")
                os._exit(names.get() != "b")
            assert os.waitpid(child, 0)[1] == 0
            omnitrace.push_region("c")
        assert names.get_nowait() == "c"
        omnitrace.progress("at exit")
        """,
        cwd=tmp_path,
    )
    assert (result.stdout, result.stderr) == ("at exit\n", "")


def test_greenlets_may_sleep_in_synchronous_callbacks(python):
    harness.need_modules("gevent")
    python("""
        import gevent
        origins = {}
        def note(name):
            before = omnitrace.origin()
            gevent.sleep(60 if name == "long" else 0.01)
            origins[name] = before == omnitrace.origin()
        omnitrace.configure(push_region=note)
        gevent.joinall([gevent.spawn(play, f"+{number}") for number in range(100)])
        assert list(origins.values()) == [True] * 100
        try:
            print(omnitrace.origin())
        except RuntimeError:
            pass
        with gevent.Timeout(0.01, False):
            play("+long")
            sys.exit("the timeout was swallowed")
        sleeper = gevent.spawn(lambda: [play("+long"), sys.exit("the kill was swallowed")])
        gevent.sleep(0.01), sleeper.kill()
    """)
