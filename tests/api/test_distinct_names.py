"""Names that hold a request's id, of which a service makes up ever more."""

import textwrap

import pytest

import harness
from pyittbind import trace

PRELUDE = """
import asyncio, threading, pyittbind as itt
for number in range(9000):
    with itt.task(f"warm-up {number}"): pass
"""


@pytest.fixture(params=["", "1"], ids=["accelerator", "ctypes"])
def run(request, tmp_path):
    def run(source, **variables):
        env = harness.recording_to(tmp_path / "out") | {"PYITTBIND_NO_SPEEDUPS": request.param}
        source = PRELUDE + textwrap.dedent(source)
        printed = harness.run_python(source, cwd=tmp_path, env=env | variables).stdout
        return printed, trace.open(tmp_path / "out")

    return run


def test_every_annotation_takes_a_name_that_the_collector_does_not_keep(run):
    # The names are made at run time and dropped at once, so that nothing else keeps their text.
    _, recorded = run("""
        def new(text): return f"{text} {number}"

        with itt.task(new("block")) as block:
            itt.annotate(**{new("key"): 1})
            itt.task_begin(new("call"))
            block.annotate(**{new("late key"): "text"})
            itt.task_end()
        itt.marker(new("marker"))
        itt.task_begin_overlapped(new("größe\\n")).end()
        with itt.region(new("region")), itt.frame(new("frame")), itt.task(new("nul\\0")): pass

        async def request():
            with itt.task(new("suspended")):
                await asyncio.sleep(0)
        asyncio.run(request())

        handed_over = itt.task(new("ended elsewhere"))
        handed_over.__enter__()
        thread = threading.Thread(target=handed_over.__exit__, args=(None, None, None))
        thread.start(), thread.join()
        for _ in range(300):
            with itt.task(new("frequent")): pass
    """)
    report = recorded.report()
    counts = {row["name"]: row["count"] for row in report["tasks"] if "warm-up" not in row["name"]}
    once = [
        "block",
        "call",
        "größe\n",
        "region",
        "frame",
        "nul\\x00",
        "suspended",
        "ended elsewhere",
    ]
    assert counts == {f"{name} 8999": 1 for name in once} | {"frequent 8999": 300}
    (block,) = recorded.select(name="block *").tasks()
    assert block.args == {"key 8999": 1, "late key 8999": "text"}
    assert [row["name"] for row in report["markers"]] == ["marker 8999"]
    assert report["warnings"] == []


def test_disk_and_memory_level_off(run):
    printed, recorded = run(
        """
        def resident():
            with open("/proc/self/statm") as pages:
                return int(pages.read().split()[1]) * 4096

        def serve(first):
            for number in range(first, first + 10_000):
                with itt.task(f"GET /{'x' * 900}/{number}"): pass

        serve(0)
        before = resident()
        serve(10_000)
        print(resident() - before)
        """,
        PYITTBIND_RING_SIZE="1M",
    )
    assert int(printed) < 3 << 20  # The names alone are 9 MB.
    assert recorded.size == 1 << 20
    names = [task.name for task in recorded.tasks()]
    assert len(names) > 800
    assert names[-1].endswith("/19999")
