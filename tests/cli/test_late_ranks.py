"""Ranks that become known after a process has started, and what `--by rank` says without them."""

import sys

import pytest

from cli.support import script
from cli.test_ranks import ON_LOOPBACK, mpirun, ranks
from harness import need_modules, recording_to, run, run_cli, run_python
from pyittbind import trace

ONE_TASK_STEP = {"SLURM_PROCID": 0, "SLURM_STEP_NUM_TASKS": 1, "SLURM_STEP_ID": 0}
OUTPUTS = [recording_to("out"), recording_to("") | {"INTEL_SEA_SAVE_TO": "out/pid"}]


def record(folder, body, **env):
    run([sys.executable, script(folder, body)], cwd=folder, env=recording_to("out") | env)
    return ranks(folder / "out")


def doubts(folder):
    return trace.open(folder).report(by="rank")["warnings"]


@pytest.mark.parametrize("outer", [{}, ONE_TASK_STEP], ids=["alone", "srun"])
def test_a_script_that_starts_its_own_ranks_as_lightning_does(tmp_path, outer):
    body = """
        import subprocess
        with itt.task("start"): pass
        if "LOCAL_RANK" not in os.environ:
            os.environ.update(NODE_RANK="0", LOCAL_RANK="0", WORLD_SIZE="2")
            subprocess.run([sys.executable, __file__], env=os.environ | {"LOCAL_RANK": "1"})
    """
    assert record(tmp_path, body, **outer) == [(0, "start"), (1, "start")]
    assert not doubts(tmp_path / "out")


@pytest.mark.parametrize("output", OUTPUTS, ids=["packed", "sea"])
def test_a_variable_that_is_set_late_counts_even_after_a_kill(tmp_path, output):
    source = """
        import os, pyittbind as itt
        with itt.task("early"): pass
        os.environ["RANK"] = "5"
        os.kill(os.getpid(), 9)
    """
    run_python(source, cwd=tmp_path, env=output, status=-9)
    assert ranks(tmp_path / "out") == [(5, "early")]


def test_ranks_that_are_set_for_children_are_not_the_parents(tmp_path):
    name = script(
        tmp_path,
        """
        itt.task_begin("parent")
        for rank in "01":
            os.environ["RANK"] = rank
            if not os.fork():
                itt.task_begin("child")
                os._exit(0)
            os.wait()
        """,
    )
    run([sys.executable, name], cwd=tmp_path, env=recording_to("out"))
    found = {(task.rank, task.name) for task in trace.open(tmp_path / "out").tasks()}
    assert found == {(None, "parent"), (0, "child"), (1, "child")}


def test_a_named_rank_beats_the_launcher_and_reaches_children(tmp_path):
    body = """
        import subprocess
        def child(name, **env):
            source = f"import pyittbind as itt; itt.task_begin({name!r})"
            subprocess.run([sys.executable, "-c", source], env=os.environ | env)
        with itt.task("early"): pass
        itt.set_rank(7)
        child("helper")
        child("launched", RANK="3")
        if not os.fork():
            itt.task_begin("forked")
            os._exit(0)
        os.wait()
    """
    expected = [(3, "launched"), (7, "early"), (7, "forked"), (7, "helper")]
    assert record(tmp_path, body, RANK=1, WORLD_SIZE=4) == expected


def test_a_rank_can_be_named_before_there_is_a_collector(tmp_path):
    source = """
        import pyittbind as itt
        itt.set_rank(2)
        for bad, error in ((-1, ValueError), (2**31, ValueError), ("1", TypeError)):
            try:
                itt.set_rank(bad)
            except error:
                print("refused")
        with itt.record("out"), itt.task("work"): pass
    """
    assert run_python(source, cwd=tmp_path).stdout.split() == ["refused"] * 3
    assert ranks(tmp_path / "out") == [(2, "work")]


@pytest.mark.parametrize(
    ("processes", "reason"),
    [
        ([{}], "no process has a rank"),
        ([{"SLURM_PROCID": 0}] * 2, "2 processes all have rank 0"),
        ([{"RANK": 0}, {}, {}], "2 of 3 processes have no rank"),
        ([{"RANK": 0}, {"RANK": 1}, {"RANK": 1}, {}], None),
    ],
)
def test_by_rank_says_when_it_cannot_tell_ranks_apart(tmp_path, processes, reason):
    for env in processes:
        run_python("import pyittbind as i; i.marker('m')", cwd=tmp_path, env=OUTPUTS[0] | env)
    assert [reason in doubt for doubt in doubts(tmp_path / "out")] == [True] * bool(reason)
    assert not trace.open(tmp_path / "out").report()["warnings"]


@pytest.mark.extras
@pytest.mark.parametrize("annotated", [True, False], ids=["record", "run --torch"])
def test_torch_distributed_gives_the_ranks_of_spawned_workers(tmp_path, annotated):
    need_modules("torch")
    (tmp_path / "train.py").write_text(
        f"""
{"import pyittbind as itt; itt.preload()" * annotated}
import os, torch
from torch.distributed import destroy_process_group, init_process_group

def work(index):
    {"itt.record('out'); itt.task_begin('aten::sin')" if annotated else "torch.ones(1).sin()"}
    store = "file://" + os.path.abspath("store")
    init_process_group("gloo", init_method=store, rank=1 - index, world_size=2)
    torch.distributed.barrier()
    destroy_process_group()

if __name__ == "__main__":
    torch.multiprocessing.start_processes(work, nprocs=2, start_method="fork")
"""
    )
    env = ON_LOOPBACK | ONE_TASK_STEP
    if annotated:
        run([sys.executable, "train.py"], cwd=tmp_path, env=env)
    else:
        run_cli("run", "-q", "--torch", "-o", "out", "train.py", cwd=tmp_path, env=env)
    tasks = trace.open(tmp_path / "out").select(name="aten::sin").tasks()
    assert sorted(task.rank for task in tasks) == [0, 1]


@pytest.mark.extras
@pytest.mark.parametrize("starts_itself", [True, False])
def test_mpi4py_corrects_the_rank_that_the_variables_give(tmp_path, starts_itself):
    need_modules("mpi4py")
    name = script(
        tmp_path,
        f"""
        with itt.task("early"): pass
        import mpi4py
        mpi4py.rc.initialize = {starts_itself}
        from mpi4py import MPI
        if not MPI.Is_initialized():
            MPI.Init()
        MPI.Finalize()
        """,
    )
    env = ON_LOOPBACK | recording_to("out") | {"OMPI_MCA_btl": "^tcp", "RANK": 0, "WORLD_SIZE": 1}
    run(mpirun(sys.executable, name), cwd=tmp_path, env=env)
    assert ranks(tmp_path / "out") == [(0, "early"), (1, "early"), (2, "early")]
