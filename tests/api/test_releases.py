"""A package and a collector of different releases work together, or give one warning."""

import importlib.metadata
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import harness
from api.support import outline
from pyittbind import _lib, trace

FIRST_RELEASE = "9e3ffbd"
PROGRAM = """
    import pyittbind as itt
    delivered = []
    with itt.subscribe(delivered.extend), itt.record("inner"), itt.task("task"):
        with itt.omnitrace.region("region"), itt.paused():
            itt.marker("paused")
    assert {"task", "region"} <= {getattr(event, "name", None) for event in delivered}, delivered
    print(itt.status().collector)
"""


def other_release(folder, *flags, oldest_package=1, entry_points=None):
    count = entry_points or len(_lib.ENTRY_POINTS)
    defines = (f"-DOLDEST_PACKAGE={oldest_package}", f"-DENTRY_POINTS={count}")
    source, library = Path(__file__).with_name("other_release.c"), folder / "libother.so"
    return harness.compile_native(source, library, "-shared", "-fPIC", *defines, *flags)


def over_our_collector():
    return "-Wl,--no-as-needed", harness.COLLECTOR, f"-Wl,-rpath,{Path(harness.COLLECTOR).parent}"


def run_under(collector, folder, source=PROGRAM, **variables):
    env = {"INTEL_LIBITTNOTIFY64": collector, "PYITTBIND_OUTPUT": folder / "outer"}
    return harness.run_python(source, cwd=folder, env=env | variables)


def assert_recorded(folder):
    for output in ("outer", "inner"):
        assert outline(trace.open(folder / output)) == ["task", " region", "~PAUSE"]


def test_a_later_collector_with_a_longer_table_is_used(tmp_path):
    later = other_release(tmp_path, *over_our_collector(), entry_points=500)
    result = run_under(later, tmp_path, PYITTBIND_STATIC_PART="none")
    assert (result.stdout, result.stderr) == (f"{later}\n", "")
    assert_recorded(tmp_path)


def test_entry_points_past_the_end_of_a_shorter_table_are_not_called(tmp_path):
    before_markers = list(_lib.ENTRY_POINTS).index("marker")
    earlier = other_release(tmp_path, *over_our_collector(), entry_points=before_markers)
    source = "import pyittbind as itt; itt.Counter('n').set(1); itt.task('task')(int.__abs__)(1)"
    run_under(earlier, tmp_path, source, PYITTBIND_STATIC_PART="none")
    recorded = trace.open(tmp_path / "outer")
    assert (outline(recorded), recorded.counters()) == (["task"], [])


@pytest.mark.parametrize("fault", ["too new", "missing exports"])
def test_a_collector_that_cannot_be_used_gives_one_warning_with_both_versions(tmp_path, fault):
    if fault == "too new":
        other = other_release(tmp_path, *over_our_collector(), oldest_package=99)
    else:
        other = other_release(tmp_path, "-DONLY_A_TABLE")
    result = run_under(other, tmp_path)
    (warning,) = result.stderr.splitlines()
    assert "9.9.9" in warning and importlib.metadata.version("pyittbind") in warning
    assert result.stdout == f"{harness.COLLECTOR}\n"
    assert_recorded(tmp_path)
    assert any("9.9.9" in noted for noted in trace.open(tmp_path / "outer").warnings)


@pytest.fixture(scope="module")
def first_release(tmp_path_factory):
    """The folder in which release 0.1.0 has been built, from this repository's history."""
    archive = subprocess.run(
        [harness.need_program("git"), "archive", FIRST_RELEASE],
        cwd=harness.ROOT,
        capture_output=True,
    )
    if archive.returncode:
        pytest.skip("needs a clone with the whole history")
    folder = tmp_path_factory.mktemp("first-release")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    cmake = harness.need_program("cmake")
    options = [
        f"-DPython_EXECUTABLE={sys.executable}",
        f"-DPYITTBIND_EXTENSION_SUFFIX={sysconfig.get_config_var('EXT_SUFFIX')}",
    ]
    harness.run([cmake, "-S.", "-Bbuild", "-GNinja", *options], cwd=folder)
    harness.run([cmake, "--build", "build"], cwd=folder, timeout=900)
    harness.run([cmake, "--install", "build", "--prefix", folder / "pyittbind"], cwd=folder)
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("static_part", ["ittapi", "none"])
@pytest.mark.parametrize("older", ["collector", "package"])
def test_the_first_release_and_this_one_work_together(first_release, tmp_path, older, static_part):
    collector, variables = harness.COLLECTOR, {"PYITTBIND_STATIC_PART": static_part}
    if older == "collector":
        collector = first_release / "pyittbind/lib/libpyittbind-collector.so"
    else:
        variables["PYTHONPATH"] = first_release
    check = f"    assert itt.__file__.startswith({str(first_release)!r}) == {older == 'package'}"
    result = run_under(collector, tmp_path, PROGRAM + check, **variables)
    assert (result.stdout, result.stderr) == (f"{collector}\n", "")
    assert_recorded(tmp_path)


@pytest.mark.slow
def test_what_the_first_release_read_and_pickled_still_loads(first_release, tmp_path):
    harness.need_modules("cloudpickle")
    source = """
        import cloudpickle, pyittbind as itt
        with itt.record("trace") as recording, itt.task("task"):
            itt.Counter("n").set(1)
        recorded = recording.open().select(name="task")
        saved = recorded.summary(), recorded.tasks(), recorded
        open("saved.pickle", "wb").write(cloudpickle.dumps(saved))
    """
    harness.run_python(source, cwd=tmp_path, env={"PYTHONPATH": first_release})
    check = """
        import pickle
        summary, tasks, recorded = pickle.load(open("saved.pickle", "rb"))
        assert [task.name for task in tasks] == ["task"] and recorded.tasks() == tasks
        assert str(summary) == str(recorded.summary())
    """
    harness.run_python(check, cwd=tmp_path)
