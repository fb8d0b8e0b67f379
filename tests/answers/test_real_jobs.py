"""Real jobs with one planted fault or none. Each runs several times, also on a loaded machine."""

import contextlib
import functools
import os
import subprocess
import sys
from pathlib import Path

import pytest

from harness import need_modules, run
from pyittbind import trace

PROGRAMS = Path(__file__).with_name("programs")
ALL_STEPS = list(range(1, 8))
DELAY = 0.4e9
# For each job, its findings: the kind, the ranks, the steps, the function, and the planted loss.
TRAINING = {
    "healthy": [],
    "healthy_and_heavy": [],
    "healthy_with_workers": [],
    "one_late": [("straggler", [1], [7, 19, 23], "save_checkpoint", 3 * DELAY)],
    "late_for_buffers": [("straggler", [2], [5, 6], "save_checkpoint", 2 * DELAY)],
    "late_in_turn": [
        ("straggler", [0], [2], "save_checkpoint", DELAY),
        ("straggler", [1], [7], "save_checkpoint", DELAY),
        ("straggler", [3], [5, 10], "save_checkpoint", 2 * DELAY),
    ],
    "late_together": [("straggler", [1, 2], [4, 8], "save_checkpoint", 2 * DELAY)],
    "late_in_a_pair": [("straggler", [3], [3, 9], "save_checkpoint", 2 * DELAY)],
    "always_late": [("straggler", [0], ALL_STEPS, "save_checkpoint", 7 * 0.25e9)],
    "slow_workers": [("input", [], None, "decode", None)],
    "slow_dataset": [("input", [], ALL_STEPS, "decode", 7 * 0.15e9)],
}
SERVICES = {
    "healthy_service": [],
    "healthy_unannotated": [],
    "healthy_threads": [],
    "blocked": [("blocked_loop", [], [], "render_report", 0.65e9)],
    "blocked_unannotated": [("blocked_loop", [], [], "render_report", 0.65e9)],
    "garbage": [("gc", [], [], "garbage", None)],
    "contended": [("gil", [], [], "crunch", None)],
    "long_turns": [("gil", [], [], "crunch", None)],
}
JOBS = {"training": TRAINING, "services": SERVICES}
# Whether other programs keep every core busy, for each time that the jobs are run.
LOADS = [False, True] * int(os.environ.get("ROUNDS", 1))


@contextlib.contextmanager
def loaded():
    command = [sys.executable, "-c", "while True: pass"]
    spinners = [subprocess.Popen(command) for _ in os.sched_getaffinity(0)]
    try:
        yield
    finally:
        for one in spinners:
            one.kill()
            one.wait()


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    @functools.cache
    def run_all(program, attempt):
        if program == "training":
            need_modules("torch")
        folder, command = (
            tmp_path_factory.mktemp(program),
            [PROGRAMS / f"{program}.py", *JOBS[program]],
        )
        with loaded() if LOADS[attempt] else contextlib.nullcontext():
            run(
                [sys.executable, *command],
                cwd=folder,
                env={"GLOO_SOCKET_IFNAME": "lo"},
                timeout=600,
            )
        return folder

    return lambda program, job, attempt=0: trace.open(run_all(program, attempt) / job)


def cases():
    for program, jobs in JOBS.items():
        marks = [pytest.mark.slow, *[pytest.mark.extras] * (program == "training")]
        for attempt in range(len(LOADS)):
            yield from (pytest.param(program, job, attempt, marks=marks) for job in jobs)


@pytest.mark.parametrize(("program", "job", "attempt"), list(cases()))
def test_the_findings_are_the_planted_faults(recorded, program, job, attempt):
    explained = recorded(program, job, attempt).explain()
    findings, expected = (
        sorted(explained["findings"], key=lambda one: one["ranks"]),
        JOBS[program][job],
    )
    texts = [one["text"] for one in findings]
    assert [one["kind"] for one in findings] == [kind for kind, *_ in expected], texts
    assert explained["warnings"] == [] and bool(explained["verdict"]) == (not expected)
    for found, (_, ranks, steps, function, planted) in zip(findings, expected, strict=True):
        assert ranks == found["ranks"] and steps in (None, found["steps"]), texts
        assert found["stack"][0].startswith(f"{function} ({program}.py:"), texts
        assert found["stack"][0] in found["text"]
        assert planted is None or found["lost_ns"] == pytest.approx(planted, rel=0.15), texts


@pytest.mark.slow
@pytest.mark.extras
def test_the_report_by_rank_names_the_rank_that_was_waited_for(recorded):
    opened = recorded("training", "one_late").select(domain="torch.*")
    rows = {row["name"]: row for row in opened.report(by="rank")["imbalance"]}
    for name in ("all_reduce", "backward", "step"):
        assert (rows[name]["rank"], rows[name]["waited_for"]) == (1, True)
    assert "the others waited for it" in str(opened.summary(by="rank"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("job", "name", "kind", "culprit"),
    [
        ("blocked", "query", "blocked_loop", "render_report (services.py:"),
        ("blocked", "request", "blocked_loop", "render_report (services.py:"),
        ("garbage", "reindex", "gc", "gc"),
        ("long_turns", "poll", "gil", ("crunch (services.py:", "indexer")),
    ],
)
def test_the_slowest_task_is_blamed_on_what_held_it_up(recorded, job, name, kind, culprit):
    tasks = recorded("services", job).select(name=name).slowest(top=2)["tasks"]
    for one in tasks:
        cause = one["causes"][0]
        assert cause["kind"] == kind and cause["name"].startswith(culprit), one
        assert (
            sum(cause["ns"] for cause in one["causes"]) + one["unexplained_ns"]
            == one["duration_ns"]
        )
    if name == "request":
        assert sorted(one["args"]["user"] for one in tasks) == [7, 30]
