"""The flow of work in hand-made files, and in what real asyncio programs record."""

import sys
import textwrap

import pytest

import browser
import harness
from pyittbind import trace
from pyittbind.trace._read.layouts import GENERATED_ID
from trace_files import packed, sea, timelines
from trace_files.packed import Packed

MAIN = {"within": 10, "within_tid": 100}


def begin_span(thread, time, name, began=None, **fields):
    span = {"type": packed.OVERLAPPED, "domain": "app", "name": name, "began": began or time}
    thread.record(packed.SPAN_BEGIN, time, **span, **fields)


def end_span(thread, time, began, **fields):
    thread.record(packed.SPAN_END, time, type=packed.OVERLAPPED, began=began, **fields)


def figures(opened):
    """The depth, duration and self time of each task."""
    return {task.name: (task.depth, task.duration_ns, task.self_ns) for task in opened.tasks()}


def tree(opened):
    return [f"{' ' * row['depth']}{row['name']}" for row in opened.report(tree=True)["tree"]]


def drawn(opened, path):
    opened.export(path)
    return timelines.slices(path)


def test_no_time_counts_for_both_main_and_a_flow_inside_it(tmp_path):
    thread = (file := Packed()).thread()
    thread.begin(10, "main")
    begin_span(thread, 100, "request", **MAIN)
    begin_span(thread, 150, "background", within=100)
    end_span(thread, 200, 100)
    thread.task(300, 350, "call", within=150)
    end_span(thread, 500, 150)
    thread.end(1010)
    assert figures(trace.open(file.save(tmp_path))) == {
        "main": (0, 1000, 600),
        "request": (1, 100, 50),
        "background": (2, 350, 300),
        "call": (3, 50, 50),
    }


def test_a_continued_task_is_one_task_and_its_ghost_has_no_children(tmp_path):
    thread, other = (file := Packed()).thread(), file.thread(101)
    thread.begin(10, "main")
    thread.begin(100, "block")
    thread.record(packed.METADATA, 105, b"a", name="x", type=9, began=100, flags=packed.ON_TASK)
    thread.task(110, 120, "early")
    begin_span(other, 200, "block", within=100, within_tid=100, flags=packed.CONTINUES)
    thread.record(packed.METADATA, 205, b"b", name="y", type=9, began=100, flags=packed.ON_TASK)
    other.record(packed.METADATA, 210, b"c", name="z", type=9, began=200, flags=packed.ON_SPAN)
    other.task(220, 240, "late", within=200)
    end_span(other, 300, 200)
    thread.task(400, 450, "unrelated")
    thread.end(500)
    thread.end(1010)
    opened = trace.open(file.save(tmp_path))
    (block,) = opened.select(name="block").tasks()
    assert (block.kind, block.tid, block.args) == (
        "overlapped",
        100,
        {"x": "a", "y": "b", "z": "c"},
    )
    assert (figures(opened)["block"], figures(opened)["main"]) == ((1, 200, 170), (0, 1000, 750))
    assert tree(opened) == ["main", " block", "  late", "  early", " unrelated"]


def test_a_task_whose_parent_is_missing(tmp_path):
    thread = (file := Packed()).thread()
    thread.begin(10, "main")
    begin_span(thread, 100, "span", within=5)
    begin_span(thread, 110, "rest", within=6, within_tid=7, flags=packed.CONTINUES)
    thread.task(120, 130, "nested", within=5)
    depths = {name: one[0] for name, one in figures(trace.open(file.save(tmp_path))).items()}
    assert depths == {"main": 0, "span": 0, "rest": 0, "nested": 1}


def test_self_time_with_more_children_than_are_kept(tmp_path):
    thread, other = (file := Packed()).thread(), file.thread(101)
    thread.begin(10, "main")
    thread.begin(20, "wait")
    for start in range(100, 50_100, 10):
        other.task(start, start + 5, "job", **MAIN)
    thread.end(60_000)
    begin_span(other, 70_000, "long", **MAIN)
    for start in range(70_100, 120_100, 10):
        thread.task(start, start + 5, "step")
    end_span(other, 130_000, 70_000)
    thread.end(130_010)
    assert figures(trace.open(file.save(tmp_path)))["main"] == (0, 130_000, 10_020)


def test_a_ring_keeps_the_flow_of_tasks_that_began_before_it(tmp_path):
    thread = (file := Packed(evicted_until=1000)).thread()
    repeated = {"flags": packed.CARRIED}
    thread.begin(1010, "main", began=10, **repeated)
    thread.begin(1010, "call", began=40, within=30, **repeated)
    begin_span(thread, 1010, "handler", 30, within=20, **repeated)
    begin_span(thread, 1010, "request", 20, **MAIN, **repeated)
    thread.end(1100)
    end_span(thread, 1200, 30)
    end_span(thread, 1300, 20)
    # Only its end tells of this child's parent.
    begin_span(thread, 1400, "child", within=50)
    end_span(thread, 1450, 1400)
    end_span(thread, 1500, 50, name="lost", domain="app")
    thread.end(2000)
    opened = trace.open(file.save(tmp_path))
    assert figures(opened) == {
        "main": (0, 1000, 650),
        "request": (1, 300, 100),
        "handler": (2, 200, 100),
        "call": (3, 100, 100),
        "lost": (0, 500, 450),
        "child": (0, 50, 50),
    }
    under = {one.name: one.under for one in drawn(opened, tmp_path / "t.pftrace") if one.under}
    assert under == {"handler": "request", "call": "handler"}


def test_a_sea_folder_knows_a_parent_by_its_generated_id(tmp_path):
    folder, request = sea.Sea(tmp_path), (GENERATED_ID, 1)
    folder.record("web/100-1", 10, sea.OVERLAPPED_BEGIN, id=request, name="request")
    folder.record("web/100-1", 15, sea.OVERLAPPED_BEGIN, id=(7, 1), name="own id")
    folder.record("db/101-1", 20, sea.BEGIN, parent=request, name="query")
    folder.record("db/101-1", 50, sea.END)
    folder.record("db/101-1", 60, sea.BEGIN, parent=(7, 1), name="own parent")
    folder.record("db/101-1", 70, sea.END)
    folder.record("web/100-1", 110, sea.OVERLAPPED_END, id=request)
    found = figures(trace.open(tmp_path))
    assert (found["request"], found["query"]) == ((0, 100, 70), (1, 30, 30))
    assert found["own parent"] == (0, 10, 10)


@pytest.mark.parametrize("name", ["t.pftrace", "t.json"])
def test_overlapped_tasks_without_parents_get_rows_of_their_own(tmp_path, name):
    thread = (file := Packed()).thread()
    begin_span(thread, 10, "long", id1=GENERATED_ID, id2=1)
    begin_span(thread, 20, "short", id1=5, id2=6)
    end_span(thread, 30, 20)
    end_span(thread, 40, 10)
    slices = drawn(trace.open(file.save(tmp_path)), tmp_path / name)
    assert sorted((one.name, one.row, one.args) for one in slices) == [
        ("long", "Overlapped: app", {}),
        ("short", "Overlapped: app 002", {"itt.id": "5:6"}),
    ]


def test_a_long_run_reuses_its_rows_and_limits_its_arrows(tmp_path):
    thread = (file := Packed(chunk_size=8000)).thread()
    thread.begin(10, "main")
    for now in range(100, 100_000, 10):
        begin_span(thread, now, "request", **MAIN)
        if now >= 130:
            end_span(thread, now + 5, now - 30)
    slices = drawn(trace.open(file.save(tmp_path)), tmp_path / "t.pftrace")
    assert {one.row for one in slices} == {"thread 100", *(f"Flow 00{n}" for n in range(1, 5))}
    assert sum(len(one.arrows) for one in slices) == 2 * 32


SERVICE = """
    import asyncio, time
    import pyittbind as itt

    @itt.task("query")
    async def query():
        await asyncio.sleep(0.002)

    @itt.task("render")
    def render():
        with itt.task("escape"):
            time.sleep(0.001)

    async def work():
        await asyncio.gather(query(), query())
        await asyncio.to_thread(render)
        render()

    @itt.task("handler")
    def handler():
        return work()

    async def request():
        with itt.task("request"):
            await handler()

    async def serve():
        for _ in range(5):
            await asyncio.gather(*(request() for _ in range(4)))

    with itt.task("main"):
        asyncio.run(serve())
"""
PARENTS = {
    "request": "main",
    "handler": "request",
    "query": "handler",
    "render": "handler",
    "escape": "render",
}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    harness.run_python(SERVICE, cwd=folder, env=harness.recording_to(folder / "trace"))
    return trace.open(folder / "trace")


def test_a_service_has_its_tree(service):
    rows = service.report(tree=True, sort="name")["tree"]
    assert [(row["depth"], row["name"], row["count"]) for row in rows] == [
        (0, "main", 1),
        (1, "request", 20),
        (2, "handler", 20),
        (3, "query", 40),
        (3, "render", 40),
        (4, "escape", 40),
    ]


def test_a_recorded_sea_folder_has_the_flow_of_work(tmp_path):
    source = SERVICE.replace("def handler", "async def handler").replace(
        "return work", "await work"
    )
    (tmp_path / "script.py").write_text(textwrap.dedent(source))
    harness.run_cli("run", "--sea", "sea/run", "--", sys.executable, "script.py", cwd=tmp_path)
    names = tree(trace.open(tmp_path / "sea"))
    assert sorted(names) == ["    escape", "   query", "   render", "  handler", " request", "main"]


@pytest.mark.extras
@pytest.mark.parametrize("name", ["t.pftrace", "t.json"])
def test_the_real_ui_nests_a_service_truly(service, tmp_path, name):
    service.export(tmp_path / name)
    with browser.timeline(tmp_path / name) as ui:
        assert ui.import_errors() == {}
        pairs = "select c.name, p.name parent from slice c join slice p on p.id = c.parent_id"
        nested = [(row["name"], row["parent"]) for row in ui.query(pairs)]
        assert set(nested) == PARENTS.items() - {("request", "main")}
        # Every task but `main` lies under its parent, or else has an arrow from it.
        assert len(nested) + len(ui.query("select id from flow")) == 160


def test_a_cell_with_a_top_level_await_keeps_its_tree_on_one_row(tmp_path):
    source = """
        import ast, asyncio
        import pyittbind as itt

        cell = '''
        with itt.task("cell"):
            for _ in range(2):
                with itt.task("load"):
                    await asyncio.sleep(0)
                    with itt.task("parse"):
                        pass
        '''
        asyncio.run(eval(compile(cell, "cell", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)))
    """
    harness.run_python(source, cwd=tmp_path, env=harness.recording_to(tmp_path / "trace"))
    slices = drawn(trace.open(tmp_path / "trace"), tmp_path / "t.pftrace")
    assert {(one.row, one.under, one.name) for one in slices} == {
        ("Flow 001", None, "cell"),
        ("Flow 001", "cell", "load"),
        ("Flow 001", "load", "parse"),
    }
