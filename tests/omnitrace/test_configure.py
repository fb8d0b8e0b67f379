"""Python functions as the callbacks."""

import pytest

from omnitrace.libraries import AMD, ANNOTATIONS, OURS


@pytest.mark.parametrize("kind", [*OURS, *AMD])
def test_every_call_of_every_generation_arrives(python, kind):
    generation = OURS.get(kind, kind)
    python(
        f"""
        seen = []
        def note(what): return lambda *arguments: seen.append((what, *arguments))
        with omnitrace.configure(
            *map(note, "SsTt+-"),
            push_annotated_region=note("@"), pop_annotated_region=note("#"),
            progress=note("!"), annotated_progress=note("*"),
        ):
            assert play("S s T t +é &-é") == "000000"
            expected = [("S",), ("s",), ("T",), ("t",), ("+", "é"), ("-", "é")]
            if {generation >= "C"}:
                assert play("@a #a") == "00"
                expected += [("@", "a", {ANNOTATIONS}), ("#", "a", {ANNOTATIONS})]
            if {generation >= "D"}:
                assert play("!p *q") == "00"
                expected += [("!", "p"), ("*", "q", {ANNOTATIONS})]
            omnitrace.push_region("once")
        assert play("+late") == {"0" if generation <= "B" else "1"!r}
        assert omnitrace.push_region("late") == {0 if kind == "A" else 1}
        assert seen == [*expected, ("+", "once")], seen
        """,
        kind=kind,
    )


def test_libraries_that_load_later_and_unset_callbacks(python, libraries):
    python(f"""
        seen = []
        omnitrace.configure(push_region=seen.append)
        for path in {[libraries.client("omnitrace-user-0"), libraries.client("rocprof-sys-user")]}:
            ctypes.CDLL(path).play(b"+later")
        assert play("S -a @annotated #annotated !p") == "11011"
        assert seen == ["later", "later", "annotated"], seen
    """)


@pytest.mark.parametrize("generation", "BCDE")
def test_replacing_chaining_and_restoring_amds_runtime(python, generation):
    result = python(
        """
        client.bind_runtime()
        with omnitrace.configure(push_region=lambda name: print("python", name)):
            assert play("+a S")[0] == "0"
        with omnitrace.configure(push_region=lambda name: print("python", name), chain=True):
            assert play("+b -b") == "00"
        play("+c")
        """,
        kind=generation,
    )
    assert result.stdout.splitlines() == ["python a", "python b", "push b", "pop b", "push c"]


def test_any_order_of_configuring_and_closing_matches_a_plain_stack(python):
    result = python(
        """
        import random
        choose = random.Random(7)
        seen, stack, reaching = [], [], 0
        client.bind_runtime()
        for number in range(300):
            if stack and choose.random() < 0.5:
                *_, configuration = stack.pop(choose.randrange(len(stack)))
                configuration.close(), configuration.close()
            else:
                chain, wants = choose.random() < 0.7, choose.random() < 0.8
                push = (lambda name, number=number: seen.append(number)) if wants else None
                configuration = omnitrace.configure(push_region=push, chain=chain)
                stack.append((number, wants, chain, configuration))
            expected = []
            for layer, wants, chain, _ in reversed(stack):
                expected += [layer] * wants
                if not chain:
                    break
            else:
                print("expect", number)
            seen.clear()
            play(f"+{number}")
            assert seen == expected, (number, seen, expected)
        """,
        kind="D",
    )
    words = result.stdout.split()
    assert len(words) > 100
    assert words == [word for number in words[1::4] for word in ("expect", number, "push", number)]


def test_chaining_to_a_c_callback_that_chains_back(python):
    result = python("""
        with omnitrace.configure(push_region=lambda name: print("first", name)):
            client.chain_in_c()
            with omnitrace.configure(push_region=lambda name: print("second", name), chain=True):
                assert play("+a") == "0"
            play("+b")
    """)
    assert result.stdout.splitlines() == ["second a", "first a", "C saw a", "C saw b", "first b"]


def test_callbacks_outlive_their_result_and_replaced_ones_are_freed(python):
    python("""
        import gc, weakref
        seen, references = [], []
        for number in range(200):
            callback = lambda name, number=number: seen.append(number)
            references.append(weakref.ref(callback))
            omnitrace.configure(push_region=callback, queued=number < 20)
        del callback
        # A replaced queue's thread holds its callback until it has ended, and nothing joins it.
        deadline = time.monotonic() + 30
        while sum(reference() is not None for reference in references) > 3:
            assert time.monotonic() < deadline
            time.sleep(0.01)
            gc.collect()
        gc.collect()
        play("+a")
        assert seen == [199]
    """)


def test_queued_calls_keep_their_data_time_and_thread_while_the_gil_is_held(python):
    python(f"""
        seen = []
        def note(*arguments): seen.append((arguments, omnitrace.origin()))
        with omnitrace.configure(push_annotated_region=note, pop_region=note, queued=True):
            before = time.monotonic_ns()
            ctypes.PyDLL(client._name).play(b"&@a,-a")
            after = time.monotonic_ns()
        assert [arguments for arguments, _ in seen] == [("a", {ANNOTATIONS}), ("a",)], seen
        assert before < seen[0][1].time_ns < seen[1][1].time_ns < after
        worker = ctypes.c_int.in_dll(client, "worker_tid").value
        assert {{origin.tid for _, origin in seen}} == {{worker}}
        assert threading.active_count() == 1
        try:
            omnitrace.origin()
        except RuntimeError:
            sys.exit(0)
        sys.exit("origin() worked outside a callback")
    """)


def test_a_full_queue_drops_counts_and_says_so(python):
    result = python(
        """
        seen, entered, release = [], threading.Event(), threading.Event()
        def slow(name):
            entered.set(), release.wait(), seen.append(name)
        with omnitrace.configure(push_region=slow, queued=True, capacity=2) as configuration:
            play("+a"), entered.wait()
            assert play("+b +c +d +e") == "0044"
            release.set()
        assert (seen, configuration.dropped) == (["a", "b", "c"], 2)
        """,
        quiet=False,
    )
    assert result.stderr.count("2 omnitrace calls found the queue full") == 1


def test_what_is_queued_arrives_at_exit_and_in_forked_workers(python):
    result = python("""
        import multiprocessing, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        def slow(name):
            time.sleep(0.02)
            os.write(1, f"{name}\\n".encode())
        def configure_and_play(script):
            omnitrace.configure(push_region=slow, queued=True)
            play(script)
        def in_worker(function, script):
            worker = multiprocessing.get_context("fork").Process(target=function, args=[script])
            worker.start(), worker.join()
        in_worker(configure_and_play, "+a +b")
        configure_and_play("+c +d")
        in_worker(play, "+e +f")
        play("+g +h")
    """)
    assert sorted(result.stdout.split()) == list("abcdefgh")
