"""How `slowest` splits a task's time, on traces whose every nanosecond is known."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness import run_cli, run_python
from pyittbind import trace
from pyittbind.trace._read import intervals
from trace_files.packed import GONE, PULSE, RUNNING
from trace_files.training import process, task, within


def causes(row):
    return [(one["kind"], one["name"], one["ns"]) for one in row["causes"]]


@pytest.fixture
def folder(tmp_path):
    file = process(100)
    main, sampler = file.thread(), file.thread(9)
    sampler.record(PULSE, 900, value=10)
    sampler.sample(1000, 100, RUNNING, ("handle", 5))
    sampler.sample(1001, 200, RUNNING, ("crunch", 9))
    sampler.sample(1900, 100, RUNNING, ("handle", 7))
    sampler.sample(2000, 100, GONE)
    with within(main, 1000, 2000, "request", user="\x1b[2J"):
        with within(main, 1100, 1500, "parse"):
            task(main, 1150, 1200, "grandchild")
            task(main, 1200, 1250, "gc", "python.gc")
        task(main, 1600, 1830, "GIL wait", "python.gil", holder_tid=200)
    task(main, 3000, 3300, "request", user=2)
    main.begin(4000, "request")
    main.task(4100, 4500, "gc", "python.gc")
    file.save(tmp_path)
    return tmp_path


def test_each_moment_goes_to_one_cause(folder):
    first, second, third = trace.open(folder).select(name="request").slowest()["tasks"]
    assert causes(first) == [
        ("child", "parse", 350),
        ("python", "handle (app.py:5)", 270),
        ("gil", "crunch (app.py:9)", 230),
        ("python", "handle (app.py:7)", 100),
        ("gc", "gc", 50),
    ]
    assert (first["duration_ns"], first["unexplained_ns"]) == (1000, 0)
    assert (second["finished"], causes(second)) == (False, [("gc", "gc", 400)])
    assert (third["args"], causes(third), third["unexplained_ns"]) == ({"user": 2}, [], 300)


def test_collections_are_listed_only_if_they_are_asked_for(folder):
    names = [one["name"] for one in trace.open(folder).slowest(top=4)["tasks"]]
    assert names == ["request", "request", "parse", "request"]
    assert [
        one["duration_ns"] for one in trace.open(folder).select(name="gc").slowest()["tasks"]
    ] == [400, 50]


def test_the_command(folder):
    table = run_cli("slowest", ".", "--top=2", cwd=folder).stdout
    assert r"user=\x1b[2J" in table and "request (unfinished)" in table
    assert "  GIL held by crunch (app.py:9)" in table
    printed = run_cli("slowest", ".", "--format=json", "--start=1us", cwd=folder).stdout
    assert json.loads(printed) == trace.open(folder).select(start=1e-6).slowest()
    assert "has no task" in run_cli("slowest", ".", "--name=x", cwd=folder).stderr
    assert "from 1 to 1000" in run_cli("slowest", ".", "--top=0", cwd=folder, status=2).stderr


def test_a_child_belongs_to_its_own_parent_however_many_there_are(tmp_path):
    run_python(
        """
        import asyncio, pyittbind as itt

        async def request(child, seconds):
            with itt.task("request"), itt.task(child):
                await asyncio.sleep(seconds)

        async def main():
            await asyncio.gather(request("long", 0.3), request("short", 0.001))

        with itt.record("t"):
            asyncio.run(main())
            with itt.task("many"):
                for _ in range(250_000):
                    with itt.task("tiny"):
                        pass
        """,
        cwd=tmp_path,
    )
    opened = trace.open(tmp_path / "t")
    requests = opened.select(name="request").slowest()["tasks"]
    assert [[cause["name"] for cause in one["causes"]] for one in requests] == [["long"], ["short"]]
    (many,) = opened.select(name="many").slowest()["tasks"]
    (tiny,) = opened.select(name="tiny").report()["tasks"]
    assert causes(many) == [("child", "tiny", tiny["total_ns"])]


def test_a_child_that_only_ran_meanwhile_is_blamed_only_while_the_task_waited(tmp_path):
    run_python(
        """
        import asyncio, time, pyittbind as itt

        def rows():
            with itt.task("rows"): yield from range(3)

        async def wait(name, seconds):
            with itt.task(name): await asyncio.sleep(seconds)

        async def request():
            with itt.task("request"):
                audit = asyncio.create_task(wait("audit", 60))
                await wait("db", 0.3)

        with itt.record("t", sample=100):
            with itt.task("export"):
                for _ in rows(): time.sleep(0.2)
            with itt.task("run"): asyncio.run(wait("reply", 0.6))
            asyncio.run(request())
        """,
        cwd=tmp_path,
    )
    found = trace.open(tmp_path / "t").select(name=["export", "run", "request"]).slowest()["tasks"]
    chief = {one["name"]: causes(one)[0][:2] for one in found}
    assert (chief["request"], chief["run"]) == (("child", "db"), ("child", "reply"))
    assert chief["export"][0] == "python"


spans = st.lists(
    st.tuples(st.integers(0, 40), st.integers(0, 40)).map(sorted).map(tuple), max_size=8
)


@given(spans, spans)
def test_intervals_agree_with_counting(some, asked):
    rows, questions = (np.array(one, intervals.interval_type()) for one in (some, asked))
    held = {time for start, end in some for time in range(start, end)}
    expected = [len(held.intersection(range(*one))) for one in asked]
    assert intervals.Covered(rows).within(questions).tolist() == expected
    for time, row in enumerate(intervals.covering(rows, np.arange(41))):
        ends = [end for start, end in some if start <= time < end]
        assert (rows[row]["start"] <= time and rows[row]["end"] == max(ends)) if ends else row == -1
