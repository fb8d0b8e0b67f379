"""Annotations under torch.compile, torch.export and TorchScript. The checks are in compiled/."""

import sys
from pathlib import Path

import pytest

import harness


def run_checks(programs, *modules, **variables):
    harness.need_modules("torch")
    command = [sys.executable, Path(__file__).with_name("compiled"), *modules]
    env = programs.variables | variables
    return harness.run(command, cwd=programs.folder, env=env, timeout=600)


@pytest.mark.extras
def test_compiled_code_is_the_same_as_without_annotations(programs):
    printed = run_checks(programs, "left_out", "decorated").stderr.splitlines()
    # Without the accelerator, `trace_functions` rightly says that it records nothing.
    assert not [line for line in printed if "pyittbind" in line and "accelerator" not in line]


@pytest.mark.extras
def test_a_setting_splits_graphs_and_warns_once_where_it_cannot(programs):
    result = run_checks(programs, "splitting", PYITTBIND_SPLIT_GRAPHS=1)
    assert result.stderr.count("where torch.compile may not split its graph") == 1


def test_an_unknown_release_of_dynamo_still_imports(program):
    package = program.folder / "torch"
    package.mkdir()
    (package / "__init__.py").touch()
    (package / "_dynamo.py").write_text("ran = True")
    source = """
        import sys
        assert "torch" not in sys.modules and "pyittbind._auto._compiling" not in sys.modules
        import torch._dynamo
        assert torch._dynamo.ran and type(torch._dynamo.__loader__) is type(torch.__loader__)
    """
    assert "torch._dynamo is not supported" in program.run(source, quiet=False).stderr
