"""Every test of the annotations runs twice: with the accelerator, and through ctypes alone."""

import textwrap
from pathlib import Path

import pytest

import harness
from pyittbind import trace
from pyittbind._attach import _accelerator, _loader


class Programs:
    """Runs a script that has `pyittbind` imported as `itt`."""

    def __init__(self, folder, variables, foreign_collector):
        self.folder = folder
        self.variables = variables
        self.foreign_collector = foreign_collector

    def run(self, source, *arguments, env=None, quiet=True):
        script = "import pyittbind as itt\n" + textwrap.dedent(source)
        env = self.variables | (env or {})
        result = harness.run_python(script, *arguments, cwd=self.folder, env=env)
        assert not (quiet and result.stderr), result.stderr
        return result

    def record(self, source, *arguments, env=None, **options):
        """The trace of a run under our collector."""
        output = self.folder / "trace"
        self.run(source, *arguments, env=harness.recording_to(output) | (env or {}), **options)
        return trace.open(output)

    def foreign(self, source, env=None, lacks=(), keep=()):
        """The calls that the foreign collector received, but for thread names and ids."""
        if _loader.find_static_part().route != "built":
            harness.need_modules(harness.ITT_WHEEL)
        log = self.folder / "calls.log"
        variables = {
            "INTEL_LIBITTNOTIFY64": self.foreign_collector,
            "FOREIGN_LOG": log,
            "FOREIGN_LACKS": f",{','.join(lacks)},",
        }
        self.run(source, env=variables | (env or {}))
        left_out = {"thread_set_name", "id_create", "id_destroy"} - set(keep)
        calls = [line.split("\t") for line in log.read_text(encoding="utf-8").splitlines()]
        return [" ".join(call) for call in calls if call[0] not in left_out]


@pytest.fixture(scope="session")
def foreign_collector(tmp_path_factory):
    source = Path(__file__).with_name("foreign_collector.c")
    library = tmp_path_factory.mktemp("foreign") / "libforeign.so"
    return harness.compile_native(source, library, "-shared", "-fPIC")


@pytest.fixture(params=["accelerated", "ctypes"])
def programs(request, tmp_path, foreign_collector):
    if request.param == "ctypes":
        return Programs(tmp_path, {"PYITTBIND_NO_SPEEDUPS": 1}, foreign_collector)
    if not _accelerator.available:
        harness.unavailable("needs the accelerator")
    return Programs(tmp_path, {}, foreign_collector)


@pytest.fixture
def program(tmp_path, foreign_collector):
    """For what the accelerator has no part in."""
    return Programs(tmp_path, {}, foreign_collector)
