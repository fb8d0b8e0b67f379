"""`pytest --pyittbind=DIR`, in real runs of pytest."""

import sys
import textwrap

import pytest

import harness
from pyittbind import trace

# Loading every installed plugin would take most of each test's time.
ALONE = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_PLUGINS": "pyittbind_pytest"}
PYTEST = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "-W", "error"]
ONE_TEST = "def test_one(): pass"
SUITE = """
    import asyncio, subprocess, sys, unittest
    import pytest
    import pyittbind as itt

    @pytest.fixture(scope="session")
    def database():
        with itt.task("connect"): pass
        yield
        with itt.task("disconnect"): pass

    @pytest.fixture
    def broken_teardown():
        yield
        raise OSError

    def test_passes(database):
        with itt.task("inner"): pass

    def test_fails(): assert False
    def test_errs(broken_teardown): pass

    @pytest.mark.skip
    def test_skips(): pass

    @pytest.mark.xfail
    @pytest.mark.parametrize("word", ["", "é\\0"])
    def test_marked(word): assert word

    def test_child():
        code = "import pyittbind\\nwith pyittbind.task('child'): pass"
        subprocess.run([sys.executable, "-c", code], check=True)

    class TestAsync(unittest.IsolatedAsyncioTestCase):
        async def test_awaits(self):
            with itt.task("request"):
                await asyncio.to_thread(itt.task("query")(lambda: None))
"""
OUTCOMES = {
    "test_passes": "passed",
    "test_fails": "failed",
    "test_errs": "error",
    "test_skips": "skipped",
    "test_marked[]": "xfailed",
    "test_marked[\\xe9\\x00]": "xpassed",
    "test_child": "passed",
    "TestAsync::test_awaits": "passed",
}


def run_pytest(folder, source, *options, launcher=(), env=ALONE, **how):
    (folder / "test_it.py").write_text(textwrap.dedent(source), encoding="utf-8")
    return harness.run([*launcher, *PYTEST, *options], cwd=folder, env=env, **how)


def outcomes(folder):
    tasks = trace.open(folder).select(domain="pytest").tasks()
    return sorted(
        (task.name.removeprefix("test_it.py::"), task.finished and task.args["outcome"])
        for task in tasks
    )


def call_paths(folder):
    path = []
    for row in trace.open(folder).report(tree=True)["tree"]:
        path[row["depth"] :] = [row["name"].rpartition("::")[2]]
        yield " > ".join(path)


@pytest.mark.parametrize(
    "options", [(), pytest.param(("-p", "xdist", "-n", "2"), marks=pytest.mark.slow)]
)
def test_each_test_is_a_task_with_its_outcome_and_its_annotations(tmp_path, options):
    result = run_pytest(tmp_path, SUITE, "--pyittbind=out/t", *options, status=1)
    folder = tmp_path / "out" / "t"
    assert f"pyittbind: recorded into {folder}\n" in result.stdout
    assert outcomes(folder) == sorted(OUTCOMES.items())
    assert {
        *("test_passes > inner", "test_passes > database > connect"),
        *("test_awaits > request > query", "child"),
    } <= set(call_paths(folder))
    assert any(path.endswith(" > database teardown > disconnect") for path in call_paths(folder))
    assert not trace.open(folder).warnings


def test_without_the_option_the_package_is_neither_imported_nor_rewritten(tmp_path):
    # pytest rewrites the packages that a plugin's wheel lists. An editable install lists none.
    (wheel := tmp_path / "from_wheel-1.dist-info").mkdir()
    (wheel / "entry_points.txt").write_text("[pytest11]\npyittbind = pyittbind_pytest")
    (wheel / "RECORD").write_text("pyittbind/__init__.py,,")
    (wheel / "METADATA").write_text("Name: from-wheel\nVersion: 1")
    (tmp_path / "pyittbind").symlink_to(harness.ROOT / "pyittbind")
    source = """
        import os, sys
        def test_it(pytestconfig):
            assert [name for name in sys.modules if name.startswith("pyittbind")] == [
                "pyittbind_pytest"
            ]
            assert "INTEL_LIBITTNOTIFY64" not in os.environ
            import pyittbind._text
            assert pyittbind._text.__loader__ is not pytestconfig.pluginmanager.rewrite_hook
    """
    run_pytest(tmp_path, source, env={})


@pytest.mark.slow
def test_a_rerun_replaces_only_a_recording_that_pytest_has_finished(tmp_path):
    source = f"""
        import subprocess, harness
        def test_rival():
            rival = harness.run({[*PYTEST, "--pyittbind=t", "-k", "not rival"]}, cwd=".", status=4)
            assert "another pytest is recording into" in rival.stderr
    """
    with_harness = ALONE | {"PYTHONPATH": harness.ROOT / "tests"}
    run_pytest(tmp_path, source, "--pyittbind=t", env=with_harness)
    run_pytest(tmp_path, ONE_TEST, "--pyittbind=t", "--collect-only")
    assert outcomes(tmp_path / "t") == [("test_rival", "passed")]
    assert "in place of the last" in run_pytest(tmp_path, ONE_TEST, "--pyittbind=t").stdout
    assert outcomes(tmp_path / "t") == [("test_one", "passed")]

    (tmp_path / "t" / ".pyittbind-pytest").unlink()
    refused = run_pytest(tmp_path, ONE_TEST, "--pyittbind=t", status=4)
    assert "holds a recording that pytest did not make" in refused.stderr
    assert outcomes(tmp_path / "t") == [("test_one", "passed")]


@pytest.mark.slow
def test_a_crashed_test_is_unfinished_and_fails_the_gate(tmp_path):
    source = """
        import os
        def test_one():
            if "CRASH" in os.environ: os.kill(os.getpid(), 9)
        def test_two(): pass
    """
    run_pytest(tmp_path, source, "--pyittbind=good")
    options = ("--pyittbind=bad", "-p", "xdist", "-n", "1")
    run_pytest(tmp_path, source, *options, env=ALONE | {"CRASH": 1}, status=1)
    assert outcomes(tmp_path / "bad") == [("test_one", False), ("test_two", "passed")]
    result = trace.open(tmp_path / "good").diff(tmp_path / "bad", threshold=10, min_change=1000)
    failures = [(row["name"], row["verdict"]) for row in result["tasks"] if row["regressed"]]
    assert failures == [("test_it.py::test_one", "unfinished")]


@pytest.mark.slow
@pytest.mark.parametrize("outer", ["t", "other"])
def test_under_run_each_folder_has_each_test_once(tmp_path, outer):
    launcher = [sys.executable, "-m", "pyittbind", "run", "--watch", "gc", "-o", outer, "--"]
    run_pytest(tmp_path, ONE_TEST, "--pyittbind=t", launcher=launcher)
    assert outcomes(tmp_path / "t") == outcomes(tmp_path / outer) == [("test_one", "passed")]


@pytest.mark.slow
@pytest.mark.extras
def test_a_library_that_conftest_imports_finds_the_collector(tmp_path):
    harness.need_modules("torch")
    (tmp_path / "conftest.py").write_text("import torch")
    source = """
        import torch
        def test_adds():
            with torch.autograd.profiler.emit_itt():
                torch.ones(2) + 1
    """
    run_pytest(tmp_path, source, "--pyittbind=t", "-W", "default")
    assert any(path.startswith("test_adds > add") for path in call_paths(tmp_path / "t"))
