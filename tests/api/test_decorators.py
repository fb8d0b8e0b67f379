"""Decorated functions behave as they did, and are measured."""

import sys
from collections import Counter

import harness
from api.support import outline


def test_a_decorated_function_keeps_its_face(programs):
    trace = programs.record('''
        import functools, inspect, typing

        def original(a: int, /, b: str = "b", *rest, self=None, **more) -> tuple:
            """Docs."""
            return a, b, rest, self, more

        original.extra = 1
        gpu = itt.Domain("gpu")
        for decorator in (itt.task, itt.task(), itt.task("named"), gpu.task, itt.region, itt.event):
            wrapped = decorator(original)
            assert inspect.isfunction(wrapped) and wrapped.extra == 1
            assert (wrapped.__name__, wrapped.__doc__) == ("original", "Docs.")
            assert inspect.signature(wrapped) == inspect.signature(original)
            assert typing.get_type_hints(wrapped) == typing.get_type_hints(original)
            assert wrapped(1, "x", 2, self=3, a=4) == (1, "x", (2,), 3, {"a": 4})
        assert itt.task(len)("ab") == 2
        assert itt.task(functools.partial(original, 1))()[0] == 1
        assert list(inspect.signature(itt.task_end).parameters) == ["domain", "timestamp", "clock"]
        assert itt.task_begin.__doc__.startswith("Begins")
    ''')
    names = ["original", "original", "named", "original", "~original", "~original"]
    assert outline(trace) == [*names, "len", "original"]


def test_every_kind_of_method(programs):
    trace = programs.record("""
        import dataclasses, functools, weakref

        @itt.task
        @dataclasses.dataclass
        class A:
            size: int
            label: str = dataclasses.field(compare=False)

            @itt.task
            def method(self): return self.label
            @itt.task
            @classmethod
            def over_class(cls): return cls
            @classmethod
            @itt.task
            def under_class(cls): return cls
            @itt.task("static")
            @staticmethod
            def static(x): return x
            @itt.task
            @property
            def value(self): return self.size
            @itt.task("set")
            def store(self, size): self.size = size
            value = value.setter(store)
            @itt.task
            @functools.cached_property
            def cached(self): return []

        one, equal = A(1, "one"), A(1, "equal")
        assert one == equal and (one.method(), equal.method()) == ("one", "equal")
        assert one.over_class() is A.under_class() is A and one.static(5) == 5
        one.value = 7
        assert one.value == 7 and one.cached is one.cached
        reference = weakref.ref(one)
        del one
        assert reference() is None
    """)
    assert outline(trace) == [
        *["A", "A", "A.method", "A.method", "A.over_class", "A.under_class"],
        *["static", "set", "A.value", "A.cached"],
    ]


def test_recursion_and_threads_share_one_decorator(programs):
    trace = programs.record("""
        import sys, threading
        sys.setswitchinterval(1e-5)
        shared = itt.task("block")

        @itt.task
        def down(depth):
            itt.annotate(depth=depth)
            with shared:
                if depth < 18:
                    down(depth + 2)

        threads = [threading.Thread(target=lambda: [down(0) for _ in range(10)]) for _ in range(4)]
        [thread.start() for thread in threads], [thread.join() for thread in threads]
    """)
    tasks = trace.tasks()
    assert Counter((task.name, task.depth, task.finished) for task in tasks) == {
        ("block" if depth % 2 else "down", depth, True): 40 for depth in range(20)
    }
    assert all(task.args == {"depth": task.depth} for task in tasks if task.name == "down")


def test_running_out_of_recursion_leaves_nothing_open(programs):
    trace = programs.record("""
        @itt.task
        def decorated():
            decorated()

        def block():
            with itt.task("block"):
                block()

        for function in (decorated, block):
            try:
                function()
            except RecursionError as error:
                assert error.__context__ is None
        with itt.task("after"):
            pass
    """)
    assert all(task.finished for task in trace.tasks())
    assert len(trace.tasks()) > 1000 and outline(trace)[-1] == "after"


def test_pickles_work_in_a_spawned_worker(programs):
    harness.need_modules("cloudpickle")
    trace = programs.record("""
        import asyncio, multiprocessing, pickle
        import cloudpickle

        @itt.task(domain=itt.Domain("d"))
        def by_name():
            return 1

        def call(data):
            return pickle.loads(data)()

        def local():
            counter, sync = itt.Counter("sent", type="u32"), itt.SyncObject("s")
            histogram, heap = itt.Histogram("h", y_type="u64"), itt.HeapFunction("heap")

            @itt.task("coroutine")
            async def wait():
                counter.add(3), sync.prepare(), histogram.submit([1]), heap.free(1)

            @itt.region("region")
            @itt.task("by value", id=itt.Id(1, 2))
            def by_value(begin=itt.task_begin, end=itt.Domain("python").task_end):
                begin("inner"), end()
                asyncio.run(wait())
                return 2

            return by_value

        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                assert pool.apply(by_name) == pool.apply(call, [cloudpickle.dumps(by_name)]) == 1
                assert pool.apply(call, [cloudpickle.dumps(local())]) == 2
    """)
    assert outline(trace) == ["by_name", "by_name", "~region", "by value", " inner", " ~coroutine"]
    assert [(sample.name, sample.value) for sample in trace.counters()] == [("sent", 3)]


def test_static_types_survive(tmp_path):
    harness.need_modules("mypy")
    (tmp_path / "typed.py").write_text("""
import pyittbind as itt
@itt.task
def bare(x: int) -> str: return ""
@itt.task("name")
async def named(x: int) -> str: return ""
@itt.Domain("d").task
def in_domain(x: int) -> str: return ""
@itt.region
def region(x: int) -> str: return ""
reveal_type(bare)
reveal_type(named)
reveal_type(in_domain)
reveal_type(region)
with itt.task("a") as step:
    step.annotate(n=1, shape=(1, 2))
itt.task_begin(1)
""")
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", "typed.py"]
    result = harness.run(command, cwd=tmp_path, env={"MYPYPATH": harness.ROOT}, status=1)
    lines = result.stdout.replace("builtins.", "").splitlines()
    plain, waiting = "def (x: int) -> str", "def (x: int) -> typing.Coroutine[Any, Any, str]"
    assert [line.split('"')[1] for line in lines[:4]] == [plain, waiting, plain, plain]
    assert lines[4].startswith("typed.py:17: error") and "Found 1 error" in lines[5]
