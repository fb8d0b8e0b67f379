import os
import re
import signal
import sys

import pytest

from cli.support import one_task, only_line, started
from harness import run, run_cli

COMMANDS = [
    "run",
    "explain",
    "report",
    "slowest",
    "top",
    "export",
    "view",
    "diff",
    "pack",
    "path",
    "doctor",
]


def test_help_lists_every_command(tmp_path):
    assert re.findall(r"^    (\w+) ", run_cli(cwd=tmp_path).stdout, re.MULTILINE) == COMMANDS


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help(command, capsys):
    from pyittbind.cli import main

    assert main([command, "--help"]) == 0
    assert capsys.readouterr().out.startswith(f"usage: pyittbind {command} ")


def test_version(tmp_path):
    (tmp_path / "pyittbind-9.8.dist-info").mkdir()
    (tmp_path / "pyittbind-9.8.dist-info" / "METADATA").write_text("Name: pyittbind\nVersion: 9.8")
    assert run_cli("--version", cwd=tmp_path).stdout == "pyittbind 9.8\n"


def test_an_unknown_command_is_a_usage_error(tmp_path):
    assert "invalid choice: 'rnu'" in run_cli("rnu", cwd=tmp_path, status=2).stderr


def test_light_commands_load_no_large_library(tmp_path):
    source = (
        "import sys; from pyittbind.cli import main;"
        "main(['path', 'collector']); main(['run', 'true']);"
        "print(*{'numpy', 'rich', 'pyarrow', 'pyittbind.trace._trace'} & set(sys.modules), end='.')"
    )
    assert run([sys.executable, "-c", source], cwd=tmp_path).stdout.endswith("\n.")


def test_a_closed_pipe_ends_quietly(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    with started("path", "collector", cwd=tmp_path, stdout=writer) as process:
        os.close(writer)
        assert process.communicate() == (None, "")
        assert process.returncode == 128 + signal.SIGPIPE


def test_ctrl_c_ends_quietly(monkeypatch, capsys):
    from pyittbind.cli import main, path

    monkeypatch.setattr(path, "execute", lambda args: signal.default_int_handler(2, None))
    assert main(["path", "collector"]) == 128 + signal.SIGINT
    assert capsys.readouterr() == ("", "")


def test_a_path_cannot_steer_the_terminal(tmp_path):
    (tmp_path / "a\x1b[2J\nb").touch()
    result = run_cli("run", "-o", "a\x1b[2J\nb", one_task(tmp_path), cwd=tmp_path, status=1)
    assert r"a\x1b[2J\nb" in only_line(result)
