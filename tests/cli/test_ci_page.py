"""The commands of docs/ci.md do what the page says."""

import os
import re
import sys
from pathlib import Path

import pytest

import harness

PAGE = (harness.ROOT / "docs" / "ci.md").read_text(encoding="utf-8")
# The growth is so large that no load can hide it.
SUITE = """
import time
import pyittbind as itt

def test_import():
    with itt.task("parse"):
        for _ in range({pages}):
            time.sleep(0.005)
"""
PYTHON = """
from pyittbind import trace
results = []
{}
print([bool(result["failures"]) for result in results])
"""


@pytest.mark.slow
def test_the_walk_through_finds_the_slow_task_and_the_other_examples_run(tmp_path):
    for folder, pages in (("base", 1), ("change", 60)):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "test_app.py").write_text(SUITE.format(pages=pages))
    walk_through, two_runs = re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)
    env = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    # Loading every installed plugin would take most of the time.
    env |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1, "PYTEST_ADDOPTS": "-p pyittbind"}
    result = harness.run(["bash", "-ec", walk_through], cwd=tmp_path, env=env, status=1)
    assert re.search(r"^parse .* regressed$", result.stdout, re.MULTILINE)
    shown = re.search(r"```text\n(.*?)```", PAGE, re.DOTALL)[1].splitlines()
    assert shown[0] in result.stdout and shown[-1] in result.stderr

    links = {"yesterday": "before-1", "good-trace": "before-2", "today": "after-1"}
    for number in (1, 2, 3):
        links |= {f"old-{number}": f"before-{number}", f"new-{number}": f"after-{number}"}
    for link, run in links.items():
        (tmp_path / link).symlink_to(f"runs/{run}")
    result = harness.run(["bash", "-ec", two_runs], cwd=tmp_path, env=env, status=1)
    assert "tasks whose median grew by more than 10%" in result.stderr
    calls = re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1]
    source = PYTHON.format(re.sub(r"result = (.*)", r"results.append(\1)", calls))
    assert harness.run_python(source, cwd=tmp_path).stdout == "[True, True]\n"
