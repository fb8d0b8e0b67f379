"""`run` outside and inside launchers. Open MPI and torchrun are real; srun is its variables."""

import socket
import sys

import pytest

from cli.support import PYITTBIND, one_task, only_line, script, started
from harness import need_modules, need_program, run, run_cli
from pyittbind import trace

ON_LOOPBACK = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_btl": "self",
    "GLOO_SOCKET_IFNAME": "lo",
}


def mpirun(*command):
    return [need_program("mpirun"), "--oversubscribe", "-H", "localhost:3", "-n", "3", *command]


def torchrun(*command, port=None, restarts=0):
    need_modules("torch")
    return [
        *(sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--no-python"),
        *("--master-addr=127.0.0.1", f"--master-port={port or free_port()}"),
        *("--local-addr=127.0.0.1", f"--max-restarts={restarts}", *command),
    ]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def srun(rank, *, step=0):
    return {
        "SLURM_PROCID": rank,
        "SLURM_STEP_NUM_TASKS": 2,
        "SLURM_JOB_ID": 77,
        "SLURM_STEP_ID": step,
    }


def ranks(folder):
    return sorted((task.rank, task.name) for task in trace.open(folder).tasks())


@pytest.mark.parametrize(("launcher", "size"), [(mpirun, 3), (torchrun, 2)])
@pytest.mark.extras
def test_run_outside_the_launcher(tmp_path, launcher, size):
    command = launcher(sys.executable, one_task(tmp_path), "work")
    run_cli("run", "-o", "out", "--", *command, cwd=tmp_path, env=ON_LOOPBACK)
    assert ranks(tmp_path / "out") == [(rank, "work") for rank in range(size)]
    assert {task.host for task in trace.open(tmp_path / "out").tasks()} == {socket.gethostname()}


@pytest.mark.extras
def test_run_inside_mpirun(tmp_path):
    def launch(*options, task, status=0):
        command = mpirun(*PYITTBIND, "run", *options, one_task(tmp_path), task)
        return run(command, cwd=tmp_path, env=ON_LOOPBACK, status=status)

    folder = tmp_path / "pyittbind-trace"
    assert launch(task="old").stderr.count("pyittbind view") == 1
    assert (folder / "timeline.pftrace").exists()
    assert "already holds a recording" in launch("-o", folder, task="new", status=1).stderr
    launch(task="next")
    assert ranks(folder) == [(0, "old"), (1, "old"), (2, "old")]
    assert ranks(tmp_path / "pyittbind-trace-2") == [(0, "next"), (1, "next"), (2, "next")]
    launch("--overwrite", task="new")
    assert ranks(folder) == [(0, "new"), (1, "new"), (2, "new")]


@pytest.mark.extras
def test_run_inside_torchrun_survives_a_restart_but_refuses_the_next_job(tmp_path):
    name = script(
        tmp_path,
        """
        attempt = os.environ["TORCHELASTIC_RESTART_COUNT"]
        with itt.task(f"attempt {attempt}"): pass
        sys.exit(attempt == "0" and os.environ["RANK"] == "1")
        """,
    )
    command = torchrun(*PYITTBIND, "run", "-o", "out", name, restarts=1)
    run(command, cwd=tmp_path, env=ON_LOOPBACK)
    recorded = ranks(tmp_path / "out")
    assert {(1, "attempt 0"), (0, "attempt 1"), (1, "attempt 1")} <= set(recorded)

    again = run(command, cwd=tmp_path, env=ON_LOOPBACK, status=1)
    assert "already holds a recording" in again.stderr
    assert ranks(tmp_path / "out") == recorded


def test_a_late_rank_joins_and_writes_the_timeline(tmp_path):
    arguments = ["run", "-o", "out", one_task(tmp_path), "work"]
    early = run_cli(*arguments, cwd=tmp_path, env=srun(1))
    assert "1 of 2 ranks" in only_line(early)

    for intruder in (srun(0, step=1), srun(1), {}):
        refused = run_cli(*arguments, cwd=tmp_path, env=intruder, status=1)
        assert "already holds a recording" in only_line(refused)

    assert "pyittbind view" in run_cli(*arguments, cwd=tmp_path, env=srun(0)).stderr
    assert ranks(tmp_path / "out") == [(0, "work"), (1, "work")]


def test_overwrite_spares_the_ranks_that_came_first(tmp_path):
    run_cli("run", "-o", "out", one_task(tmp_path), "old", cwd=tmp_path)
    name = script(tmp_path, "with itt.task('new'): print(flush=True); sys.stdin.read()")
    arguments = ["run", "-o", "out", "--overwrite", name]
    with started(*arguments, cwd=tmp_path, env=srun(0)) as first:
        first.stdout.readline()
        assert run_cli(*arguments, cwd=tmp_path, env=srun(1), input="").stderr == ""
        assert "pyittbind view" in first.communicate()[1]
    assert ranks(tmp_path / "out") == [(0, "new"), (1, "new")]


def test_a_batch_script_is_not_a_rank(tmp_path):
    sbatch = {"SLURM_PROCID": 0, "SLURM_NTASKS": 8, "SLURM_JOB_ID": 77}
    arguments = ["-o", "out", one_task(tmp_path)]
    assert "pyittbind view" in run_cli("run", *arguments, "a", cwd=tmp_path, env=sbatch).stderr
    run_cli("run", *arguments, "b", cwd=tmp_path, env=sbatch, status=1)
    run_cli("run", "--overwrite", *arguments, "c", cwd=tmp_path, env=sbatch)
    assert ranks(tmp_path / "out") == [(0, "c")]


@pytest.mark.parametrize(
    "shell",
    [
        {"SLURM_PROCID": 0, "SLURM_NTASKS": 8, "SLURM_JOB_ID": 77},
        srun(0) | {"SLURM_PTY_PORT": 4000, "SLURM_TASK_PID": 1},
        srun(0) | {"SLURM_PTY_PORT": 4000, "PMIX_RANK": 0, "PMIX_NAMESPACE": "slurm.pmix.77.0"},
    ],
    ids=["sbatch", "srun --pty", "with PMIx"],
)
def test_each_run_in_a_shell_of_an_allocation_concludes(tmp_path, shell):
    name = one_task(tmp_path)
    for task, flags in (("first", []), ("second", ["--overwrite"]), ("third", ["--append"])):
        result = run_cli("run", "-o", "out", *flags, name, task, cwd=tmp_path, env=shell)
        assert task in result.stderr
        assert task.encode() in (tmp_path / "out" / "timeline.pftrace").read_bytes()
    assert [task for _, task in ranks(tmp_path / "out")] == ["second", "third"]
    assert not trace.open(tmp_path / "out").warnings


def test_a_step_that_such_a_shell_starts_is_still_one_job(tmp_path):
    name = script(tmp_path, "with itt.task('work'): print(flush=True); sys.stdin.read()")
    arguments, inherited = ["run", "-o", "out", name], {"SLURM_PTY_PORT": 4000}
    with started(*arguments, cwd=tmp_path, env=srun(0) | inherited) as first:
        first.stdout.readline()
        assert not run_cli(*arguments, cwd=tmp_path, env=srun(1) | inherited, input="").stderr
        assert "pyittbind view" in first.communicate()[1]
    assert ranks(tmp_path / "out") == [(0, "work"), (1, "work")]


def test_appending_concludes_again_when_the_number_of_ranks_is_unknown(tmp_path):
    for task in ("first", "second"):
        arguments = ["run", "-o", "out", "--append", one_task(tmp_path), task]
        assert task in run_cli(*arguments, cwd=tmp_path, env={"RANK": 0}).stderr
