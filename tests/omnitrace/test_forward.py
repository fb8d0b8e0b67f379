"""Forwarding ITT's tasks and markers to AMD's profilers."""

import shutil
from pathlib import Path

import pytest

import harness
from api.support import outline
from omnitrace.libraries import AMD
from pyittbind import trace
from pyittbind.omnitrace import _files

WORK = """
with itt.task("outer"):
    itt.marker("mark")
    with itt.task("inner", domain="other"):
        pass
"""
AS_REGIONS = ["push outer", "push mark", "pop mark", "push inner", "pop inner", "pop outer"]
AS_RANGES = ["roctx push outer", "roctx mark mark", "roctx push inner", "roctx pop", "roctx pop"]


@pytest.fixture
def forwarding(tmp_path):
    def variables(target, **more):
        rocm = {"ROCM_PATH": tmp_path / "no-rocm"}
        return (
            harness.recording_to(tmp_path / "trace") | {"PYITTBIND_FORWARD": target} | rocm | more
        )

    return variables


def rocm_path(libraries):
    return Path(libraries.roctx()).parent.parent


@pytest.mark.parametrize("generation", AMD)
def test_to_the_loaded_user_library(python, forwarding, tmp_path, generation):
    env = forwarding("rocprof-sys" if generation == "E" else "omnitrace")
    result = python(f"client.bind_runtime()\n{WORK}", kind=generation, env=env)
    assert result.stdout.splitlines() == AS_REGIONS
    assert outline(trace.open(tmp_path / "trace")) == ["outer", " inner"]


@pytest.mark.parametrize("file", ["librocprofiler-sdk-roctx.so.1", "libroctx64.so.4"])
def test_to_the_loaded_roctx(python, libraries, forwarding, file):
    result = python(f"ctypes.CDLL({libraries.roctx(file)!r})\n{WORK}", env=forwarding("auto"))
    assert result.stdout.splitlines() == AS_RANGES


@pytest.mark.parametrize(("target", "expected"), [("auto", AS_REGIONS), ("roctx", AS_RANGES)])
def test_with_both_there(python, libraries, forwarding, target, expected):
    env = forwarding(target, ROCM_PATH=rocm_path(libraries))
    result = python(f"client.bind_runtime()\n{WORK}", kind="D", env=env)
    assert result.stdout.splitlines() == expected


@pytest.mark.extras
def test_another_librarys_tasks(python, forwarding):
    harness.need_modules("ittapi")
    source = 'import ittapi\nclient.bind_runtime()\nwith ittapi.task("theirs"): pass'
    result = python(source, kind="D", env=forwarding("auto"))
    assert result.stdout.splitlines() == ["push theirs", "pop theirs"]


CROSSING = """
itt.task_begin("a", domain="one"), itt.task_begin("b", domain="two")
itt.task_end(domain="one"), itt.task_end(domain="two")
itt.task_begin("earlier", timestamp=1), itt.task_end(timestamp=2)
first, second = itt.task_begin_overlapped("x"), itt.region_begin("y")
thread = threading.Thread(target=first.end)
thread.start(), thread.join(), second.end()
"""


def test_tasks_that_do_not_nest_to_roctx(python, libraries, forwarding):
    result = python(CROSSING, env=forwarding("roctx", ROCM_PATH=rocm_path(libraries)))
    assert result.stdout.replace("roctx ", "").splitlines() == [
        *("push a", "push b", "pop", "pop", "push b", "pop"),
        *("start x as 1", "start y as 2", "stop 1", "stop 2"),
    ]


def test_tasks_that_do_not_nest_to_omnitrace(python, forwarding):
    source = f"client.bind_runtime()\n{CROSSING}"
    result = python(source, kind="D", env=forwarding("omnitrace"), quiet=False)
    assert result.stdout.splitlines() == [
        *("push a", "push b", "pop a", "pop b"),
        *("push x", "push y", "pop x", "pop y"),
    ]
    assert result.stderr.count("ended on another thread") == 1


def test_a_recording_that_ends_inside_a_task_leaves_amds_stack_balanced(python):
    result = python(
        """
        client.bind_runtime()
        itt.task_begin("before")
        with itt.record("trace", forward="omnitrace"):
            itt.task_end(), itt.task_begin("open")
        itt.task_end()
        """,
        kind="D",
    )
    assert result.stdout.splitlines() == ["push open", "pop open"]


def test_both_directions_do_not_loop(python, forwarding, tmp_path):
    result = python(
        """
        omnitrace.configure(push_region=print, pop_region=lambda name: None, chain=True)
        with itt.task("task"):
            play("+region -region")
        """,
        env=forwarding("omnitrace"),
    )
    assert result.stdout.split() == ["task", "region"]
    assert outline(trace.open(tmp_path / "trace")) == ["task", " region"]


@pytest.mark.parametrize("kind", ["omnitrace-user", "D"])
def test_regions_reach_roctx_through_both_bridges(python, libraries, forwarding, tmp_path, kind):
    env = forwarding("auto", ROCM_PATH=rocm_path(libraries), **_files.bridge_variables({}))
    result = python('with itt.task("task"): play("+region -region")', kind=kind, env=env)
    assert result.stdout.splitlines() == [
        "roctx push task",
        "roctx push region",
        *["roctx pop"] * 2,
    ]
    assert outline(trace.open(tmp_path / "trace")) == ["task", " region"]


def test_nothing_to_forward_to_warns_once(python, forwarding, tmp_path):
    result = python(WORK, env=forwarding("omnitrace"), quiet=False)
    assert result.stderr.count("no omnitrace or rocprof-sys user library") == 1
    recorded = trace.open(tmp_path / "trace")
    assert outline(recorded) == ["outer", " inner"] and len(recorded.warnings) == 1


def test_auto_names_every_missing_tool(python, forwarding):
    result = python(WORK, env=forwarding("auto"), quiet=False)
    (warning,) = result.stderr.splitlines()
    assert warning.endswith("with callbacks is loaded and ROCTx is not found (set ROCM_PATH)")


def test_a_collector_without_our_omnitrace_library_warns_once(python, forwarding, tmp_path):
    env = forwarding("auto", INTEL_LIBITTNOTIFY64=shutil.copy(harness.COLLECTOR, tmp_path))
    (warning,) = python(WORK, env=env, quiet=False).stderr.splitlines()
    assert warning.endswith("must be beside the collector")
