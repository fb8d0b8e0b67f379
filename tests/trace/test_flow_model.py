"""Random concurrent programs, compared with a slow model of the flow of work."""

import pytest

from pyittbind import trace
from pyittbind.trace._export import layout
from pyittbind.trace._live import LiveDecoder
from trace_files import timelines
from trace_files.flows import STEP, write_program
from trace_files.packed import Packed


def moments(task, last):
    return set(range(task.start, task.end or last, STEP))


def check_tasks(found, tasks, last, window, seed):
    by_name = {task.name: task for task in found}
    for task in tasks:
        own = moments(task, last) & set(window)
        if not own:
            continue
        read = by_name[task.name]
        assert (read.start_ns, read.duration_ns) == (min(own), STEP * len(own))
        assert (read.kind == "overlapped", read.finished) == (task.is_span, task.end is not None)
        uncovered = STEP * len(own.difference(*(moments(one, last) for one in task.covered_by)))
        if seed % 2:
            # When a task leaves the middle of a stack, those above it cover the one below it too.
            assert read.self_ns <= uncovered
        else:
            assert (read.depth, read.self_ns) == (len(task.path) - 1, uncovered)


@pytest.mark.parametrize("seed", range(12))
def test_tasks_match_the_model(tmp_path, seed):
    file = Packed()
    tasks, last = write_program(file, seed)
    opened = trace.open(file.save(tmp_path))
    everything = range(0, last, STEP)
    assert len(opened.tasks()) == len(tasks)
    check_tasks(opened.tasks(), tasks, last, everything, seed)
    part = opened.select(start=9900e-9, end=24900e-9)
    check_tasks(part.tasks(), tasks, last, range(10_000, 25_000, STEP), seed)

    opened.export(tmp_path / "t.folded")
    lines = (tmp_path / "t.folded").read_text().splitlines()
    self_times = {task.name: task.self_ns for task in opened.tasks()}
    paths = {f"{';'.join(t.path)} {self_times[t.name]}" for t in tasks if self_times[t.name]}
    assert set(lines) == paths

    live, decoder = Packed(live=True), LiveDecoder()
    write_program(live, seed)
    received = [event for batch in decoder.batches(live.encoded()) for event in batch]
    assert sorted(received + decoder.finish()) == sorted(opened.tasks())


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("name", ["t.pftrace", "t.json"])
@pytest.mark.parametrize("at_once", [10, 10**6], ids=["large", "small"])
def test_a_task_is_drawn_under_its_parent_or_under_nothing(
    tmp_path, monkeypatch, at_once, name, seed
):
    monkeypatch.setattr(layout, "_SLICES_AT_ONCE", at_once)
    file = Packed()
    tasks, last = write_program(file, seed)
    opened = trace.open(file.save(tmp_path))
    opened.export(tmp_path / name)
    drawn = {one.name: one for one in timelines.slices(tmp_path / name)}
    never = last + STEP
    for task in tasks:
        own, parent = drawn[task.name], task.parent and drawn[task.parent.name]
        assert own[1:3] == (task.start, task.end - task.start if task.end else -1)
        if own.under or not parent:
            assert own.under == (parent and parent.name)
            assert "itt.within" not in own.args
            continue
        assert own.args["itt.within"] == parent.name
        assert len(own.arrows & parent.arrows) == 1
        if parent.row.startswith("Flow"):
            siblings = (one for one in tasks if drawn[one.name].under == parent.name)
            is_taken = any(task.start in moments(one, never) for one in siblings)
            assert is_taken or (task.end or never) > (task.parent.end or never)

    on_flows = [task for task in tasks if drawn[task.name].row.startswith("Flow")]
    flows = [moments(task, never) for task in on_flows if not drawn[task.name].under]
    peak = max(sum(now in flow for flow in flows) for now in range(0, never, STEP))
    assert len({drawn[task.name].row for task in on_flows}) == peak

    opened.select(start=9950e-9, end=24950e-9).export(tmp_path / name)
    for one in timelines.slices(tmp_path / name):
        assert one.under == drawn[one.name].under
