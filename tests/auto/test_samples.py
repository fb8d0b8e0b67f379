"""Samples of Python's stacks, from real programs."""

import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import harness
from pyittbind import trace

STRESS = Path(__file__).with_name("stress.py")


def functions(sample):
    return tuple(frame.partition(" (")[0].rpartition(".")[2] for frame in sample.stack)


def time_by(samples, key):
    times = Counter()
    for sample in samples:
        times[key(sample)] += sample.duration_ns / 1e9
    return times


def test_every_thread_has_its_lines_its_state_and_its_name(scripts):
    scripts.run(
        """
        import ctypes, pyittbind as itt
        libc = ctypes.PyDLL(None)
        stop = threading.Lock(); stop.acquire()
        def idle():
            stop.acquire()  # idle
        def eager():
            while stop.locked(): time.sleep(0.001)  # eager
        is_hidden = threading.Event()
        def hidden(): itt.ignore_thread(); is_hidden.set(); time.sleep(9)
        def größe_𠮷():
            libc.usleep(400_000)  # holds the GIL
        threading.Thread(target=idle, name="old", daemon=True).start()
        threading.Thread(target=hidden, daemon=True).start()
        is_hidden.wait()
        with itt.record("trace", sample=200):
            new = threading.Thread(target=eager, daemon=True); new.start(); new.name = "new"
            größe_𠮷()
            spin(0.3)  # runs
        """
    )
    recorded = trace.open(scripts.output)
    samples = recorded.samples()
    times = time_by(samples, lambda sample: (sample.stack[0], sample.state))
    idle, held, eager = (
        f"{name} (script.py:{scripts.line(mark)})"
        for name, mark in [("idle", "# idle"), ("größe_𠮷", "# holds"), ("eager", "# eager")]
    )
    assert times[idle, "blocked"] > 0.6
    assert times[held, "blocked"] > 0.3
    assert (times[eager, "gil_wait"] > 0.3) != harness.FREE_THREADED
    running = time_by(samples, lambda sample: (sample.stack[-1], sample.state))
    assert running[f"<module> (script.py:{scripts.line('# runs')})", "running"] > 0.2
    assert not any("hidden" in functions(sample) for sample in samples)
    recorded.export(scripts.folder / "t.json")
    drawn = (scripts.folder / "t.json").read_text(encoding="utf-8")
    assert all(f"Stacks of {name} " in drawn for name in ("MainThread", "old", "new"))
    assert recorded.warnings == []


def test_a_thread_that_falls_asleep_during_a_sample_is_not_blocked_where_it_ran(scripts):
    # On one core, the thread stands still as its stack is read, and runs on before its state is.
    scripts.run(
        """
        import pyittbind as itt
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        def nap(): time.sleep(0.0005)
        with itt.record("naps", sample=1000):
            for _ in range(1500): spin(0.0002); nap()
        """
    )
    samples = trace.open(scripts.folder / "naps").samples()
    counts = Counter((functions(sample)[0], sample.state) for sample in samples)
    assert counts["spin", "blocked"] == 0, counts
    assert counts["nap", "blocked"] > 50 and counts["spin", "running"] > 10, counts


def test_a_killed_process_leaves_its_last_stack_and_when_it_was_alive(scripts):
    script = scripts.write(
        """
        import ctypes
        def stuck():
            print(flush=True); ctypes.PyDLL(None).sleep(60)  # stuck
        stuck()
        """
    )
    env = harness.environment(**scripts.variables(sample=1000))
    with subprocess.Popen(
        [sys.executable, script], cwd=scripts.folder, env=env, stdout=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(1.5)
        process.kill()
    recorded = trace.open(scripts.output)
    last = recorded.samples()[-1]
    assert last.stack[0] == f"stuck (script.py:{scripts.line('# stuck')})"
    assert time_by(recorded.samples(), lambda sample: sample.stack)[last.stack] > 0.8
    [file] = scripts.output.glob("*.itt")
    assert len(file.read_bytes().rstrip(b"\0")) < 4096 + 30_000


def test_samples_are_selected_by_the_tasks_that_they_lie_in(scripts):
    recorded = scripts.record(
        """
        import pyittbind as itt
        def a(): spin(0.003)
        def b(): spin(0.001)
        def work(name, function):
            with itt.task(name): function()
        for _ in range(200): work("A", a); work("B", b)
        """,
        sample=1000,
    )
    for name, own, other in ("Aab", "Bba"):
        rows = recorded.select(name=name).report()["samples"]
        totals = Counter({row["function"]: row["total_ns"] for row in rows})
        assert totals[own] > 0.9 * totals["<module>"] > 0
        assert totals[other] < 0.03 * totals[own]


def test_no_stack_is_one_that_the_program_never_had(scripts):
    recorded = scripts.record(
        """
        def c(): return 1
        def d(): x = y = 2; return x + y
        def a(): return c()
        def b(): return d() + d()
        def g():
            time.sleep(0.05)  # Its other turns are so short that every sample may miss them.
            while True: yield c()
        def main():
            end, numbers = time.perf_counter() + 1.5, g()
            while time.perf_counter() < end:
                a()  # calls a
                b()  # calls b
                next(numbers)  # calls g
        main()
        """,
        sample=2000,
    )
    seen, impossible = set(), []
    for sample in recorded.samples():
        if functions(sample)[-2:] != ("main", "<module>"):
            continue
        calls = "".join(functions(sample)[:-2])
        seen.add(calls)
        if calls not in {"", "a", "b", "g", "ca", "db", "cg"}:
            impossible.append(sample.stack)
        # Before 3.11, the caller's line is read a microsecond after the function that it called.
        elif calls and sys.version_info >= (3, 11):
            line = scripts.line(f"# calls {calls[-1]}")
            if not sample.stack[-2].endswith(f":{line})"):
                impossible.append(sample.stack)
    report = recorded.report()
    # `a` is so short that it may never be in both copies of the frames.
    assert {"", "b", "g"} <= seen
    # The loop can come round to the same call between the two copies of a frame, though rarely.
    assert len(impossible) <= 0.005 * report["samples_taken"], impossible
    assert report["samples_failed"] <= 0.05 * report["samples_taken"]


def preloading(scripts, source):
    (scripts.folder / "preload.c").write_text(source)
    paths = (scripts.folder / "preload.c", scripts.folder / "preload.so")
    return {"LD_PRELOAD": harness.compile_native(*paths, "-shared", "-fPIC")}


# Holds the sampler up before some of its reads, as a busy machine would.
DAWDLING = """
    #include <stdlib.h>
    #include <sys/syscall.h>
    #include <unistd.h>
    long process_vm_writev(long a, long b, long c, long d, long e, long f) {
      if (rand() % 30 == 0) usleep(4000);
      return syscall(SYS_process_vm_writev, a, b, c, d, e, f);
    }
"""


def test_code_that_is_freed_does_not_lend_its_name(scripts):
    recorded = scripts.record(
        """
        import pyittbind as itt
        for number in range(100, 400):
            made = {"time": time}
            exec(f"def f{number}(): time.sleep(0.003)", made)
            with itt.task(f"f{number}"): made.pop(f"f{number}")()
        """,
        sample=1000,
        env=preloading(scripts, DAWDLING),
    )
    named, samples = {}, recorded.samples()
    for task in recorded.tasks():
        # A stack may be read up to half a millisecond after its sample's time.
        inside = (s for s in samples if task.start_ns < s.time_ns < task.end_ns - 500_000)
        named[task.name] = {functions(s)[0] for s in inside if "<string>" in s.stack[0]}
    misnamed = {name: seen for name, seen in named.items() if seen - {name}}
    # A sample that fails repeats the previous stack.
    assert len(misnamed) <= recorded.report()["samples_failed"], misnamed
    assert sum(map(len, named.values())) > 20


def test_a_very_deep_stack_keeps_its_inner_frames(scripts):
    source = """
        sys.setrecursionlimit(10_000)
        def down(depth): down(depth - 1) if depth else time.sleep(0.2)
        down(3000)
        """
    longest = max(scripts.record(source, sample=100).samples(), key=lambda one: one.duration_ns)
    assert functions(longest)[:1024] == ("down",) * 1024
    assert longest.stack[1024:] == ("(outer frames left out)",)


def test_forked_workers_add_no_time_to_the_line_that_forked_them(scripts):
    source = """
        import multiprocessing
        def work(): time.sleep(0.2)
        def start():
            worker = multiprocessing.get_context("fork").Process(target=work)
            worker.start()
            return worker
        start().join()
        """
    stacks = {functions(one) for one in scripts.record(source, sample=100).samples()}
    assert {stack for stack in stacks if "work" in stack} == {("work", "run", "_bootstrap")}


def test_a_pause_has_no_samples(scripts):
    source = """
        import pyittbind as itt
        def secret(): time.sleep(0.1)
        with itt.paused(): time.sleep(0.05); secret(); time.sleep(0.3)
        spin(0.1)
        """
    recorded = scripts.record(source, sample=200)
    [pause] = recorded.tasks()
    assert {"spin", "secret"} & {functions(one)[0] for one in recorded.samples()} == {"spin"}
    middle = pause.start_ns + pause.duration_ns // 2
    assert not [s for s in recorded.samples() if 0 <= middle - s.time_ns < s.duration_ns]


def test_a_ring_keeps_a_thread_that_never_moves(scripts):
    recorded = scripts.record(
        """
        import pyittbind as itt
        def idle(): time.sleep(60)
        threading.Thread(target=idle, name="idler", daemon=True).start()
        def down(depth):
            with itt.task("x"): down(depth - 1) if depth else spin(0.0002)
        end = time.perf_counter() + 2.5
        while time.perf_counter() < end: down(int(time.perf_counter() * 1e5) % 200)
        """,
        sample=2000,
        env={"INTEL_SEA_RING": 1.2},
    )
    [row] = [row for row in recorded.report()["lines"] if row["function"] == "idle"]
    assert 1.1e9 < row["blocked_ns"] <= 1.2e9
    recorded.export(scripts.folder / "t.speedscope.json")
    assert "Samples of idler" in (scripts.folder / "t.speedscope.json").read_text()


def test_where_the_system_call_is_forbidden_it_reads_through_proc(scripts):
    forbid = "#include <errno.h>\nlong process_vm_writev() { errno = EPERM; return -1; }"
    recorded = scripts.record("spin(0.3)", sample=100, env=preloading(scripts, forbid))
    assert recorded.report()["lines"][0]["function"] == "spin"


def test_the_program_sees_no_thread_at_a_fork_and_no_signal_is_lost(scripts):
    scripts.record(
        """
        import signal, warnings
        warnings.simplefilter("always")
        time.sleep(0.02)
        if not (child := os.fork()): os._exit(0)
        os.waitpid(child, 0)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        os.kill(os.getpid(), signal.SIGUSR1); time.sleep(0.02)
        print(signal.sigwait([signal.SIGUSR1]).name, threading.active_count())
        """,
        auto=1,
    )
    assert scripts.result.stdout == "SIGUSR1 1\n"


@pytest.mark.slow
@pytest.mark.every_python
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_it_survives_threads_generators_freed_code_forks_and_exit(scripts, seed):
    env = scripts.variables(auto=1, sample=5000, functions=1, ring_size="8M")
    result = harness.run([sys.executable, STRESS, seed, 2], cwd=scripts.folder, env=env)
    assert (result.stdout, result.stderr) == ("done\n", "")
    report = trace.open(scripts.output).report()
    assert report["warnings"] == []
    assert report["samples_failed"] < 0.1 * report["samples_taken"]
    assert all(row["function"].isprintable() for row in report["samples"])


def test_the_sampler_takes_none_of_the_programs_descriptors(scripts):
    if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) < (5, 9):
        pytest.skip("needs Linux 5.9")
    scripts.record(
        """
        def nap():
            while True: time.sleep(0.0005)
        threading.Thread(target=nap, daemon=True).start()
        import pyittbind; pyittbind.marker("the trace's own file is open now")
        numbers, end = set(), time.time() + 0.7
        while time.time() < end:
            os.close(0); time.sleep(0); numbers.add(os.open(os.devnull, os.O_RDONLY))
        print(numbers)
        """,
        auto=1,
        sample=2000,
    )
    assert scripts.result.stdout == "{0}\n"


def test_a_thread_may_be_renamed_before_its_own_methods_work(scripts):
    recorded = scripts.record(
        """
        import gc
        class Worker(threading.Thread):
            def __init__(self): super().__init__(); self.name = "renamed"; self.job = None
            def is_alive(self): return self.job is not None
            def run(self): spin(0.1); gc.collect()
        Worker().start()
        """,
        auto=1,
    )
    assert "renamed" in {row["thread"] for row in recorded.report(by="thread")["tasks"]}


def test_selecting_a_coroutines_task_warns_that_it_shares_its_thread(scripts):
    recorded = scripts.record(
        """
        import asyncio, pyittbind as itt
        async def request():
            with itt.task("request"): spin(0.1)
        with itt.task("main"): asyncio.run(request())
        """,
        sample=100,
    )
    assert "other coroutines" in recorded.select(name="request").report()["warnings"][0]
    assert recorded.select(name="main").report()["warnings"] == []
