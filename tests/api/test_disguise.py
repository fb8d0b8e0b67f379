"""Whatever examines a decorated function sees the original."""

import pytest

import harness
from api.support import outline


def both_ways(programs, source):
    """Runs it with no collector, and returns its trace under ours."""
    programs.run(source)
    return programs.record(source)


def test_its_code_source_and_attributes_are_the_originals(programs):
    both_ways(
        programs,
        """
        import abc, copy, functools, inspect, types, weakref

        def original(a, b=2, *, c=3):
            return a + b + c

        decorated = itt.task(original)
        for name in ("__code__", "__globals__", "__defaults__", "__kwdefaults__", "__dict__"):
            assert getattr(decorated, name) is getattr(original, name)
        assert isinstance(decorated, types.FunctionType) and decorated.__wrapped__ is original
        assert inspect.getsource(decorated) == inspect.getsource(original)
        assert inspect.getfullargspec(decorated) == inspect.getfullargspec(original)
        assert (repr(decorated), dir(decorated)) == (repr(original), dir(original))
        assert weakref.ref(decorated)() is decorated and {decorated: 1}[decorated]
        decorated.__defaults__, original.later = (20,), 1
        assert decorated(1) == decorated.__call__(1) == copy.deepcopy(decorated)(1) == 24
        assert vars(functools.wraps(decorated)(lambda: 0)).keys() == {"later", "__wrapped__"}

        class Base(abc.ABC):
            @itt.task
            @abc.abstractmethod
            def needed(self): ...
        assert Base.__abstractmethods__ == {"needed"}
        """,
    )


def test_it_sees_its_real_caller(programs):
    both_ways(
        programs,
        """
        import asyncio, sys, traceback, warnings

        def check():
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                warnings.warn("old", stacklevel=3)
            assert caught[0].filename == __file__
            if itt.status().accelerator:
                assert sys._getframe(2).f_code.co_name == "main"

        @itt.task
        @itt.region
        def plain(): check()
        @itt.task
        def generator(): yield check()
        @itt.task
        async def coroutine(): check()
        @itt.task
        async def async_generator(): yield check()

        async def main():
            plain(), list(generator()), await coroutine()
            async for _ in async_generator():
                pass

        asyncio.run(main())
        """,
    )


def test_what_it_returns_is_of_the_same_kind(programs):
    both_ways(
        programs,
        """
        import asyncio, collections.abc as abc, inspect, types

        async def coroutine(x): return x
        def generator(x): yield x
        async def async_generator(x): yield x
        @types.coroutine
        def awaitable(x): return (yield from itt.task(coroutine)(x))

        checks = [inspect.iscoroutine, inspect.isgenerator, inspect.isasyncgen, inspect.isawaitable]
        kinds = (abc.Iterable, abc.Coroutine, abc.AsyncGenerator, abc.Generator)
        checks += [lambda one, kind=kind: isinstance(one, kind) for kind in kinds]
        for function in (coroutine, generator, async_generator, awaitable):
            theirs, ours = function(1), itt.task(function)(1)
            assert [check(ours) for check in checks] == [check(theirs) for check in checks]
            assert ours.__qualname__ == theirs.__qualname__
            for one in (theirs, ours):
                getattr(one, "close", bool)()
            try:
                itt.task(function)()
            except TypeError:
                continue
            raise AssertionError("a wrong argument must raise at the call")

        async def main():
            assert await itt.task(awaitable)((1, 2)) == (1, 2)
            task = asyncio.create_task(itt.task(asyncio.sleep)(0, StopIteration))
            assert inspect.getcoroutinestate(task.get_coro()) == "CORO_CREATED"
            assert await task is StopIteration

        asyncio.run(main())
        """,
    )


def test_a_callable_object_keeps_its_methods_and_binds_only_if_it_did(programs):
    trace = both_ways(
        programs,
        """
        import copy, functools, pickle

        class Stack:
            def __init__(self): self.layers = [abs, str]
            def __call__(self, x): return x
            def __len__(self): return len(self.layers)
            def __getitem__(self, index): return self.layers[index]
            def __deepcopy__(self, memo): return Stack()
            def method(self): return self

        class Holder:
            stack, length = itt.task(Stack()), itt.task(len)
            bound = itt.task(stack.method)

            @itt.task("cached")
            @functools.lru_cache
            def cached(self, x): return x

        holder = Holder()
        assert (holder.stack(1), holder.length("ab"), holder.cached(3)) == (1, 2, 3)
        assert holder.bound() is holder.stack.__wrapped__ and isinstance(holder.stack, Stack)
        assert holder.cached.cache_info().misses == 1
        holder.stack.layers = [abs]
        assert (len(holder.stack), holder.stack[0]) == (1, abs)
        assert not hasattr(holder.length, "__len__") and not hasattr(holder.length, "__get__")
        for copied in (copy.deepcopy(holder.stack), pickle.loads(pickle.dumps(holder.stack))):
            assert copied.__wrapped__ is not holder.stack.__wrapped__ and copied(2) == 2
        """,
    )
    assert outline(trace) == ["Stack", "len", "cached", "Stack.method", "Stack", "Stack"]


def test_what_python_does_for_real_functions_still_happens(programs):
    both_ways(
        programs,
        """
        import asyncio, contextlib, copy, functools, inspect, types

        class Base:
            @itt.task
            def __new__(cls): return object.__new__(cls)
            @itt.task
            def __init_subclass__(cls): cls.seen = True
            @itt.task
            def __class_getitem__(cls, key): return cls, key
            def __call__(self): ...
            def __enter__(self): return "entered"
            def __exit__(self, *exception): ...
            def method(self, x): return x

        class Derived(Base): ...
        assert Derived.seen and Derived[1] == (Derived, 1) and Base().__new__(Base)
        with contextlib.ExitStack() as stack:
            assert stack.enter_context(itt.task(Base())) == "entered"

        function = lambda x: x
        decorated = functools.wraps(function)(itt.task(function))
        assert copy.copy(decorated) is copy.deepcopy(decorated) is decorated
        for one in (decorated, itt.task(Base().method), itt.task(abs)):
            one.tag = 1
            assert one.tag == one(1) == len(inspect.signature(one).parameters)
        assert not hasattr(itt.task(Base().method), "__self__")

        @types.coroutine
        @itt.task
        def old_style(): yield

        @itt.task
        async def main(): await old_style()

        asyncio.run(main())
        assert main().__await__().__next__() is None
        """,
    )


def test_a_result_that_the_wrapper_has_started_or_kept_is_returned_as_it_is(programs):
    both_ways(
        programs,
        """
        import asyncio, functools

        def echo(): yield (yield)

        @itt.task
        @functools.wraps(echo)
        def primed():
            next(running := echo())
            return running

        kept = []
        itt.task(lambda work: kept.append(work) or work)(asyncio.sleep(0, "done"))
        assert primed().send(1) == 1 and asyncio.run(kept.pop()) == "done"
        """,
    )


def test_other_profilers_see_each_function_under_its_own_name(program):
    both_ways(
        program,
        """
        import cProfile, pstats

        @itt.task
        def inner(): pass
        @itt.task
        def outer(): inner()

        with cProfile.Profile() as profile:
            outer(), outer()
        rows = {key[2]: row for key, row in pstats.Stats(profile).stats.items()}
        assert rows["inner"][0] == 2 and [key[2] for key in rows["inner"][4]] == ["outer"]
        """,
    )


def test_a_cache_that_goes_by_the_code_notices_an_edit(programs):
    harness.need_modules("joblib")
    source = """
        import joblib
        @joblib.Memory("cache", verbose=0).cache
        @itt.task
        def answer(): return {}
        print(answer())
    """
    assert [programs.run(source.format(number)).stdout for number in (1, 2)] == ["1\n", "2\n"]


@pytest.mark.extras
def test_numba_compiles_it_and_calls_it_from_compiled_code(programs):
    harness.need_modules("numba")
    trace = programs.record("""
        import numba
        below = numba.njit(itt.task("below")(lambda x: x + 1))
        above = itt.task("above")(numba.njit(lambda x: x * 2))
        assert numba.njit(lambda x: above(below(x)))(1) == above(2) == 4
    """)
    assert outline(trace) == ["above"]
