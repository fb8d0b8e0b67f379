import os
import shlex
import sys

import pytest

from cli.support import PYITTBIND, names, one_task, only_line, script, started
from harness import COLLECTOR, run, run_cli
from pyittbind import trace


def test_a_script_gives_a_summary_and_a_timeline(tmp_path):
    name = script(tmp_path, "with itt.task('echo'): print(input().upper())")
    result = run_cli("run", "-o", "my träce", name, cwd=tmp_path, input="hello\n")
    assert result.stdout == "HELLO\n"
    assert "echo" in result.stderr
    assert "pyittbind view 'my träce'" in result.stderr
    assert "\x1b" not in result.stderr
    folder = tmp_path / "my träce"
    assert names(folder) == ["echo"]
    assert sorted(file.suffix for file in folder.iterdir()) == [".itt", ".pftrace"]
    assert b"echo" in (folder / "timeline.pftrace").read_bytes()


@pytest.mark.parametrize(
    "form",
    [["script.py"], ["-m", "script"], ["--", sys.executable, "script.py"], ["--", "script.py"]],
)
def test_the_program_gets_its_own_arguments(tmp_path, form):
    script(tmp_path, "with itt.task(' '.join(sys.argv[1:])): sys.exit(7)")
    arguments = ["-o", "x", "--", "--f", "-h", "-m"]
    result = run_cli("run", "-q", "-o", "out", *form, *arguments, cwd=tmp_path, status=7)
    assert (result.stdout, result.stderr) == ("", "")
    assert names(tmp_path / "out") == [" ".join(arguments)]


def test_children_are_recorded_wherever_they_go(tmp_path):
    child = shlex.join([sys.executable, str(tmp_path / one_task(tmp_path))])
    line = f"{child} first; cd /; {child} second"
    run_cli("run", "-o", "out", "--", "sh", "-c", line, cwd=tmp_path)
    assert names(tmp_path / "out") == ["first", "second"]


def test_inherited_descriptors_stay_open(tmp_path):
    with open(tmp_path / "side", "w") as side:
        name = script(tmp_path, f"os.write({side.fileno()}, b'through')")
        run_cli("run", name, cwd=tmp_path, pass_fds=[side.fileno()])
    assert (tmp_path / "side").read_text() == "through"


def test_nothing_recorded_is_said_and_leaves_nothing(tmp_path):
    result = run_cli("run", "-o", "out", "--", "sh", "-c", "exit 3", cwd=tmp_path, status=3)
    assert "nothing was recorded" in only_line(result)
    assert list(tmp_path.iterdir()) == []


def test_an_old_recording_is_kept_unless_asked(tmp_path):
    name, folder = one_task(tmp_path), tmp_path / "out"
    run_cli("run", "-o", "out", name, "old", cwd=tmp_path)
    (folder / "notes.txt").write_text("mine")
    before = {file: file.read_bytes() for file in folder.iterdir()}

    refusal = only_line(run_cli("run", "-o", "out", "touch", "ran", cwd=tmp_path, status=1))
    assert "out already holds a recording" in refusal
    assert "--overwrite" in refusal
    assert not (tmp_path / "ran").exists()
    assert {file: file.read_bytes() for file in folder.iterdir()} == before

    run_cli("run", "-o", "out", "--overwrite", "mistyped", cwd=tmp_path, status=127)
    run_cli("run", "-o", "out", "--append", name, "more", cwd=tmp_path)
    assert names(folder) == ["old", "more"]
    run_cli("run", "-o", "out", "--overwrite", name, "new", cwd=tmp_path)
    assert names(folder) == ["new"]
    assert (folder / "notes.txt").read_text() == "mine"


def test_the_default_folder_is_numbered(tmp_path):
    for task in ("first", "second"):
        run_cli("run", one_task(tmp_path), task, cwd=tmp_path)
    assert names(tmp_path / "pyittbind-trace") == ["first"]
    assert names(tmp_path / "pyittbind-trace-2") == ["second"]


def test_a_folder_in_use_is_refused_before_its_first_event(tmp_path):
    with started("run", "-o", "out", "sh", "-c", "echo ready; cat", cwd=tmp_path) as first:
        assert first.stdout.readline() == "ready\n"
        second = run_cli("run", "-o", "out", "true", cwd=tmp_path, status=1)
        assert "another run is recording into out" in only_line(second)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["--", "no-such-program"], 127, "cannot run no-such-program: command not found"),
        (["--", "./plain"], 126, "cannot run ./plain: it is not executable"),
        (["missing.py"], 1, "cannot run missing.py: no such file"),
        (["-o", "plain", "true"], 1, "cannot record into plain: it is not a folder"),
        (["-o", "plain/out", "true"], 1, "cannot record into plain/out: Not a directory"),
    ],
)
def test_bad_input_gets_one_line(tmp_path, arguments, status, cause):
    (tmp_path / "plain").touch()
    result = run_cli("run", *arguments, cwd=tmp_path, status=status)
    assert only_line(result) == f"pyittbind: {cause}"
    assert os.listdir(tmp_path) == ["plain"]


def test_a_script_saved_with_crlf_is_named(tmp_path):
    (tmp_path / "job").write_bytes(b"#!/bin/sh\r\ntrue\r\n")
    (tmp_path / "job").chmod(0o755)
    assert "CRLF" in only_line(run_cli("run", "./job", cwd=tmp_path, status=126))
    assert os.listdir(tmp_path) == ["job"]


def test_the_environment_gains_only_the_collectors_variables(tmp_path):
    bare = ["env", "-i", f"PATH={os.defpath}", f"PYTHONPATH={os.pathsep.join(sys.path)}"]
    lines = run([*bare, *PYITTBIND, "run", "env"], cwd=tmp_path).stdout.splitlines()
    variables = {line.partition("=")[0] for line in lines}
    assert variables == {
        "PATH",
        "PYTHONPATH",
        "INTEL_LIBITTNOTIFY64",
        "NVTX_INJECTION64_PATH",
        "PYITTBIND_OUTPUT",
        "PYITTBIND_JOB",
    }


def test_a_read_only_folder_is_refused(tmp_path):
    (tmp_path / "out").mkdir(mode=0o555)
    as_a_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    result = run([*as_a_user, *PYITTBIND, "run", "-o", "out", "true"], cwd=tmp_path, status=1)
    assert only_line(result) == "pyittbind: cannot record into out: Permission denied"


def test_no_command_is_a_usage_error(tmp_path):
    assert "name a script" in run_cli("run", "-q", "--", cwd=tmp_path, status=2).stderr


def test_a_foreign_collector_is_not_replaced(tmp_path):
    theirs = {"INTEL_LIBITTNOTIFY64": tmp_path / "theirs.so"}
    result = run_cli("run", "touch", "ran", cwd=tmp_path, env=theirs, status=1)
    assert f"already names another collector, {tmp_path}/theirs.so" in result.stderr
    assert list(tmp_path.iterdir()) == []

    (tmp_path / "link.so").symlink_to(COLLECTOR)
    ours = {"INTEL_LIBITTNOTIFY64": tmp_path / "link.so"}
    run_cli("run", "-o", "out", one_task(tmp_path), "kept", cwd=tmp_path, env=ours)
    assert names(tmp_path / "out") == ["kept"]


def test_a_large_recording_gets_the_command_that_makes_its_timeline(tmp_path):
    name = script(
        tmp_path,
        """
        for _ in range(9):
            with itt.task("bulky") as task:
                task.annotate(payload=bytes(8 << 20))
        """,
    )
    result = run_cli("run", "-q", "-o", "big one", name, cwd=tmp_path)
    timeline = tmp_path / "big one" / "timeline.pftrace"
    assert not timeline.exists()
    _, advice = result.stderr.rsplit("pyittbind export", 1)
    run_cli("export", *shlex.split(advice), cwd=tmp_path)
    assert b"bulky" in timeline.read_bytes()


def test_trouble_with_the_timeline_keeps_the_status(tmp_path):
    name = script(tmp_path, "with itt.task('a'): os.mkdir('out/timeline.pftrace'); sys.exit(5)")
    result = run_cli("run", "-q", "-o", "out", name, cwd=tmp_path, status=5)
    assert "timeline.pftrace" in only_line(result)
    assert len(trace.open(tmp_path / "out").tasks()) == 1
