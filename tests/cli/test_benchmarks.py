import sys

import pytest

from harness import ROOT, need_modules, need_nsys, need_nvtx_headers, need_program, run


@pytest.mark.slow
def test_every_row_is_measured_in_quick_mode():
    need_modules("pyitt", "ittapi", "nvtx", "viztracer", "torch", "pyarrow")
    need_program("py-spy")
    need_nsys(), need_nvtx_headers("new")
    printed = run([sys.executable, "-m", "benchmarks", "--quick"], cwd=ROOT, timeout=600).stdout
    assert "CPython" in printed.splitlines()[0]
    rows = [line.split("|")[1:-1] for line in printed.splitlines() if line.startswith("| ")][1:]
    assert len(rows) == 98
    assert sum("ctypes only" in work for work, *_ in rows) == 10
    for _, ours, _, _, target, verdict in rows:
        float(ours.split()[0].replace(",", ""))
        assert bool(target.strip()) == bool(verdict.strip())
