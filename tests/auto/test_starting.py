"""How the options reach a program and its children, from `run` and from `record()`."""

import os
import subprocess
import sys

import pytest

import harness
from harness import run_cli
from pyittbind import trace

FAMILY = """
    import multiprocessing, subprocess
    def forked(): spin(0.1)
    def spawned(): spin(0.1)
    def served(): spin(0.1)
    def main():
        for method, work in (("fork", forked), ("spawn", spawned), ("forkserver", served)):
            child = multiprocessing.get_context(method).Process(target=work)
            child.start(); child.join()
        plain = "import time\\ndef started(): time.sleep(0.1)\\nstarted()"
        subprocess.run([sys.executable, "-c", plain])
    if __name__ == "__main__":
"""


@pytest.mark.parametrize("how", ["run", "record"])
def test_children_of_every_kind_are_recorded(scripts, how):
    if how == "run":
        script = scripts.write(FAMILY + "        main()")
        run_cli("run", "-qo", "trace", "--auto", "--functions", script, cwd=scripts.folder)
    else:
        start = """\
        import pyittbind as itt
        before = os.environ.get("PYTHONPATH")
        with itt.record("trace", auto=True, functions=True): main()
        assert os.environ.get("PYTHONPATH") == before and "PYITTBIND_AUTO" not in os.environ
        """
        scripts.run(FAMILY + start)
    report = trace.open(scripts.output).report(by="process")
    names = {"forked", "spawned", "served", "started"}
    traced = {row["name"].removeprefix("__main__."): row["pid"] for row in report["tasks"]}
    assert len({traced[name] for name in {"main", *names}}) == 5
    assert names <= {row["function"] for row in report["samples"]}
    # multiprocessing's own helpers run none of the program's work.
    assert len(report["processes"]) == 5


def test_the_program_gets_its_own_module_though_ours_needed_one_of_that_name(scripts):
    for name in ("struct", "keyword"):
        (scripts.folder / f"{name}.py").write_text("print(__name__)")
    (scripts.folder / "own.py").write_text("import struct, keyword, time; time.sleep(0.1)")
    untraced, traced = (
        harness.run([sys.executable, "own.py"], cwd=scripts.folder, env=env).stdout
        for env in ({}, scripts.variables(auto=1))
    )
    assert traced == untraced != "" and trace.open(scripts.output).samples()


def test_recordings_that_overlap_share_the_sources_until_the_last_stops(scripts):
    result = scripts.run(
        """
        import pyittbind as itt
        def first(): spin(0.1)
        def second(): spin(0.1)
        outer = itt.record("outer", sample=100)
        first()
        inner = itt.record("trace", sample=500, functions="script")
        outer.stop(); second(); inner.stop()
        print(len(os.listdir("/proc/self/task")))
        """
    )
    assert result.stdout == "1\n"
    for folder, own, other in (("outer", "first", "second"), ("trace", "second", "first")):
        sampled = {
            row["function"] for row in trace.open(scripts.folder / folder).report()["samples"]
        }
        assert sampled & {own, other} == {own}


def test_a_python_without_the_package_says_so_once_and_records_the_rest(scripts):
    subprocess.run(
        [sys.executable, "-m", "venv", "--without-pip", scripts.folder / "bare"], check=True
    )
    script = scripts.write(
        """
        import ctypes
        collector = ctypes.CDLL(os.environ["INTEL_LIBITTNOTIFY64"])
        collector.itt_create_domain.restype = collector.itt_create_string.restype = ctypes.c_void_p
        domain, name = collector.itt_create_domain(b"lib"), collector.itt_create_string(b"native")
        zero = ctypes.c_uint64(0)
        collector.itt_marker(ctypes.c_void_p(domain), zero, ctypes.c_void_p(name), 3, zero)
        """
    )
    command = ["sh", "-c", f"bare/bin/python {script}; bare/bin/python {script}"]
    result = run_cli("run", "--auto", "-o", "trace", "--", *command, cwd=scripts.folder)
    assert result.stderr.count("has no pyittbind") == 1
    recorded = trace.open(scripts.output)
    assert [marker.name for marker in recorded.markers()] == ["native"] * 2
    assert ["watchers and steps are missing" in one for one in recorded.warnings] == [True]


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("--sample", "fast"),
        ("--sample", "1e9"),
        ("--sample", "nan"),
        ("--watch", "gc,gli"),
        ("--functions-min", "soon"),
        ("--functions-in", "src/app.py"),
    ],
)
def test_a_bad_value_is_refused_before_the_program_starts(tmp_path, option, value):
    result = run_cli("run", option, value, "--", "touch", "ran", cwd=tmp_path, status=2)
    assert f"argument {option}: must be " in result.stderr
    assert os.listdir(tmp_path) == []


def test_a_bad_variable_gives_one_warning(scripts):
    recorded = scripts.record("spin(0)", sample="fast", functions=" Yes ", quiet=False)
    assert scripts.result.stderr.startswith("pyittbind: PYITTBIND_SAMPLE must be a rate")
    assert (len(recorded.warnings), len(recorded.tasks())) == (1, 2)


def test_when_nothing_was_recorded_auto_is_suggested(scripts):
    assert "--auto" in run_cli("run", scripts.write("pass"), cwd=scripts.folder).stderr


@pytest.mark.slow
def test_auto_names_the_slow_line_of_a_pandas_script(tmp_path):
    harness.need_modules("pandas")
    script = harness.ROOT / "examples" / "pandas_report.py"
    [line] = [n for n, text in enumerate(script.read_text().splitlines(), 1) if "iterrows" in text]
    printed = run_cli("run", "--auto", script, cwd=tmp_path).stderr.splitlines()
    table = printed.index("The program's own lines, by sampled time")
    rows = [row.split()[:2] for row in printed[table + 3 : table + 6]]
    assert ["revenue_by_shop", f"pandas_report.py:{line}"] in rows
