"""Which launcher the collector takes a process's rank from."""

import pytest

TORCHRUN = "RANK WORLD_SIZE TORCHELASTIC_RUN_ID MASTER_ADDR MASTER_PORT"
SRUN = "SLURM_PROCID SLURM_STEP_NUM_TASKS SLURM_JOB_ID SLURM_STEP_ID"


@pytest.mark.parametrize(
    ("variables", "names"),
    [
        ({}, ""),
        ({"SLURM_PROCID": 3}, SRUN),
        ({"SLURM_PROCID": 3, "RANK": 0}, TORCHRUN),
        ({"SLURM_PROCID": 3, "RANK": "first"}, SRUN),
        ({"PMI_RANK": -1}, ""),
    ],
)
def test_the_innermost_launcher_with_a_rank_is_named(packed, variables, names):
    assert packed.run("launcher", **variables).stdout.split() == names.split()


def test_asking_for_the_launcher_does_not_start_the_collector(packed):
    assert packed.run("launcher", RANK=0, INTEL_SEA_VERBOSE=1).stderr == ""
