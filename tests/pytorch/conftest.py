import functools
import sys
from pathlib import Path

import pytest

import harness
from pyittbind import trace

PROGRAMS = Path(__file__).with_name("programs")


@pytest.fixture(scope="session")
def recorded(tmp_path_factory):
    """Opens the trace of one function of a program. Each program runs once, with all of them."""
    harness.need_modules("torch")

    @functools.cache
    def run(program):
        folder = tmp_path_factory.mktemp(program)
        harness.run([sys.executable, PROGRAMS / f"{program}.py"], cwd=folder, timeout=600)
        return folder

    return lambda program, function: trace.open(run(program) / function)
