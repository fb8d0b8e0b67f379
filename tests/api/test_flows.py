"""A task's parent, and the task that `annotate` reaches, follow the flow of work."""

import pytest

import harness
from api.support import by_name, covered, tree

# Each library's way to sleep, to run two functions at once, to use a thread, and to start.
LIBRARIES = {
    "asyncio": """
        import asyncio
        sleep, in_thread = asyncio.sleep, asyncio.to_thread
        async def together(*calls): await asyncio.gather(*(call() for call in calls))
        def run(main): asyncio.run(main())
    """,
    "trio": """
        import trio
        sleep, in_thread, run = trio.sleep, trio.to_thread.run_sync, trio.run
        async def together(*calls):
            async with trio.open_nursery() as nursery:
                [nursery.start_soon(call) for call in calls]
    """,
    "anyio": """
        import anyio
        sleep, in_thread, run = anyio.sleep, anyio.to_thread.run_sync, anyio.run
        async def together(*calls):
            async with anyio.create_task_group() as group:
                [group.start_soon(call) for call in calls]
    """,
}
SERVICE = """
        from functools import partial

        @itt.task
        def parse(number):
            itt.annotate(number=number)

        async def query(number):
            itt.annotate(first=number)
            with itt.task("query"):
                await sleep(0.002 * number)
                parse(number), itt.annotate(number=number)

        def work(number):
            itt.annotate(thread=number)
            with itt.task("work"):
                parse(number)

        @itt.task
        async def handler(number):
            await together(partial(query, number), partial(query, number))
            await in_thread(work, number)

        async def request(number):
            with itt.task("request") as task:
                await handler(number)
                await in_thread(partial(task.annotate, number=number))

        with itt.task("main"):
            run(partial(together, *(partial(request, number) for number in (3, 1, 2))))
"""


@pytest.mark.parametrize("library", LIBRARIES)
def test_requests_keep_their_own_trees_and_arguments(programs, library):
    harness.need_modules(library)
    trace, found = tree(programs, LIBRARIES[library] + SERVICE)
    handler = "main > request > handler"
    assert found == {
        *("main", "main > request", handler),
        *(f"{handler} > {name}{inner}" for name in ("query", "work") for inner in ("", " > parse")),
    }
    tasks = trace.tasks()
    requests = {task.args["number"]: task for task in tasks if task.name == "request"}
    handlers = [task for task in tasks if task.name == "handler"]
    assert len(requests) == len(handlers) == 3
    for task in handlers:
        assert task.args["first"] == task.args["thread"]
        assert task.parent == requests[task.args["first"]].id
    assert [task.args for task in tasks if task.name == "main"] == [{}]


def test_an_ordinary_block_is_known_to_the_contexts_that_are_copied_inside_it(programs):
    trace, found = tree(
        programs,
        """
        import contextvars, threading
        variables = [contextvars.ContextVar(str(number)) for number in range(200)]

        def work(name):
            itt.annotate(**{name: 1})
            with itt.task(name):
                pass

        def in_thread(context, name):
            thread = threading.Thread(target=context.run, args=[work, name])
            thread.start(), thread.join()

        with itt.task("outer"):
            for count in (0, 200):
                # With many variables, and one set in the copy, the two share only inner nodes.
                [variable.set(0) for variable in variables[:count]]
                early = contextvars.copy_context()
                early.run(variables[0].set, 1)
                with itt.task("inner"):
                    in_thread(early, "early"), in_thread(contextvars.copy_context(), "late")
                    ended = contextvars.copy_context()
            with itt.task("later"):
                in_thread(ended, "orphan"), in_thread(contextvars.Context(), "unrelated")
        """,
    )
    assert found == {
        *("outer", "outer > early", "outer > inner", "outer > inner > late"),
        *("outer > later", "outer > orphan", "unrelated"),
    }
    arguments = {task.name: task.args for task in trace.tasks() if task.args}
    assert arguments == {"outer": {"early": 1, "orphan": 1}, "inner": {"late": 1}}


def test_code_that_handles_a_thrown_exception_is_still_inside_its_callers_block(programs):
    trace, found = tree(
        programs,
        """
        import asyncio

        async def retry():
            failed = asyncio.get_running_loop().create_future()
            failed.get_loop().call_soon(failed.set_exception, KeyError())
            try:
                await failed
            except KeyError:
                pass
            itt.annotate(retried=1)
            with itt.task("again"):
                pass

        async def main():
            with itt.task("block"):
                await retry()
            await itt.task("decorated")(retry)()

        asyncio.run(main())
        """,
    )
    assert found == {"block", "block > again", "decorated", "decorated > again"}
    assert [task.args for task in trace.tasks() if task.name != "again"] == [{"retried": 1}] * 2


def test_suspended_work_is_not_around_its_driver_and_may_move_between_threads(programs):
    trace, found = tree(
        programs,
        """
        import contextvars, threading, types

        @types.coroutine
        def pause():
            yield

        def inside(name):
            itt.annotate(name=name)
            with itt.task(f"in {name}"):
                pass

        async def coroutine(name):
            with itt.task(name):
                await pause()
                inside(name)

        def generator(name):
            with itt.task(name):
                yield
                inside(name)

        @itt.task("c")
        def decorated(name):
            yield
            inside(name)

        def finish(running):
            with itt.task("worker"):
                try:
                    running.send(None)
                except StopIteration:
                    pass

        started = [coroutine("a"), generator("b"), decorated("c"), coroutine("d")]
        for running in started:
            running.send(None)
        with itt.task("driver"):
            finish(started.pop())
        for running in started:
            thread = threading.Thread(target=contextvars.Context().run, args=[finish, running])
            thread.start(), thread.join()
        """,
    )
    assert found == {
        *("driver", "driver > worker", "worker", *"abcd"),
        *(f"{name} > in {name}" for name in "abcd"),
    }
    assert {task.name: task.args["name"] for task in trace.tasks() if task.args} == {
        name: name for name in "abcd"
    }


def test_the_reader_of_an_async_generator_is_not_inside_it(programs):
    _, found = tree(
        programs,
        """
        import asyncio

        async def note(name):
            await asyncio.sleep(0)
            with itt.task(name):
                pass

        @itt.task
        async def decorated():
            for _ in range(2):
                await asyncio.gather(note("producer"))
                yield

        async def with_block():
            with itt.task("block"):
                await asyncio.gather(note("producer"))
                yield

        @itt.task
        async def main():
            spawned = []
            async for _ in decorated():
                spawned.append(asyncio.create_task(note("spawned")))
                await note("reader")
            await asyncio.gather(*spawned)
            async for _ in with_block():
                await note("reader")

        asyncio.run(main())
        """,
    )
    inner = ("decorated", "decorated > producer", "block", "block > producer", "spawned", "reader")
    assert found == {"main", *(f"main > {path}" for path in inner)}


def test_a_block_may_be_entered_on_one_thread_and_left_on_another(programs):
    trace, found = tree(
        programs,
        """
        import contextlib, contextvars
        from concurrent.futures import ThreadPoolExecutor

        @contextlib.contextmanager
        def session():
            with itt.task("session"):
                yield
                itt.annotate(closed=1)

        def other_request():
            with itt.task("other"):
                pass

        with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
            def call(pool, *call):
                return pool.submit(contextvars.copy_context().run, *call).result()

            for name, manager in (("session", session()), ("direct", itt.task("direct"))):
                call(first, manager.__enter__)
                itt.marker(name)
                if name == "session":
                    call(first, other_request)
                call(second, manager.__exit__, None, None, None)
                itt.marker("after")
                call(first, other_request)
        """,
    )
    assert found == {"session", "direct", "other"}
    tasks = [task for task in trace.tasks() if task.name != "other"]
    assert [(covered(task, trace), task.args) for task in tasks] == [
        (["session"], {"closed": 1}),
        (["direct"], {}),
    ]


def test_a_cell_with_a_top_level_await_keeps_its_tree(programs):
    _, found = tree(
        programs,
        """
        import ast, asyncio, textwrap
        cell = textwrap.dedent('''
            with itt.task("epoch"):
                with itt.task("load"):
                    await asyncio.sleep(0)
                itt.task("step")(len)("")
        ''')
        asyncio.run(eval(compile(cell, "cell", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)))
        """,
    )
    assert found == {"epoch", "epoch > load", "epoch > step"}


def test_a_plain_wrapper_is_measured_until_what_it_returns_has_finished(programs):
    trace, found = tree(
        programs,
        """
        import asyncio, functools, inspect

        def logged(function):
            @functools.wraps(function)
            def wrapper():
                itt.annotate(logged=1)
                return function()
            return wrapper

        async def wait(name):
            await asyncio.gather(itt.task("child")(asyncio.sleep)(0))
            itt.marker(name)

        @itt.task
        @logged
        async def fetch():
            await wait("fetch")

        @itt.task
        @logged
        def items():
            yield
            itt.marker("items")

        asyncio.run(fetch())
        asyncio.run(itt.task("lambda")(lambda: wait("lambda"))())
        assert inspect.isgenerator(running := items()) and list(running) == [None]
        itt.task("closed")(lambda: wait("never"))().close()
        # A function that only happens to return a generator has done its work.
        list(itt.task("expression")(lambda: (itt.marker("later") for _ in "x"))())
        """,
    )
    assert found == {
        *("fetch", "fetch > child", "lambda", "lambda > child", "items", "closed", "expression")
    }
    tasks = by_name(trace.select(name=["fetch", "lambda", "items", "closed", "expression"]))
    for name, task in tasks.items():
        assert covered(task, trace) == ([] if name in ("closed", "expression") else [name])
    assert tasks["fetch"].args == tasks["items"].args == {"logged": 1}


def test_a_block_that_outlives_its_coroutine_belongs_to_the_caller_alone(programs):
    _, found = tree(
        programs,
        """
        import asyncio, contextlib

        async def step(stack=None):
            if stack:
                stack.enter_context(itt.task("session"))
            else:
                itt.task("work")(len)("")

        async def with_session():
            with contextlib.ExitStack() as stack:
                await step(stack)
                await asyncio.sleep(0)
                itt.task("query")(len)("")

        async def unrelated():
            # These get the address of the coroutine that entered the block.
            for _ in range(5):
                await step()

        async def main():
            await asyncio.gather(with_session(), unrelated())

        asyncio.run(main())
        """,
    )
    assert found == {"session", "session > query", "work"}


def test_a_finalizer_may_annotate_while_the_program_sets_a_context_variable(programs):
    trace = programs.record("""
        import contextvars, gc, pickle
        variable = contextvars.ContextVar("v")

        class Garbage:
            def __init__(self): self.cycle = self
            @itt.task("finalizer")
            def __del__(self): pass

        with itt.task("outer"):
            for threshold in range(1, 40):
                gc.collect(0), gc.set_threshold(threshold)
                for number in range(10):
                    copied = contextvars.copy_context()
                    Garbage(), variable.set(number)
                    assert variable.get() == number
            gc.collect()
            assert pickle.dumps(list(copied.values()))
    """)
    assert [task.depth for task in trace.tasks()] == [0, *[1] * 390]
