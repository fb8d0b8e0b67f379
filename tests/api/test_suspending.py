"""Coroutines and generators, whose tasks interleave."""

from api.support import by_name, covered, outline


def test_interleaved_blocks_each_get_their_own_duration(programs):
    trace = programs.record("""
        import asyncio, contextlib
        shared = itt.task("shared")

        @contextlib.contextmanager
        def wrapped():
            with shared as task:
                yield task

        @contextlib.asynccontextmanager
        async def wrapped_async():
            with shared:
                yield

        class Wrapper:
            def __enter__(self): shared.__enter__()
            def __exit__(self, *details): shared.__exit__(*details)

        async def work(name, turns):
            shared.annotate(name=name)
            for _ in range(turns):
                await asyncio.sleep(0)
            itt.marker(name)

        async def plain(name, turns):
            with shared: await work(name, turns)
        async def generator(name, turns):
            with wrapped(): await work(name, turns)
        async def async_generator(name, turns):
            async with wrapped_async(): await work(name, turns)
        async def wrapper(name, turns):
            with Wrapper(): await work(name, turns)
        async def stack(name, turns):
            with contextlib.ExitStack() as exits:
                exits.enter_context(shared)
                await work(name, turns)

        async def main():
            for form in (plain, generator, async_generator, wrapper, stack):
                await asyncio.gather(*(form(f"{form.__name__} {n}", n) for n in (2, 1, 3)))

        asyncio.run(main())
    """)
    assert outline(trace) == ["~shared"] * 15
    for task in trace.tasks():
        form, turns = task.args["name"].split()
        assert covered(task, trace) == [f"{form} {n + 1}" for n in range(int(turns))]


def test_wrappers_in_ordinary_code_still_nest(programs):
    trace = programs.record("""
        import asyncio, contextlib

        @contextlib.contextmanager
        def wrapped(name):
            with itt.task(name):
                yield

        @contextlib.contextmanager
        def twice(name):
            with wrapped(name):
                yield

        @contextlib.contextmanager
        @itt.task
        def decorated():
            yield

        @wrapped("as decorator")
        def ordinary():
            with twice("twice"), decorated(), contextlib.ExitStack() as exits:
                exits.enter_context(wrapped("stack"))
                with itt.task("inner"):
                    pass

        async def main():
            with itt.task("forced", overlapped=False):
                ordinary()

        asyncio.run(main())
    """)
    names = ["forced", "as decorator", "twice", "decorated", "stack", "inner"]
    assert outline(trace) == [" " * depth + name for depth, name in enumerate(names)]


def test_a_decorated_coroutine_measures_the_work(programs):
    trace = programs.record("""
        import asyncio, inspect, types

        @itt.task
        async def fetch(name, turns):
            for _ in range(turns):
                await old_style()
            itt.annotate(name=name)
            itt.marker(name)
            return name

        @itt.event
        @types.coroutine
        def old_style():
            yield

        async def main():
            calls = [fetch("slow", 3), fetch("quick", 1)]
            fetch("never started", 0).close()
            itt.marker("created")
            assert await asyncio.gather(*calls) == ["slow", "quick"]
            endless = asyncio.ensure_future(fetch("endless", 10**9))
            await asyncio.sleep(0)
            endless.cancel()
            await asyncio.wait([endless])
            assert endless.cancelled()

        assert inspect.iscoroutinefunction(fetch)
        with itt.task("main"):
            asyncio.run(main())
    """)
    slow, quick, endless = (task for task in trace.tasks() if task.name == "fetch")
    assert (slow.args, covered(slow, trace)) == ({"name": "slow"}, ["quick", "slow"])
    assert (quick.args, covered(quick, trace)) == ({"name": "quick"}, ["quick"])
    assert endless.finished and endless.args == {"exception": "CancelledError"}


def test_a_decorated_generator_ends_once_however_it_ends(programs):
    trace = programs.record("""
        import inspect

        def make(name):
            @itt.task(name)
            def echo():
                got = None
                while got != "stop":
                    itt.annotate(got=str(got))
                    try:
                        got = yield got
                    except KeyError:
                        got = "caught"
                return "result"
            assert inspect.isgeneratorfunction(echo)
            return echo()

        def raises(kind, call, *arguments):
            try:
                call(*arguments)
            except kind as error:
                return error
            raise AssertionError

        finished, thrown, closed = make("finished"), make("thrown"), make("closed")
        itt.marker("created")
        next(finished), next(thrown), next(closed)
        with itt.task("consumer"):
            assert finished.send(1) == 1 and finished.throw(KeyError()) == "caught"
        assert raises(StopIteration, finished.send, "stop").value == "result"
        itt.marker("1")
        raises(ValueError, thrown.throw, ValueError("x"))
        itt.marker("2")
        closed.close(), closed.close()
        for _ in make("broken"):
            break
        itt.marker("3")
        make("never started").close()
    """)
    assert {name: (covered(task, trace), task.args) for name, task in by_name(trace).items()} == {
        "finished": ([], {"got": "caught"}),
        "thrown": (["1"], {"got": "None", "exception": "ValueError: x"}),
        "closed": (["1", "2"], {"got": "None"}),
        "consumer": ([], {}),
        "broken": ([], {"got": "None"}),
    }
    assert all(task.finished for task in trace.tasks())


def test_a_decorated_async_generator_ends_once_however_it_ends(programs):
    trace = programs.record("""
        import asyncio, inspect, sys

        def make(name):
            @itt.task(name)
            async def echo():
                got = None
                try:
                    while got != "stop":
                        try:
                            got = yield got
                            assert sys.exc_info()[0] is None
                            if got == "hang":
                                await asyncio.Event().wait()
                        except KeyError:
                            got = "caught"
                finally:
                    await asyncio.sleep(0)
                    itt.marker(name)
            assert inspect.isasyncgenfunction(echo)
            return echo()

        async def started(name):
            generator = make(name)
            await anext(generator)
            return generator

        async def outcome(step):
            (result,) = await asyncio.gather(step, return_exceptions=True)
            return type(result)

        async def main():
            generator = await started("finished")
            assert await generator.asend(1) == 1 and await generator.athrow(KeyError()) == "caught"
            assert await generator.asend(2) == 2
            assert await outcome(generator.asend("stop")) is StopAsyncIteration
            assert await outcome((await started("thrown")).athrow(ValueError())) is ValueError
            await (await started("closed")).aclose()
            hanging = asyncio.ensure_future((await started("cancelled")).asend("hang"))
            await asyncio.sleep(0)
            hanging.cancel()
            assert await outcome(hanging) is asyncio.CancelledError
            async for _ in make("broken"):
                break
            for _ in range(5):
                await asyncio.sleep(0)
            main.kept = await started("left to the loop")

        asyncio.run(main())
    """)
    notes = {"thrown": "ValueError", "cancelled": "CancelledError"}
    names = ["finished", "thrown", "closed", "cancelled", "broken", "left to the loop"]
    assert outline(trace) == [f"~{name}" for name in names]
    for task in trace.tasks():
        assert covered(task, trace) == [task.name]
        assert task.args.get("exception") == notes.get(task.name)


def test_a_block_across_yield_may_end_on_another_thread(programs):
    trace = programs.record("""
        import threading

        def steps():
            with itt.task("steps"):
                yield

        generator = steps()
        with itt.task("starter"):
            next(generator)
        itt.marker("between")
        thread = threading.Thread(target=list, args=[generator])
        thread.start(), thread.join()
        itt.marker("after")
    """)
    assert outline(trace) == ["starter", " ~steps"]
    assert [covered(task, trace) for task in trace.tasks()] == [[], ["between"]]


def test_a_block_inside_an_async_context_manager_goes_by_the_outer_with(programs):
    trace = programs.record("""
        import asyncio, contextlib
        shared = itt.task("shared")

        @contextlib.asynccontextmanager
        async def wrapped():
            with shared:
                yield

        class Wrapper:
            async def __aenter__(self): shared.__enter__()
            async def __aexit__(self, *details): shared.__exit__(*details)

        @contextlib.asynccontextmanager
        async def stacked():
            async with contextlib.AsyncExitStack() as exits:
                await exits.enter_async_context(wrapped())
                yield

        async def work(form, turns):
            async with form():
                for _ in range(turns):
                    await asyncio.sleep(0)
                itt.annotate(name=f"{form.__name__} {turns}")
                itt.marker(f"{form.__name__} {turns}")

        async def main():
            for form in (wrapped, Wrapper, stacked):
                await asyncio.gather(*(work(form, turns) for turns in (2, 1, 3)))
            scheduled = wrapped()
            await asyncio.create_task(scheduled.__aenter__())
            await scheduled.__aexit__(None, None, None)

        asyncio.run(main())
    """)
    assert outline(trace) == ["~shared"] * 10
    for task in trace.tasks()[:9]:
        form, turns = task.args["name"].split()
        assert covered(task, trace) == [f"{form} {n + 1}" for n in range(int(turns))]
