"""Writes random concurrent programs, and returns a slow model of their flow of work."""

import random
from dataclasses import dataclass, field

from trace_files import packed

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
