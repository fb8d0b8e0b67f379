"""All of a job's processes record into the folder that was meant, and no other job does."""

import subprocess
import sys
from collections import Counter

import pytest

from cli.support import script
from cli.test_ranks import ranks, srun
from harness import environment, recording_to, run, run_python
from pyittbind import trace

HELPERS = """
        import multiprocessing, os, subprocess, sys, threading, pyittbind as itt
        def spawn(name, **options):
            source = f"import pyittbind as itt; itt.marker({name!r})"
            subprocess.run([sys.executable, "-c", source], check=True, **options)
"""


def markers(folder):
    return Counter(marker.name for marker in trace.open(folder).markers())


def warnings(folder):
    return trace.open(folder).warnings


def waiting(folder, name, **env):
    """Starts a script, and returns once it has printed a line. It may then wait for its input."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    process = subprocess.Popen([sys.executable, name], cwd=folder, env=environment(**env), **pipes)
    process.stdout.readline()
    return process


@pytest.mark.parametrize(
    "arguments", ["", "'pyittbind-trace'", "'pyittbind-trace', overwrite=True"]
)
def test_the_ranks_of_a_job_share_the_folder_of_record(tmp_path, arguments):
    name = script(tmp_path, f"with itt.record({arguments}), itt.task('work'): pass")
    for rank in (1, 0):
        run([sys.executable, name], cwd=tmp_path, env=srun(rank))
    assert ranks(tmp_path / "pyittbind-trace") == [(0, "work"), (1, "work")]
    assert not warnings(tmp_path / "pyittbind-trace")
    assert len(list(tmp_path.glob("pyittbind-trace*"))) == 1


def test_ranks_that_record_twice_at_their_own_pace(tmp_path):
    name = script(
        tmp_path,
        """
        for turn in "12":
            with itt.record("same", overwrite=True), itt.record(), itt.task(turn): pass
            if turn == "1":
                print(flush=True)
                sys.stdin.read()
        """,
    )
    # With torchrun's variables, the ranks' notes stay in the folder between the two recordings.
    job = {"WORLD_SIZE": 2, "TORCHELASTIC_ERROR_FILE": "/agent/attempt_0/0/error.json"}
    for process in [waiting(tmp_path, name, RANK=rank, **job) for rank in (0, 1)]:
        process.communicate()
    assert ranks(tmp_path / "pyittbind-trace") == [(0, "1"), (1, "1")]
    assert ranks(tmp_path / "same") == ranks(tmp_path / "pyittbind-trace-2") == [(0, "2"), (1, "2")]


@pytest.mark.parametrize(
    "arguments", ["", "'pyittbind-trace'", "'pyittbind-trace', overwrite=True"]
)
@pytest.mark.parametrize("early", [True, False], ids=["before launching", "after"])
def test_a_script_that_runs_itself_again_as_lightning_does(tmp_path, arguments, early):
    start = f"recording = itt.record({arguments})"
    result = run_python(
        f"""{HELPERS}
        {start * early}
        if "LOCAL_RANK" not in os.environ:
            os.environ.update(NODE_RANK="0", LOCAL_RANK="0", WORLD_SIZE="2")
            env = os.environ | dict(LOCAL_RANK="1")
            worker = subprocess.Popen([sys.executable, __file__], env=env, stdin=subprocess.PIPE)
        else:
            sys.stdin.read()
        {start * (not early)}
        with recording, itt.task("step"): pass
        if os.environ["LOCAL_RANK"] == "0":
            worker.communicate()
        """,
        cwd=tmp_path,
    )
    assert ranks(tmp_path / "pyittbind-trace") == [(0, "step"), (1, "step")]
    assert (result.stderr, warnings(tmp_path / "pyittbind-trace")) == ("", [])
    assert len(list(tmp_path.glob("pyittbind-trace*"))) == 1


def test_a_relative_folder_holds_for_a_child_in_another_directory(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    source = f"""{HELPERS}
        spawn("inherited", cwd="elsewhere")
        spawn("copied", cwd="elsewhere", env=dict(os.environ))
    """
    run_python(source, cwd=tmp_path, env=recording_to("t"))
    assert markers(tmp_path / "t") == {"inherited": 1, "copied": 1}


@pytest.mark.parametrize("launched", [True, False], ids=["launched", "record"])
def test_later_children_follow_set_output(tmp_path, launched):
    source = f"""{HELPERS}
        {"itt.record('first')" * (not launched)}
        spawn("a")
        itt.set_output(None)
        spawn("stopped", env=dict(os.environ))
        itt.set_output("second")
        spawn("b", env=dict(os.environ))
    """
    result = run_python(source, cwd=tmp_path, env=recording_to("first") if launched else {})
    assert (markers(tmp_path / "first"), markers(tmp_path / "second")) == ({"a": 1}, {"b": 1})
    assert not result.stderr


def test_set_output_warns_of_a_recording_that_is_not_its_own(tmp_path):
    source = """
        import pyittbind as itt
        for folder in ("b", "a", "b"):
            itt.marker("m")
            itt.set_output(folder)
    """
    assert not run_python(source, cwd=tmp_path, env=recording_to("a")).stderr
    run_python(source, cwd=tmp_path, env=recording_to("c"))
    assert "already held a recording" in warnings(tmp_path / "b")[0]


def test_a_spawned_child_is_in_every_running_recording(tmp_path):
    source = f"""{HELPERS}
        with itt.record("middle", exclude="python"), itt.record("inner"):
            spawn("during")
        spawn("after")
    """
    run_python(source, cwd=tmp_path, env=recording_to("outer"))
    assert markers(tmp_path / "outer") == {"during": 1, "after": 1}
    assert markers(tmp_path / "inner") == {"during": 1}
    assert not any(marker for file in tmp_path.glob("middle/*") for marker in markers(file))


def test_threads_that_record_leave_the_environment_as_it_was(tmp_path):
    source = f"""{HELPERS}
        itt.preload()
        before = dict(os.environ)
        sys.setswitchinterval(1e-5)
        def cycle(folder):
            for _ in range(50):
                with itt.record(folder, append=True): pass
        threads = [threading.Thread(target=cycle, args=[folder]) for folder in "aabc"]
        for thread in threads: thread.start()
        for thread in threads: thread.join()
        assert dict(os.environ) == before
    """
    assert not run_python(source, cwd=tmp_path).stderr


def test_two_recordings_of_one_process_never_repeat_an_event_in_a_folder(tmp_path):
    source = """
        import pyittbind as itt
        with itt.record("launched"): itt.marker("first")
        older, newer = itt.record("t"), itt.record("t", append=True)
        itt.marker("both")
        older.stop()
        itt.marker("newer")
        newer.stop()
        itt.record("cell")
        itt.marker("old cell")
        itt.record("cell", overwrite=True)
        itt.marker("new cell")
    """
    assert not run_python(source, cwd=tmp_path, env=recording_to("launched")).stderr
    assert set(markers(tmp_path / "launched").values()) == {1}
    assert markers(tmp_path / "t") == {"both": 1, "newer": 1}
    assert markers(tmp_path / "cell") == {"new cell": 1}


def test_a_second_job_is_refused_or_named_in_the_report(tmp_path):
    name = script(tmp_path, "with itt.record('t'): print(flush=True); input(); itt.marker('m')")
    first = waiting(tmp_path, name)
    refused = run([sys.executable, name], cwd=tmp_path, status=1)
    assert "another run is recording" in refused.stderr
    forced = script(tmp_path, "with itt.record('t', overwrite=True): itt.marker('m')", "forced.py")
    run([sys.executable, forced], cwd=tmp_path)
    first.communicate(b"\n")
    assert "2 jobs" in warnings(tmp_path / "t")[0]


def test_two_launched_jobs_with_the_same_variables_are_named_in_the_report(tmp_path):
    def warnings_after(job, rank):
        env = recording_to("t") | srun(rank) | {"SLURM_JOB_ID": job}
        run_python("import pyittbind; pyittbind.marker('m')", cwd=tmp_path, env=env)
        return warnings(tmp_path / "t")

    assert warnings_after(1, 0) == warnings_after(1, 1) == []
    assert "2 jobs" in warnings_after(2, 0)[0]


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_pool_that_serves_two_recordings_is_named_in_both(tmp_path, method):
    source = f"""{HELPERS}
        def work(name): itt.marker(name)
        if __name__ == "__main__":
            context = multiprocessing.get_context({method!r})
            with itt.record("first"):
                pool = context.Pool(1)
                pool.apply(work, ["first"])
            with itt.record("second"):
                pool.apply(work, ["second"])
            pool.terminate()
            with itt.record("healthy"), context.Pool(1) as pool:
                pool.apply(work, ["healthy"])
    """
    run_python(source, cwd=tmp_path)
    [outlived], [missing] = warnings(tmp_path / "first"), warnings(tmp_path / "second")
    assert "outlived" in outlived and "missing" in missing
    assert (markers(tmp_path / "healthy"), warnings(tmp_path / "healthy")) == ({"healthy": 1}, [])


def test_an_older_child_that_cannot_annotate_is_no_cause_for_a_warning(tmp_path):
    source = f"""{HELPERS}
        command = [sys.executable, "-c", "print(flush=True); input()"]
        helper = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        helper.stdout.readline()
        with itt.record("t"): itt.marker("m")
        helper.communicate(b"\\n")
    """
    assert (run_python(source, cwd=tmp_path).stderr, warnings(tmp_path / "t")) == ("", [])


@pytest.mark.parametrize("preload", [[], ["pyittbind"]])
def test_a_fork_servers_later_workers_stay_out_of_a_stopped_recording(tmp_path, preload):
    source = f"""{HELPERS}
        def mark(name):
            with itt.record(name), itt.record(): itt.marker(name)
        def work(name):
            with multiprocessing.get_context("forkserver").Pool(1) as pool:
                pool.apply(mark, [name])
        if __name__ == "__main__":
            multiprocessing.set_forkserver_preload({preload})
            with itt.record("t"): work("during")
            work("after")
    """
    run_python(source, cwd=tmp_path)
    assert (markers(tmp_path / "t"), warnings(tmp_path / "t")) == ({"during": 1}, [])
    assert markers(tmp_path / "after") == {"after": 1}


def test_set_output_never_makes_two_recordings_write_into_one_folder(tmp_path):
    source = """
        import pyittbind as itt
        with itt.record("outer"), itt.record("inner"):
            itt.set_output("outer")
            itt.marker("m")
    """
    assert "set_output() does nothing" in run_python(source, cwd=tmp_path).stderr
    assert markers(tmp_path / "outer") == markers(tmp_path / "inner") == {"m": 1}


def test_a_slow_rank_keeps_only_its_last_round(tmp_path):
    source = """
        for turn in "123":
            with itt.record("t", overwrite=True), itt.task(turn): pass
    """
    job = {"WORLD_SIZE": 2, "TORCHELASTIC_ERROR_FILE": "/agent/attempt_0/0/error.json"}
    for rank in (0, 1):
        run([sys.executable, script(tmp_path, source)], cwd=tmp_path, env=job | {"RANK": rank})
    assert ranks(tmp_path / "t") == [(0, "3"), (1, "3")]


@pytest.mark.parametrize("arguments", ["", "'pyittbind-trace-2', overwrite=True"])
def test_a_script_that_is_run_again_with_more_ranks_is_another_job(tmp_path, arguments):
    source = f"""{HELPERS}
        os.environ.update(MASTER_ADDR="localhost", MASTER_PORT="1")
        def work(rank):
            itt.set_rank(rank)
            with itt.record({arguments}), itt.task(sys.argv[1]): pass
        if __name__ == "__main__":
            for rank in reversed(range(int(sys.argv[1]))):
                worker = multiprocessing.Process(target=work, args=[rank])
                worker.start(), worker.join()
    """
    for size in ("2", "3"):
        run_python(source, size, cwd=tmp_path)
    assert ranks(tmp_path / "pyittbind-trace-2") == [(0, "3"), (1, "3"), (2, "3")]


def test_a_lightning_workers_part_ends_with_its_own_block(tmp_path):
    source = f"""{HELPERS}
        with itt.record("t"):
            if "LOCAL_RANK" not in os.environ:
                os.environ.update(NODE_RANK="0", LOCAL_RANK="0", WORLD_SIZE="2")
                subprocess.run([sys.executable, __file__], env=os.environ | dict(LOCAL_RANK="1"))
            itt.marker("inside")
        itt.marker("after")
    """
    run_python(source, cwd=tmp_path)
    assert markers(tmp_path / "t") == {"inside": 2}
