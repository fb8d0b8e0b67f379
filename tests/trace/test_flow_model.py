"""Random concurrent programs, compared with a slow model of the flow of work."""

import random
from dataclasses import dataclass, field

import pytest

from pyittbind import trace
from pyittbind.trace._export import layout
from pyittbind.trace._live import LiveDecoder
from trace_files import packed, timelines
from trace_files.packed import Packed

STEP = 100


@dataclass(eq=False)
class Model:
    name: str
    start: int
    parent: "Model | None"
    reference: dict
    is_span: bool
    end: int | None = None
    # Its children, and the tasks that began on its thread while it was the innermost there.
    covered_by: list = field(default_factory=list)

    @property
    def path(self):
        return [*(self.parent.path if self.parent else ()), self.name]


def write_program(file, seed, steps=400):
    """Returns the tasks, and the time of the last record. Some tasks never end.

    With an odd seed, tasks also leave the middle of a stack.
    """
    chance, tasks, stacks = random.Random(seed), [], {100: [], 101: [], 102: []}
    for now in range(STEP, STEP * (steps + 1), STEP):
        tid = chance.choice(list(stacks))
        thread, stack = file.thread(tid), stacks[tid]
        alive = [task for task in tasks if task.end is None]
        spans = [task for task in alive if task.is_span]
        nested = [[task for task in one if not task.is_span] for one in stacks.values()]
        nested = [task for one in nested for task in (one if seed % 2 else one[-1:])]
        action = chance.choice(["nested"] * 3 + ["span"] * 3 + ["end", "end span"] * 4 + ["rest"])
        if action == "end" and stack:
            # A task that is on a stack and is a span has been continued, and this ends its ghost.
            position = chance.randrange(len(stack)) if seed % 2 and chance.random() < 0.3 else -1
            task = stack.pop(position)
            thread.end(now, **({"began": task.start} if position >= 0 else {}))
            if not task.is_span:
                task.end = now
        elif action == "end span" and spans:
            task = chance.choice(spans[-4:] if chance.random() < 0.7 else spans)
            thread.record(packed.SPAN_END, now, type=1, began=task.reference["within"])
            task.end = now
        elif action == "rest" and nested:
            task = chance.choice(nested)
            rest = {"name": task.name, "domain": "app", "flags": packed.CONTINUES}
            thread.record(packed.SPAN_BEGIN, now, type=1, began=now, **rest, **task.reference)
            task.is_span, task.reference = True, {"within": now}
        else:
            host = next((task for task in reversed(stack) if not task.is_span), None)
            parent = chance.choice(alive[-5:]) if alive and chance.random() < 0.7 else None
            within, name = parent.reference if parent else {}, f"t{now}"
            if action == "span":
                span = {"name": name, "domain": "app", "type": 1, "began": now}
                thread.record(packed.SPAN_BEGIN, now, **span, **within)
                task = Model(name, now, parent, {"within": now}, True)
                host = host if parent else None
            else:
                thread.begin(now, name, **within)
                task = Model(name, now, parent or host, {"within": now, "within_tid": tid}, False)
                stack.append(task)
            for outer in {task.parent, host} - {None}:
                outer.covered_by.append(task)
            tasks.append(task)
    return tasks, now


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
