"""Jobs that really hang, explained while they do and after they have been killed."""

import contextlib
import fcntl
import importlib.util
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from harness import environment, need_modules, run
from pyittbind import trace

PROGRAM = Path(__file__).with_name("programs") / "hanging.py"
JOBS = [
    *(f"{job} --auto" for job in ("stuck_rank", "dead_rank", "deadlock", "unannotated")),
    *(f"{job} --auto" for job in ("lost_reply", "idle_service", "long_computation")),
    *(f"{job} --auto" for job in ("larger_input", "polling", "stuck_pool")),
    *(f"{job} --auto" for job in ("waiting_for_a_child", "pool_awaits_itself", "beside_a_server")),
    *["idle_greenlets --auto"] * bool(importlib.util.find_spec("gevent")),
    *("stuck_rank", "dead_rank", "deadlock", "one_task", "long_computation", "interrupted"),
]
HANG_SECONDS = 3.5


@pytest.fixture(scope="module")
def explained(tmp_path_factory):
    """Starts all the jobs at once. Returns their explanations by job, and by whether they lived."""
    folder, results = tmp_path_factory.mktemp("hangs"), {}
    with contextlib.ExitStack() as stack:
        started = []
        for job in JOBS:
            name, *options = job.split()
            command = [sys.executable, "-m", "pyittbind", "run", "-o", job, *options, PROGRAM, name]
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
            process = subprocess.Popen(
                command, cwd=folder, env=environment(), start_new_session=True, **pipes
            )
            started.append(stack.enter_context(process))
            stack.callback(os.killpg, process.pid, signal.SIGKILL)
        assert [process.stdout.readline() for process in started] == [b"\n"] * len(JOBS)
        time.sleep(HANG_SECONDS)
        results |= {(job, True): trace.open(folder / job).explain() for job in JOBS}
    for job in JOBS:
        for path in (folder / job).glob("*.itt"):
            with path.open() as file:
                fcntl.flock(file, fcntl.LOCK_SH)  # This waits until its process is gone.
        results[job, False] = trace.open(folder / job).explain()
    return results


def only_hang(explanation):
    (finding,) = explanation["findings"]
    assert finding["kind"] == "hang" and finding["lost_ns"] > (HANG_SECONDS - 1.2) * 1e9
    return finding


@pytest.mark.parametrize("is_alive", [True, False])
@pytest.mark.parametrize("options", [" --auto", ""])
class TestWithAndWithoutSamples:
    @pytest.mark.parametrize(("job", "state"), [("stuck_rank", "stuck"), ("dead_rank", "dead")])
    def test_the_rank_that_never_came_is_named(self, explained, job, state, options, is_alive):
        found = only_hang(explained[job + options, is_alive])
        assert (found["rank"], found["steps"], found["state"]) == (1, [4], state), found["text"]
        verb = "has not" if is_alive else "never"
        assert found["text"].startswith(
            f"Rank 1 {verb} reached barrier at step 4, in which ranks 0 and 2 "
        )
        assert "the task 'load' (shard=7)" in found["text"]
        if options and state == "stuck":
            assert found["stack"][0].startswith("read_shard (hanging.py:")

    def test_a_deadlock_names_its_threads_and_their_locks(self, explained, options, is_alive):
        text = only_hang(explained["deadlock" + options, is_alive])["text"]
        assert "a deadlock" in text and "idler" not in text and "main thread" not in text
        assert "holds 'cache', and waits for 'index', which the thread 'writer' holds" in text
        assert "holds 'index', and waits for 'cache', which the thread 'reader' holds" in text

    def test_a_long_computation_is_no_hang(self, explained, options, is_alive):
        explanation = explained["long_computation" + options, is_alive]
        assert explanation["findings"] == []
        assert ("the task 'solve', open for" in explanation["verdict"]) == (not options)


@pytest.mark.parametrize("is_alive", [True, False])
@pytest.mark.parametrize(
    ("job", "words"),
    [
        ("one_task", r"main thread .* stuck for .* in the task 'load' \(shard=4\)"),
        ("unannotated --auto", r"main thread .* stuck for .* in read_shard \(hanging.py:\d+\)"),
        ("stuck_pool --auto", r"hang. The thread 'ThreadPool.* in read_shard \(hanging.py:\d+\).$"),
        ("beside_a_server --auto", r"hang.( The thread .*take \(hanging.py:\d+\).){2}$"),
        (
            "lost_reply --auto",
            r"task 'request' \(user=4\) .* open for .*, though no other took over",
        ),
    ],
)
def test_one_process_that_is_stuck(explained, job, words, is_alive):
    assert re.search(words, only_hang(explained[job, is_alive])["text"])


@pytest.mark.parametrize("is_alive", [True, False])
@pytest.mark.parametrize(
    ("job", "ending"),
    [
        ("idle_service --auto", "was found."),
        ("polling --auto", "was found."),
        ("waiting_for_a_child --auto", r"has been blocked for .*, while others go on."),
        ("pool_awaits_itself --auto", r"waited for .* in pool_awaits_itself .* others wait too."),
        ("larger_input --auto", r"still computing after .* 'solve'; no other took over .*"),
    ],
)
def test_what_idles_or_computes_is_no_hang(explained, job, ending, is_alive):
    explanation = explained[job, is_alive]
    assert re.search(f"{ending}$", explanation["verdict"] or ""), explanation


def test_an_idle_hub_of_gevent_is_no_hang(explained):
    need_modules("gevent")
    assert explained["idle_greenlets --auto", True]["findings"] == []


def test_the_verdict_names_a_long_task_that_ctrl_c_ended(explained):
    assert "Ctrl-C ended the task 'save' after" in explained["interrupted", False]["verdict"]


@pytest.mark.slow
@pytest.mark.extras
def test_a_gloo_rank_that_has_gone_is_named_though_nobody_waits_long(tmp_path):
    need_modules("torch")
    command = [sys.executable, PROGRAM.with_name("losing_a_rank.py")]
    run(command, cwd=tmp_path, env={"GLOO_SOCKET_IFNAME": "lo"}, timeout=600)
    endings = {"kill": "It is dead", "exit": "It has exited.", "raise": "exited with ValueError."}
    endings |= {"exit_slowly": "It has exited.", "interrupt_stuck": "It was in read_shard"}
    for fault, words in endings.items():
        (found,) = trace.open(tmp_path / fault).explain()["findings"]
        assert (found["kind"], found["rank"], found["steps"]) == ("hang", 1, [4])
        assert words in found["text"]
    for fault in ("interrupt", "interrupt_slowly"):
        assert trace.open(tmp_path / fault).explain()["findings"] == []
