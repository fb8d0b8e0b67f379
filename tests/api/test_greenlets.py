"""Each greenlet has its own tasks."""

import pytest

import harness
from api.support import covered, tree


@pytest.mark.parametrize("patch", ["", "from gevent import monkey; monkey.patch_all()"])
def test_greenlets_have_their_own_tasks(programs, patch):
    harness.need_modules("gevent")
    trace, found = tree(
        programs,
        f"""
        {patch}
        import gevent

        def wait(name, turns):
            for _ in range(turns):
                gevent.sleep(0)
            itt.annotate(name=name), itt.marker(name)

        @itt.task
        def serve(name, turns):
            itt.task_begin("call")
            with itt.task("block"):
                wait(name, turns)
            itt.task_end()
            itt.task_begin("left open")

        with itt.task("main"):
            gevent.joinall([gevent.spawn(serve, f"turns {{n}}", n) for n in (2, 1, 3)])
        """,
    )
    assert found == {"main", "serve", "serve > call", "serve > call > block", "serve > left open"}
    for block in trace.select(name="block").tasks():
        turns = int(block.args["name"][-1])
        assert covered(block, trace) == [f"turns {n + 1}" for n in range(turns)]


def test_a_greenlet_that_shares_its_callers_context_is_inside_its_task(programs):
    harness.need_modules("greenlet")
    _, found = tree(
        programs,
        """
        import asyncio, greenlet

        def synchronous():
            with itt.task("query"):
                greenlet.getcurrent().parent.switch()

        async def handler(name):
            with itt.task(name):
                driver = greenlet.greenlet(synchronous)
                driver.gr_context = greenlet.getcurrent().gr_context
                driver.switch()
                await asyncio.sleep(0)
                driver.switch()

        async def main():
            await asyncio.gather(handler("a"), handler("b"))

        asyncio.run(main())
        """,
    )
    assert found == {"a", "a > query", "b", "b > query"}


def test_a_new_greenlet_does_not_get_what_a_dead_one_left_open(programs):
    harness.need_modules("greenlet")
    trace = programs.record("""
        import greenlet
        for _ in range(3):
            greenlet.greenlet(lambda: itt.task_begin("left open")).switch()
    """)
    assert [task.depth for task in trace.tasks()] == [0, 0, 0]
