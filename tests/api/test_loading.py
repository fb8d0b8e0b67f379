"""The three routes to a collector, and what `status()` says."""

import json
import os
import shutil
import sys
import textwrap
from pathlib import Path

import pytest

import harness
from api.support import outline

STATUS = """
    import dataclasses, json
    with itt.task("a"):
        pass
    print(json.dumps(dataclasses.asdict(itt.status())))
"""
CALLS = ["task_begin python a 0 0", "task_end python"]


def build_static_part(folder, *options, env=None):
    cmake = shutil.which("cmake", path=Path(sys.executable).parent) or harness.need_program("cmake")
    source = harness.ROOT / "vendor" / "ittnotify"
    harness.run([cmake, f"-S{source}", "-Bbuild", *options], cwd=folder, env=env)
    harness.run([cmake, "--build", "build"], cwd=folder)
    return folder / "build" / "libpyittbind-ittnotify.so"


def test_without_the_variable_nothing_is_attached(programs):
    status = json.loads(programs.run(STATUS).stdout)
    assert (status["attached"], status["collector"]) == (False, None)
    assert status["reason"] == "INTEL_LIBITTNOTIFY64 is not set"
    assert status["accelerator"] == ("PYITTBIND_NO_SPEEDUPS" not in programs.variables)


@pytest.mark.parametrize(
    ("named", "cause"),
    [("/no/such.so", "missing"), ("libm.so.6", "not a collector"), (__file__, "not a collector")],
    ids=["missing", "library", "text"],
)
def test_a_bad_collector_warns_once_and_the_program_runs(program, named, cause):
    result = program.run(STATUS, env={"INTEL_LIBITTNOTIFY64": named}, quiet=False)
    status = json.loads(result.stdout)
    assert not status["attached"]
    assert cause in status["reason"] and named in status["reason"]
    assert result.stderr == f"pyittbind: {status['reason']}; annotations are off\n"


@pytest.mark.extras
@pytest.mark.parametrize("wheel", ["ittapi", "pyitt"])
def test_a_wheel_carries_calls_to_a_foreign_collector(programs, wheel):
    harness.need_modules(wheel)
    check = f"""
        import sys
        with itt.task("a"):
            status = itt.status()
        assert (status.route, status.own_collector) == ({wheel!r}, False), status
        assert status.collector == {str(programs.foreign_collector)!r}
        assert {wheel!r} in status.static_part and {wheel!r} not in sys.modules
    """
    assert programs.foreign(check, env={"PYITTBIND_STATIC_PART": wheel}) == CALLS


@pytest.mark.parametrize("found_as", ["package", "sdk"])
def test_a_built_static_part_carries_calls_to_either_collector(program, found_as):
    sdk, folder = harness.need_itt_sdk(), program.folder
    if found_as == "package":
        library = build_static_part(folder, f"-DCMAKE_PREFIX_PATH={sdk}")
    else:
        (folder / "vtune/sdk/lib64").mkdir(parents=True)
        shutil.copy(sdk / "lib/libittnotify.a", folder / "vtune/sdk/lib64")
        no_package = "-DCMAKE_DISABLE_FIND_PACKAGE_ittapi=ON"
        library = build_static_part(
            folder, no_package, env={"VTUNE_PROFILER_DIR": folder / "vtune"}
        )
    check = f"""
        with itt.task("a"):
            status = itt.status()
        assert (status.route, status.static_part) == ("built", {str(library)!r}), status
    """
    assert program.foreign(check, env={"PYITTBIND_STATIC_PART": library}) == CALLS
    assert outline(program.record(check, env={"PYITTBIND_STATIC_PART": library})) == ["a"]


def test_without_a_static_part_our_collector_is_bound_directly(programs):
    source = """
        with itt.task("a"):
            assert (itt.status().route, itt.status().own_collector) == ("direct", True)
    """
    assert outline(programs.record(source, env={"PYITTBIND_STATIC_PART": "none"})) == ["a"]


def test_without_a_static_part_a_foreign_collector_is_not_replaced(program):
    env = {"PYITTBIND_STATIC_PART": "none", "INTEL_LIBITTNOTIFY64": program.foreign_collector}
    result = program.run(STATUS, env=env, quiet=False)
    assert not json.loads(result.stdout)["attached"]
    assert "no static part" in result.stderr


def test_recording_under_a_foreign_collector_is_refused(program):
    source = f"""
        try:
            with itt.record("trace"):
                raise SystemExit("recorded")
        except itt.Error as error:
            assert {str(program.foreign_collector)!r} in str(error)
        with itt.task("a"):
            pass
    """
    assert program.foreign(source) == CALLS


@pytest.mark.extras
@pytest.mark.parametrize("wheel", ["ittapi", "pyitt"])
def test_the_static_part_is_shared_with_its_wheel_until_the_very_end(programs, wheel):
    harness.need_modules(wheel)
    source = f"""
        import sys
        import {wheel}

        class Late:
            def __del__(self, task=itt.task):
                with task("a"):
                    pass

        with {wheel}.task("theirs"), itt.task("ours"):
            pass

        # A module that outlives `sys.modules` is emptied after the unreferenced ones are gone.
        sys.survivor = sys.modules["survivor"] = type(sys)("survivor")
        sys.survivor.late = Late()
        del {wheel}
    """
    calls = programs.foreign(source, env={"PYITTBIND_STATIC_PART": wheel})
    assert calls[-2:] == CALLS and f"task_begin {wheel} theirs 0 0" in calls


def test_importing_loads_nothing_heavy(programs):
    source = """
        import sys
        before = set(sys.modules)
        import pyittbind as itt
        with itt.task("a") as task, itt.region("r"):
            task.annotate(n=1)
            itt.Counter("c").set(1)
        print(*set(sys.modules) - before)
        assert "libpyittbind" not in open("/proc/self/maps").read()
    """
    # Without `site`, whose .pth files may already have imported anything.
    package = Path(harness.COLLECTOR).parents[2]
    env = programs.variables | {"PYTHONPATH": package}
    script = textwrap.dedent(source)
    loaded = harness.run([sys.executable, "-S", "-c", script], cwd=programs.folder, env=env)
    heavy = {"ctypes", "typing", "inspect", "functools", "threading", "enum", "pathlib", "numpy"}
    assert not heavy & set(loaded.stdout.split())
    assert not any(name.startswith("pyittbind.trace.") for name in loaded.stdout.split())
    assert os.listdir(programs.folder) == []


def test_without_a_collector_names_take_no_memory(programs):
    programs.run("""
        import tracemalloc
        tracemalloc.start()
        for number in range(3000):
            name = f"name {number}"
            with itt.task(name, domain=name) as task, itt.region(name), itt.event(name):
                task.annotate(**{name: name})
            itt.task_begin(name)
            itt.task_begin_overlapped(name)
            itt.marker(name)
            itt.Counter(name).add(1)
        assert tracemalloc.get_traced_memory()[0] < 50_000, tracemalloc.get_traced_memory()
    """)


def test_every_public_name_exists(program):
    program.run("""
        assert all(getattr(itt, name) for name in itt.__all__)
        assert {name for name in dir(itt) if name[0] != "_"} == {
            *itt.__all__,
            "load_ipython_extension",
        }
        assert not hasattr(itt, "no_such_name")
    """)


@pytest.mark.parametrize(
    "first_use",
    [
        "class Mine(Recording): pass",
        "class Mine(Subscription): pass",
        "assert type(record) is type(status) is types.FunctionType and type(Status) is type",
        "assert trace is sys.modules['pyittbind.trace'] and type(trace) is types.ModuleType",
        "with mock.patch('pyittbind.trace.open') as fake: assert trace.open is fake",
        "with mock.patch('pyittbind.omnitrace.region') as fake: assert omnitrace.region is fake",
        "with mock.patch('pyittbind.capi.itt_marker') as fake: assert capi.itt_marker is fake",
        "from pyittbind.capi import *; assert itt_create_domain('d') is None",
        "assert 'Trace' in dir(trace) and 'configure' in dir(omnitrace)",
        "assert 'overwrite' in inspect.signature(record).parameters and record.__doc__",
        "assert dataclasses.fields(Status)[0].name == 'attached'",
        "assert dataclasses.replace(status(), attached=True) != status() == status()",
        "assert dataclasses.make_dataclass('Mine', ['more'], bases=(Status,), frozen=True)"
        "(*range(8)).accelerator == 6",
    ],
)
def test_public_names_are_the_real_objects_from_the_start(program, first_use):
    imports = "import dataclasses, inspect, sys, types; from unittest import mock"
    program.run(f"{imports}\nfrom pyittbind import *\n{first_use}")


def test_the_hot_calls_leak_no_references(programs):
    programs.record("""
        import sys
        name, domain, error = "a name", itt.Domain("d"), ValueError()
        decorated = itt.task(name, domain=domain)(lambda: None)

        def annotate():
            itt.task_begin(name, domain=domain), domain.task_end(), domain.marker(name), decorated()
            domain.enabled = True
            block = domain.task(name).__enter__()
            block.__exit__(ValueError, error, None)

        def counts():
            watched = (name, domain, error)
            return [*map(sys.getrefcount, watched), sys.getallocatedblocks() // 500]

        annotate()
        before = counts()
        for _ in range(1500):
            annotate()
        assert all(abs(now - then) <= 1 for now, then in zip(counts(), before)), (counts(), before)
    """)
