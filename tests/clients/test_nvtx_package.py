"""Recording NVIDIA's nvtx package, and what happens to the variable that names NVTX's tool."""

import pytest

from harness import COLLECTOR, need_modules, run_cli, run_python
from pyittbind import trace

VARIABLE = "NVTX_INJECTION64_PATH"
SHOW_VARIABLE = f"import os; print(os.environ.get({VARIABLE!r}))"


def names(folder):
    return [task.name for task in trace.open(folder).tasks()]


@pytest.mark.extras
def test_run_records_the_package(tmp_path):
    need_modules("nvtx")
    (tmp_path / "script.py").write_text(
        """if True:
        import numpy, nvtx, pyittbind

        @nvtx.annotate("decorated", domain="library", category="io", payload=3)
        def work():
            with pyittbind.task("ours"), nvtx.annotate("list", payload=[1.5, 2.5]):
                nvtx.mark("mark")

        work()
        row = numpy.array((7, "abc"), [("size", "i2"), ("label", "U3")])
        nvtx.end_range(nvtx.start_range("row", payload=row))
        nvtx.get_domain("library").get_counter("loss", float).sample(0.25)
        assert pyittbind.status().receives_nvtx and not pyittbind.status().nvtx_tool
        """
    )
    run_cli("run", "-o", "trace", "script.py", cwd=tmp_path)
    recorded = trace.open(tmp_path / "trace")
    assert [(task.domain, task.name, task.depth, task.args) for task in recorded.tasks()] == [
        ("library", "decorated", 0, {"category": "io", "payload": 3}),
        ("python", "ours", 1, {}),
        ("nvtx", "list", 2, {"size": 2, "data": (1.5, 2.5)}),
        ("nvtx", "row", 0, {"size": 7, "label": "abc"}),
    ]
    assert [marker.name for marker in recorded.markers()] == ["mark"]
    assert [(one.name, one.value) for one in recorded.counters()] == [("loss", 0.25)]
    assert not recorded.warnings


@pytest.mark.extras
def test_preload_record_and_subscribe(tmp_path):
    need_modules("nvtx")
    source = """
        import nvtx, pyittbind as itt
        itt.preload()

        @nvtx.annotate("theirs")
        def work():
            with itt.task("ours"):
                pass

        work()
        with itt.record("without", nvtx=False):
            work(), work()
            with itt.record("with"):
                work()
        events = []
        with itt.subscribe(events.extend, domains="nvtx"):
            work()
        print([event.name for event in events if isinstance(event, itt.trace.events.Task)])
    """
    result = run_python(source, cwd=tmp_path)
    assert (result.stdout, result.stderr) == ("['theirs']\n", "")
    assert names(tmp_path / "without") == ["ours"] * 3
    assert names(tmp_path / "with") == ["theirs", "ours"]


@pytest.mark.extras
def test_a_package_that_has_already_looked_for_a_tool(tmp_path):
    need_modules("nvtx")
    source = """
        import nvtx, pyittbind as itt
        nvtx.mark("too early")
        with itt.record("trace"), itt.task("ours"), nvtx.annotate("theirs"):
            pass
    """
    assert "preload() before `import nvtx`" in run_python(source, cwd=tmp_path).stderr
    assert names(tmp_path / "trace") == ["ours"]
    assert "nvtx package" in trace.open(tmp_path / "trace").warnings[0]


@pytest.mark.extras
def test_ranges_reach_amds_tools(tmp_path):
    need_modules("nvtx")
    source = """
        import pyittbind as itt, nvtx
        from pyittbind import omnitrace
        with itt.record("trace", forward="omnitrace"), omnitrace.configure(push_region=print):
            with nvtx.annotate("theirs"):
                pass
    """
    assert run_python(source, cwd=tmp_path).stdout == "theirs\n"


def test_run_sets_the_variable_unless_it_is_taken_or_unwanted(tmp_path):
    (tmp_path / "show.py").write_text(SHOW_VARIABLE)

    def shown(*options, **env):
        return run_cli("run", *options, "show.py", cwd=tmp_path, env=env)

    assert shown().stdout == f"{COLLECTOR}\n"
    assert shown("--no-nvtx").stdout == "None\n"
    taken = shown(**{VARIABLE: "tool.so"})
    assert taken.stdout == "tool.so\n" and "NVTX ranges go to tool.so" in taken.stderr


def test_record_sets_the_variable_only_if_it_is_wanted(tmp_path):
    source = f"""
        import pyittbind as itt
        itt.preload(nvtx=False), itt.record("without", nvtx=False).stop()
        {SHOW_VARIABLE}
        with itt.record("with", forward="nvtx"), itt.task("x"), itt.task("y"):
            {SHOW_VARIABLE}
    """
    result = run_python(source, cwd=tmp_path)
    assert result.stdout.split() == ["None", COLLECTOR]
    # Our collector is now the tool, and must not be sent its own events.
    (warning,) = result.stderr.splitlines()
    assert "not under an NVTX tool" in warning
    assert names(tmp_path / "with") == ["x", "y"]


def test_a_tool_that_cannot_be_used(tmp_path):
    source = """
        import pyittbind as itt
        with itt.task("x"), itt.task("y"):
            print(itt.status().attached)
    """
    broken = {VARIABLE: "libm.so.6"}
    (warning,) = run_python(source, cwd=tmp_path, env=broken).stderr.splitlines()
    assert "libm.so.6, which gets no events: it is not an NVTX tool" in warning
    disabled = run_python(source, cwd=tmp_path, env=broken | {"NVTX_DISABLE": 1})
    assert (disabled.stdout, disabled.stderr) == ("False\n", "")
    assert "names no tool" in run_cli("doctor", cwd=tmp_path, env=broken, status=1).stdout
