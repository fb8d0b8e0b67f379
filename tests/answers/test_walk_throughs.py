"""The commands of docs/answers.md print what the page shows, but for the figures."""

import os
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from cli.test_ranks import ON_LOOPBACK, free_port, mpirun
from harness import ROOT, environment, need_modules, run, run_cli
from pyittbind import trace

PAGE = (ROOT / "docs" / "answers.md").read_text(encoding="utf-8")
SLOW, HUNG, SERVICE = (
    [part.splitlines() for part in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]]
    for block in re.findall(r"```console\n(.*?)```", PAGE, re.DOTALL)
)
pytestmark = pytest.mark.slow


@pytest.fixture
def env(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    torchrun = {
        "PET_MASTER_ADDR": "127.0.0.1",
        "PET_LOCAL_ADDR": "127.0.0.1",
        "PET_MASTER_PORT": free_port(),
    }
    return ON_LOOPBACK | torchrun | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}


def without_figures(line):
    return " ".join(re.sub(r"[\d.]+ ?(m?s\b|%)|step=\d+", "#", line).split())


def check(commands, folder, env):
    for command, *shown in commands:
        printed = run(shlex.split(command), cwd=folder, env=env).stdout.splitlines()
        assert set(map(without_figures, shown)) <= set(map(without_figures, printed)), printed


@pytest.mark.extras
def test_a_slow_training_job(tmp_path, env):
    need_modules("torch")
    summary = run(shlex.split(SLOW[0][0]), cwd=tmp_path, env=env).stderr
    assert without_figures(SLOW[1][1]) in map(without_figures, summary.splitlines())
    check(SLOW[1:], tmp_path, env)


@pytest.mark.extras
def test_a_hung_one_while_it_hangs_and_after_it_has_been_killed(tmp_path, env):
    need_modules("torch")
    command = shlex.split(HUNG[0][0])
    with subprocess.Popen(
        command, cwd=tmp_path, env=environment(**env), stdout=subprocess.PIPE
    ) as job:
        try:
            assert job.stdout.readline() == b"Rank 1 is stuck now.\n"
            time.sleep(3)
            check(HUNG[1:], tmp_path, env)
        finally:
            job.kill()
            # torchrun gives each rank a session of its own.
            for process in trace.open(tmp_path / "hung").processes:
                os.kill(process.pid, signal.SIGKILL)
    while (
        "has not reached"
        in (found := trace.open(tmp_path / "hung").explain()["findings"][0])["text"]
    ):
        time.sleep(0.1)
    assert (found["rank"], found["steps"], found["state"]) == (1, [5], "stuck"), found["text"]
    assert found["stack"][0] == "read_shard (hung_training.py:12)"


def test_a_slow_service(tmp_path, env):
    check(SERVICE, tmp_path, env)


@pytest.mark.extras
def test_an_mpi_program_that_annotates_its_waits(tmp_path):
    need_modules("mpi4py")
    (loop,) = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    (tmp_path / "solver.py").write_text(
        "import time, pyittbind as itt\n"
        "from mpi4py import MPI\n"
        "comm, steps, residual = MPI.COMM_WORLD, 12, 1\n"
        "@itt.task\n"
        "def solve(): time.sleep(0.41 if (comm.rank, step) == (2, 6) else 0.01)\n"
        f"{loop}"
    )
    env = ON_LOOPBACK | {"OMPI_MCA_btl": "^tcp"}
    run_cli("run", "-o", "out", "--", *mpirun(sys.executable, "solver.py"), cwd=tmp_path, env=env)
    (found,) = trace.open(tmp_path / "out").explain()["findings"]
    assert (found["rank"], found["steps"]) == (2, [6]) and "'solve'" in found["text"]
    assert found["lost_ns"] == pytest.approx(0.4e9, rel=0.15)
