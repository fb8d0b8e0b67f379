"""`run --torch`, on programs with no annotation."""

import sys
import textwrap
from collections import Counter

import pytest

from harness import need_modules, run_cli
from pyittbind import trace

UNANNOTATED = """
import importlib.util, multiprocessing, threading
importlib.util.find_spec("torch")  # As libraries do, to see whether it is installed.
import torch, torch.autograd.profiler_legacy

a = torch.ones(4)

if __name__ == "__main__":
    for _ in range(10):
        a + a
    workers = [
        threading.Thread(target=torch.sin, args=[a]),
        multiprocessing.get_context("fork").Process(target=torch.cos, args=[a]),
        multiprocessing.get_context("spawn").Process(target=torch.arange, args=[3]),
    ]
    for worker in workers:
        worker.start()
        worker.join()

    with torch.autograd.profiler.emit_itt():
        a.tan()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as theirs:
        a.exp()
    print([event.name for event in theirs.events()])
    with torch.autograd.profiler_legacy.profile():
        a.exp()
    a.log()
"""


@pytest.mark.extras
def test_operators_of_every_thread_and_child(tmp_path):
    need_modules("torch")
    (tmp_path / "plain.py").write_text(UNANNOTATED)
    result = run_cli("run", "--torch", "-o", "out", "--", sys.executable, "plain.py", cwd=tmp_path)
    assert result.stdout == "['aten::exp']\n"
    assert "Traceback" not in result.stderr
    assert "Leaked" not in result.stderr

    tasks = [task for task in trace.open(tmp_path / "out").tasks() if task.depth == 0]
    counts = Counter(task.name.removeprefix("aten::") for task in tasks)
    expected = {"add": 10, "sin": 1, "cos": 1, "arange": 1, "tan": 1, "exp": 0, "log": 1}
    assert {name: counts[name] for name in expected} == expected
    threads = {task.name: task.tid for task in tasks}
    assert len({threads[f"aten::{name}"] for name in ("add", "sin", "cos", "arange")}) == 4


def test_a_program_without_torch_is_unchanged(tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "sitecustomize.py").write_text("OWNER = 'the user'")
    source = """
        import sitecustomize, sys
        print(sitecustomize.OWNER, "torch" in sys.modules, sys.path[1])
        """
    (tmp_path / "plain.py").write_text(textwrap.dedent(source))
    env = {"PYTHONPATH": f"{tmp_path}/site:{':'.join(sys.path)}"}
    result = run_cli("run", "--torch", "plain.py", cwd=tmp_path, env=env)
    assert result.stdout == f"the user False {tmp_path}/site\n"
    assert "ran no PyTorch operator" in result.stderr


def test_a_torch_that_cannot_be_recorded_still_runs(tmp_path):
    (tmp_path / "torch.py").write_text("VERSION = 'future'")
    (tmp_path / "plain.py").write_text("import torch; print(torch.VERSION)")
    result = run_cli("run", "--torch", "plain.py", cwd=tmp_path)
    assert result.stdout == "future\n"
    assert "cannot record PyTorch's operators" in result.stderr
