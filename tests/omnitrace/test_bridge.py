"""omnitrace to ITT."""

import os
import shutil

import pytest

import harness
from api.support import by_name, covered, of_type, outline
from omnitrace.libraries import AMD, ANNOTATIONS, OURS
from pyittbind import _paths, trace
from pyittbind.omnitrace import _files
from pyittbind.trace import events

PRELOADING = _files.bridge_variables({})


@pytest.fixture
def record(libraries, tmp_path):
    def run(script, kind="omnitrace-user", env=None):
        env = harness.recording_to(tmp_path / "trace") | (env or {})
        result = harness.run([libraries.program(kind), script], cwd=tmp_path, env=env)
        assert (set(result.stdout), result.stderr) == ({"0", "\n"}, "")
        return trace.open(tmp_path / "trace")

    return run


@pytest.mark.parametrize("kind", [*OURS, *AMD])
def test_regions_become_tasks(record, kind):
    recorded = record(
        "+a +b -b -unknown +c -c -a -a &+d,-d 0", kind, PRELOADING if kind in AMD else {}
    )
    assert outline(recorded) == ["a", " b", " c", "d", ""]
    assert {task.domain for task in recorded.tasks()} == {"omnitrace"}


def test_a_pop_closes_the_newest_of_its_name_and_nothing_else(record):
    recorded = record("+a !1 +a !2 +b !3 -a !4 &-b -b !5 -a !6")
    spans = [(task.name, "".join(covered(task, recorded))) for task in recorded.tasks()]
    assert spans == [("a", "12345"), ("a", "23"), ("b", "34")]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("s +no -no &+no,-no S +a -a", ["a"]),
        ("t +no -no &+a,-a T +b -b", ["a", "b"]),
        ("&s +no -no &S +a -a", ["a"]),
        ("t &S +no -no S +a -a", ["a"]),
        ("s T +a -a &+no,-no &s +no -no", ["a"]),
        ("+a s -a S +b -b", ["a", "b"]),
        ("+a s +a S -a +b -b -a", ["a", " b"]),
    ],
)
def test_start_and_stop_gate_regions(record, script, expected):
    assert outline(record(script)) == expected


def test_annotations_and_progress(record):
    recorded = record("@a -a +b #b !p *q s !no")
    assert [task.args for task in recorded.tasks()] == [ANNOTATIONS, ANNOTATIONS]
    assert [marker.name for marker in recorded.markers()] == ["p", "q"]
    on_marker = [item for item in of_type(recorded, events.Metadata) if item.scope == "marker"]
    assert {item.key: item.value for item in on_marker} == ANNOTATIONS


def test_callbacks_replace_the_bridge_or_chain_to_it(python, tmp_path):
    result = python("""
        assert play("+unrecorded -unrecorded") == "11"
        with itt.record("trace"):
            play("+a -a")
            with omnitrace.configure(push_region=print):
                play("+b -b"), omnitrace.progress("unset")
            with omnitrace.configure(push_region=print, chain=True):
                play("+c -c")
            omnitrace.stop_trace(), play("+stopped -stopped")
    """)
    recorded = trace.open(tmp_path / "trace")
    assert (outline(recorded), result.stdout.split()) == (["a", "c"], ["b", "c"])
    assert not recorded.markers()


@pytest.mark.parametrize("region", ['play("+x -x")', "with omnitrace.region('x'): pass"])
def test_no_region_is_lost_while_another_thread_reconfigures(python, tmp_path, region):
    result = python(f"""
        sys.setswitchinterval(1e-4)
        made, stop = [], False
        def work():
            while not stop:
                {region}
                made.append(1)
        with itt.record("trace"):
            threads = [threading.Thread(target=work) for _ in range(2)]
            [thread.start() for thread in threads]
            for _ in range(100):
                with omnitrace.configure(push_region=len, pop_region=len, chain=True):
                    time.sleep(0.0002)
            stop = True
            [thread.join() for thread in threads]
        print(len(made))
    """)
    assert outline(trace.open(tmp_path / "trace")) == ["x"] * int(result.stdout)


def test_amds_copy_is_bridged_when_loaded_later_but_not_under_its_runtime(python, tmp_path):
    result = python(
        'play("+a -a"), client.bind_runtime(), play("+b -b")',
        kind="D",
        env=harness.recording_to(tmp_path / "trace") | PRELOADING,
    )
    assert outline(trace.open(tmp_path / "trace")) == ["a"]
    assert result.stdout.splitlines() == ["push b", "pop b"]


def test_preloading_from_a_path_with_a_space(record, tmp_path, monkeypatch):
    package = tmp_path / "my packages"
    shutil.copytree(_paths.built("lib"), package / "lib")
    monkeypatch.setattr(_paths, "built", lambda *parts: str(package.joinpath(*parts)))
    variables = _files.bridge_variables({"LD_PRELOAD": "libm.so.6"})
    assert variables["LD_PRELOAD"].startswith("libm.so.6:")
    assert outline(record("+a -a", "E", variables)) == ["a"]


@pytest.mark.parametrize(
    ("kind", "options"), [("omnitrace-user-0", []), ("D", ["--bridge-omnitrace"])]
)
def test_under_run(libraries, tmp_path, kind, options):
    command = [libraries.program(kind), "+solve -solve"]
    harness.run_cli("run", "-o", "trace", *options, "--", *command, cwd=tmp_path)
    assert by_name(trace.open(tmp_path / "trace"))["solve"].finished


def foreign_variables(libraries, tmp_path):
    return {"INTEL_LIBITTNOTIFY64": libraries.foreign_collector(), "FOREIGN_LOG": tmp_path / "log"}


def foreign_calls(tmp_path):
    calls = [line.split("\t") for line in (tmp_path / "log").read_text().splitlines()]
    return [call for call in calls if call[0].startswith(("task_", "formatted_"))]


@pytest.mark.extras
def test_a_foreign_collector_is_reached_through_intels_wheel(python, libraries, tmp_path):
    harness.need_modules("ittapi")
    env = foreign_variables(libraries, tmp_path) | {"PYITTBIND_STATIC_PART": "ittapi"}
    python('assert play("@a +b -a -b") == "0000"', env=env)
    begin, formatted, *rest = foreign_calls(tmp_path)
    assert begin[:3] == ["task_begin", "omnitrace", "a"]
    assert formatted[-1].startswith("string=text, size=1, ")
    # ITT can end only the innermost task, so b comes in two parts.
    assert [call[2] if call[2:] else "end" for call in rest] == ["b", "end", "end", "b", "end"]


@pytest.fixture
def installation(tmp_path):
    """A copy of the libraries that has no static part."""
    skipped = shutil.ignore_patterns("libpyittbind-ittnotify.so")
    return shutil.copytree(_paths.built("lib"), tmp_path / "lib", ignore=skipped)


def run_without_python(libraries, tmp_path, installation, env):
    env = env | {"LD_LIBRARY_PATH": installation}
    return harness.run([libraries.program("omnitrace-user"), "+a -a"], cwd=tmp_path, env=env)


def test_a_program_without_python_uses_the_built_static_part(libraries, tmp_path, installation):
    sdk, build = harness.need_itt_sdk(), tmp_path / "build"
    source = harness.ROOT / "vendor" / "ittnotify"
    cmake = harness.need_program("cmake")
    harness.run([cmake, "-GNinja", "-B", build, f"-DCMAKE_PREFIX_PATH={sdk}", source], cwd=tmp_path)
    harness.run([cmake, "--build", build], cwd=tmp_path)
    shutil.copy(build / "libpyittbind-ittnotify.so", installation)
    env = foreign_variables(libraries, tmp_path)
    result = run_without_python(libraries, tmp_path, installation, env)
    assert (result.stdout, result.stderr) == ("00\n", "")
    calls = [call[:3] for call in foreign_calls(tmp_path)]
    assert calls == [["task_begin", "omnitrace", "a"], ["task_end", "omnitrace"]]


@pytest.mark.parametrize(
    ("collector", "cause"),
    [(None, "VTUNE_PROFILER_DIR"), ("libm.so.6", "not a collector"), ("./gone.so", "No such file")],
)
def test_an_unreachable_collector_warns_once(libraries, tmp_path, installation, collector, cause):
    env = {"INTEL_LIBITTNOTIFY64": collector or libraries.foreign_collector()}
    result = run_without_python(libraries, tmp_path, installation, env)
    assert result.stdout == "11\n"
    assert result.stderr.count(os.linesep) == 1 and cause in result.stderr
