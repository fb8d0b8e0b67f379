"""Random calls on several threads give the trace that a plain model predicts."""

import json
import random
from collections import defaultdict
from dataclasses import dataclass, field

import pytest

from pyittbind.trace import events

THREADS, STEPS = 4, 500

# Carries out each thread's steps. A marker follows every step, to tell when each task ended.
PLAYER = """
    import json, sys, threading
    sys.setswitchinterval(1e-5)

    def play(steps, spans):
        for number, action, domain, name in steps:
            if action == "leave":
                return
            if action == "raise":
                raise KeyError
            itt.marker(str(number), domain="clock")
            if action in ("block", "call"):
                try:
                    if action == "block":
                        with itt.task(name, domain=domain):
                            play(steps, spans)
                    else:
                        itt.Domain(domain).task(name)(play)(steps, spans)
                except KeyError:
                    pass
            elif action == "begin":
                itt.task_begin(name, domain=domain)
            elif action == "end":
                itt.task_end(domain=domain)
            elif action == "overlap":
                spans.append(itt.task_begin_overlapped(name, domain=domain))
            elif action == "finish" and spans:
                spans.pop(0).end()
            elif action == "switch":
                itt.Domain(domain).enabled ^= True
            elif action == "annotate":
                itt.annotate(step=number)
            elif action == "count":
                itt.Counter("sum", domain=domain).add(number)

    plans = json.load(open("plans.json"))
    threads = [threading.Thread(target=play, args=[iter(plan), []]) for plan in plans]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
"""
ACTIONS = ["block", "call", "begin", "end", "end", "leave", "leave", "raise", "overlap", "finish"]
ACTIONS += ["annotate", "count"]


@dataclass
class Open:
    name: str
    domain: str
    recorded: bool
    is_block: bool = False
    args: dict = field(default_factory=dict)


class Model:
    """One thread. Each task is described by the last marker before its end, or None."""

    def __init__(self):
        self.stack, self.spans, self.off = [], [], set()
        self.tasks, self.sums, self.samples = {}, defaultdict(int), []
        self.marker = None

    def end(self, task):
        if task.recorded:
            self.tasks[task.name] = (task.domain, self.marker, task.args)

    def pop(self, task):
        self.stack.remove(task)
        self.end(task)

    def blocks(self):
        return [task for task in self.stack if task.is_block]

    def step(self, number, action, domain, name):
        if action in ("leave", "raise"):
            block = self.blocks()[-1]
            if action == "raise":
                block.args["exception"] = "KeyError"
            for task in self.stack[self.stack.index(block) :]:
                if task.domain == block.domain:
                    self.pop(task)
            return
        self.marker = number
        task = Open(name, domain, domain not in self.off, action in ("block", "call"))
        in_domain = [task for task in self.stack if task.domain == domain]
        if action in ("block", "call", "begin", "overlap"):
            (self.spans if action == "overlap" else self.stack).append(task)
        elif action == "end" and in_domain and not in_domain[-1].is_block:
            self.pop(in_domain[-1])
        elif action == "finish" and self.spans:
            self.end(self.spans.pop(0))
        elif action == "switch":
            self.off ^= {domain}
        elif action == "annotate" and self.stack:
            self.stack[-1].args["step"] = number
        elif action == "count":
            self.sums[domain] += number
            if domain not in self.off:
                self.samples.append((domain, self.sums[domain]))


def plan_thread(generator, thread):
    model, steps = Model(), []
    while len(steps) < STEPS or model.blocks():
        action = generator.choice(ACTIONS) if len(steps) < STEPS else "leave"
        # Threads share a domain, but each switches and counts only in its own.
        domain = generator.choice([f"own {thread}", "shared"])
        if generator.random() < 0.03 or action == "count":
            action, domain = "count" if action == "count" else "switch", f"own {thread}"
        if action not in ("leave", "raise") or model.blocks():
            number = thread * 10 * STEPS + len(steps)
            steps.append((number, action, domain, f"task {number}"))
            model.step(*steps[-1])
    model.marker = None
    for task in model.stack + model.spans:
        model.end(task)
    return steps, model


@pytest.mark.parametrize("seed", range(3))
def test_the_trace_matches_the_model(programs, seed):
    generator = random.Random(seed)
    plans, models = zip(*(plan_thread(generator, n) for n in range(THREADS)), strict=True)
    (programs.folder / "plans.json").write_text(json.dumps(plans))
    trace = programs.record(PLAYER, quiet=False)
    assert all("task_end() found no task" in warning for warning in trace.warnings)

    markers = defaultdict(list)
    for marker in trace.markers():
        markers[marker.tid].append(marker)

    def last_marker(task: events.Task):
        before = (marker for marker in reversed(markers[task.tid]) if marker.time_ns <= task.end_ns)
        return int(next(before).name) if task.finished else None

    tasks = trace.tasks()
    expected = {name: task for model in models for name, task in model.tasks.items()}
    assert len(tasks) == len(expected) > STEPS / 2
    assert {task.name: (task.domain, last_marker(task), task.args) for task in tasks} == expected
    for thread, model in enumerate(models):
        samples = [(s.domain, s.value) for s in trace.counters() if s.domain == f"own {thread}"]
        assert samples == model.samples
