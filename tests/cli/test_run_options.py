import pytest

from cli.support import names, one_task, only_line, script
from harness import run_cli
from pyittbind import trace
from pyittbind.cli import main

DOMAINS = """
for domain in ("app", "dnnl::create", "dnnl::execute", "other"):
    with itt.task(domain, domain=domain): pass
"""


def test_every_option_becomes_its_variable(tmp_path):
    options = (
        "--ring 30 --ring-size 64M --max-size 1G --autocut 8 --filter-file f --sea s/pid "
        "--ftrace-marker m --forward roctx --include a,b --include c --exclude d "
        "--features stack --features memstat --paused --verbose -o out"
    )
    shown = run_cli("run", *options.split(), "--", "env", "-0", cwd=tmp_path).stdout
    variables = dict(entry.split("=", 1) for entry in shown.split("\0") if entry)
    expected = {
        "PYITTBIND_OUTPUT": f"{tmp_path}/out",
        "INTEL_SEA_RING": "30",
        "PYITTBIND_RING_SIZE": "64M",
        "PYITTBIND_MAX_SIZE": "1G",
        "INTEL_SEA_AUTOCUT": "8",
        "INTEL_SEA_FILTER": f"{tmp_path}/f",
        "INTEL_SEA_SAVE_TO": f"{tmp_path}/s/pid",
        "PYITTBIND_FTRACE_MARKER": f"{tmp_path}/m",
        "PYITTBIND_FORWARD": "roctx",
        "PYITTBIND_INCLUDE": "a,b,c",
        "PYITTBIND_EXCLUDE": "d",
        "INTEL_SEA_FEATURES": "stack,memstat",
        "PYITTBIND_PAUSED": "1",
        "INTEL_SEA_VERBOSE": "1",
    }
    assert {name: variables.get(name) for name in expected} == expected


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("--ring", "soon"),
        ("--ring", "-1"),
        ("--ring-size", "10K"),
        ("--max-size", "big"),
        ("--autocut", "1.5x"),
        ("--features", "stack,heap"),
        ("--forward", "tracy"),
        ("--include", ""),
    ],
)
def test_a_bad_value_is_an_error(tmp_path, monkeypatch, capsys, option, value):
    monkeypatch.chdir(tmp_path)
    assert main(["run", f"{option}={value}", "touch", "ran"]) == 2
    assert f"argument {option}: must" in capsys.readouterr().err.splitlines()[-1]
    assert list(tmp_path.iterdir()) == []


def test_include_and_exclude(tmp_path):
    options = ["--include", "app,dnnl*", "--exclude", "*create"]
    run_cli("run", "-o", "out", *options, script(tmp_path, DOMAINS), cwd=tmp_path)
    assert names(tmp_path / "out") == ["app", "dnnl::execute"]


def test_a_filter_that_lets_nothing_through_is_named(tmp_path):
    result = run_cli("run", "--include", "typo", script(tmp_path, DOMAINS), cwd=tmp_path)
    assert "filter" in only_line(result)


def test_paused(tmp_path):
    name = script(tmp_path, "with itt.task('early'): pass\nitt.resume()\nwith itt.task('late'): 0")
    run_cli("run", "-o", "out", "--paused", name, cwd=tmp_path)
    assert names(tmp_path / "out") == ["PAUSE", "late"]


def test_sea_folders_are_written_as_well(tmp_path):
    run_cli("run", "-o", "out", "--sea", "sea/pid", one_task(tmp_path), "both", cwd=tmp_path)
    assert names(tmp_path / "out") == names(tmp_path / "sea") == ["both"]


@pytest.mark.parametrize("option", ["--ring-size", "--max-size"])
def test_a_size_bounds_the_recording(tmp_path, option):
    name = script(
        tmp_path, "for n in range(3000):\n with itt.task('t') as t: t.annotate(n=n, x=bytes(999))"
    )
    result = run_cli("run", "-q", "-o", "out", option, "1M", name, cwd=tmp_path)
    [file] = (tmp_path / "out").glob("*.itt")
    assert file.stat().st_size <= 1 << 20
    recording = trace.open(file)
    kept = [task.args.get("n") for task in recording.tasks()]
    assert (0 in kept, 2999 in kept) == (option == "--max-size", option == "--ring-size")
    assert all(warning in result.stderr for warning in recording.warnings)
