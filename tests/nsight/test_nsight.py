"""What the real Nsight Systems shows. Each run takes seconds, so the tests share two."""

import json
import shutil
import sys
from collections import Counter
from pathlib import Path

import pytest

from harness import COLLECTOR, need_modules
from nsight.reports import Report
from pyittbind import trace

pytestmark = [pytest.mark.extras, pytest.mark.slow]
HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("nsight")


@pytest.fixture(scope="module")
def report(folder):
    need_modules("nvtx")
    return Report(sys.executable, HERE / "annotated.py", COLLECTOR, cwd=folder)


@pytest.fixture(scope="module")
def facts(report, folder):
    return json.loads((folder / "facts.json").read_text())


def test_tasks_have_their_domains_nesting_durations_and_arguments(report, facts):
    outer, inner, mark = map(report.only, ["outer", "inner", "mark"])
    assert [(one.kind, one.domain) for one in (outer, inner, mark)] == [
        *(("nested", "python"), ("nested", "other"), ("mark", "python")),
    ]
    assert outer.holds(inner) and outer.holds(mark) and mark.start > inner.end
    assert 49e6 < inner.end - inner.start < outer.end - outer.start < 1.01 * facts["lasted"]
    expected = {"size": 32, "rate": 0.5, "split": "größe", "shape": [2, 3], "size_again": -1}
    assert outer.args == expected
    a, b = report.only("crossing a"), report.only("crossing b")
    assert a.start < b.start < a.end < b.end
    requests = [event.name for event in report.events if event.domain == "server" and event.end]
    assert requests == [f"request {number}" for number in range(9000)]


def test_overlapped_tasks_regions_frames_and_events(report):
    first, second = (one for one in report.named("fetch") if one.kind == "started")
    assert first.start < second.start < first.end < second.end
    marks = [one for one in report.named("fetch") if one.kind == "mark"]
    assert [mark.args for mark in marks] == [{"number": 1}, {"number": 2}]
    region, overlapped, *others = map(report.only, ["region", "overlapped", "frame", "event"])
    assert {one.kind for one in (region, overlapped, *others)} == {"started"}
    assert region.holds(overlapped) and all(one.end > one.start for one in others)


def test_events_with_their_own_times(report):
    past, mark = report.only("past"), report.only("past mark")
    assert past.end - past.start == pytest.approx(2e6, rel=0.01)
    assert mark.start - past.start == pytest.approx(1e6, rel=0.01)


def test_threads_counters_and_pauses(report):
    assert report.only("loader").tid == report.only("on a thread").tid != report.only("outer").tid
    assert report.counters == {"loss": [2, 0.25]}
    assert report.only("PAUSE").end and not report.named("left out")


def test_forked_children_that_nsight_ignores_run_on_with_one_warning(report, facts):
    assert facts["forks"] == [0, 0]
    printed = report.result.stdout + report.result.stderr
    (warning,) = [line for line in printed.splitlines() if "pyittbind:" in line]
    assert "--trace-fork-before-exec" in warning


def test_status(facts):
    status = facts["status"]
    assert status["attached"] and status["own_collector"] and not status["receives_nvtx"]
    assert status["nvtx_tool"].endswith("libToolsInjection64.so")
    assert facts["text"].endswith(f"NVTX: sent to {status['nvtx_tool']}")


def test_record_works_and_nothing_arrives_twice_or_goes_back(report, folder):
    recorded = trace.open(folder / "trace")
    assert sorted(task.name for task in recorded.tasks()) == ["from nvtx", "in a child", "recorded"]
    assert [marker.name for marker in recorded.markers()] == ["mark from nvtx"]
    assert report.only("in a child").pid != report.only("recorded").pid
    assert report.only("afterwards")
    assert not report.named("from nvtx") + report.named("mark from nvtx")


def test_run_forwards_every_library_and_traced_functions(tmp_path):
    need_modules("ittapi", "nvtx", "torch")
    shutil.copy(HERE / "libraries.py", tmp_path)
    options = ["-o", "trace", "--torch", "--functions-min", "20ms", "--forward", "nvtx"]
    report = Report(
        sys.executable, "-m", "pyittbind", "run", *options, "libraries.py", cwd=tmp_path
    )
    recorded = trace.open(tmp_path / "trace")
    ours = Counter((task.domain, task.name) for task in recorded.tasks() if task.finished)
    ranges = [event for event in report.events if event.end and "withdrawn" not in event.args]
    theirs = Counter((event.domain, event.name) for event in ranges)
    assert ours - theirs == Counter()
    assert theirs - ours == Counter({("", "from nvtx"): 1})
    assert {"PyTorch", "torch.step", "torch.module", "omnitrace"} < {domain for domain, _ in ours}
    assert [step.args["step"] for step in ranges if step.name == "step"] == [0, 1, 2]
    assert report.only("from ittapi").holds(report.only("from omnitrace"))
    slow = report.only("__main__.slow")
    assert slow.domain == "python.functions" and slow.end - slow.start > 29e6
    assert "NVTX ranges go to" in report.result.stdout + report.result.stderr
    assert "annotations are sent to" in (tmp_path / "doctor.txt").read_text()
