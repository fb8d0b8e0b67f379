"""However the files are shared out among workers, the results are the same."""

import json
import multiprocessing
import pickle
import random
import shutil
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import pytest

import harness
from pyittbind import trace
from pyittbind.trace._analysis import statistics as our_statistics
from pyittbind.trace._read import parallel, recording, scan
from trace_files import fuzz, packed
from trace_files.packed import Packed


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """Three processes that sent every kind of event, a damaged file and an empty one."""
    folder = tmp_path_factory.mktemp("job")
    for rank in (0, 1, 1):
        env = harness.recording_to(folder) | {"INTEL_SEA_FEATURES": "memstat", "RANK": rank}
        script = Path(fuzz.__file__).with_name("everything.py")
        harness.run([sys.executable, script], cwd=folder, env=env)
    (folder / "cut-short.itt").write_bytes(fuzz.kept_trace(1)[:6000])
    (folder / "empty.itt").touch()
    return folder


def everything_from(path, scratch, executor):
    def opened():
        return trace.open(path, executor=executor)

    opened().export(scratch / "t.folded")
    opened().select(cut="late").pack(scratch / "t.ittz")
    found = [
        *(opened().report(by=by, tree=True) for by in (None, "rank", "process", "thread")),
        opened().select(cut="late", start=1e-4, name="*o*").report(),
        *(opened().tasks(), opened().markers(), opened().counters()),
        *(opened().warnings, opened().cuts, str(opened().summary())),
        (scratch / "t.folded").read_text(),
        trace.open(scratch / "t.ittz", executor=executor).report(),
    ]
    return list(map(repr, found))


def test_threads_and_processes_give_the_same_results(job, tmp_path, monkeypatch):
    expected = everything_from(job, tmp_path, None)
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert everything_from(job, tmp_path, pool) == expected
    monkeypatch.setattr(parallel, "_JOBS", 2)  # Several files now share a job.
    with ThreadPoolExecutor(3) as pool:
        assert everything_from(job, tmp_path, pool) == expected


def test_merged_sections_add_up_those_of_the_files(job, tmp_path):
    files = [one.path for one in trace.open(job).processes if one.rank is not None]
    for file in files:
        shutil.copy(file, tmp_path)
    merged, apart = trace.open(tmp_path).report(), [trace.open(one).report() for one in files]
    sums = {"markers": "count", "counters": "count", "histograms": "count", "groups": "total_ns"}
    sums |= {"relations": "count", "metadata": "count", "sync": "hold_ns", "tasks": "self_ns"}
    for section, figure in (sums | {"heap": "peak_bytes", "memory": "live_bytes"}).items():
        assert len(merged[section]) == len(apart[0][section])
        total = sum(row[figure] for report in apart for row in report[section])
        assert sum(row[figure] for row in merged[section]) == total > 0
    loss = next(row for row in merged["counters"] if row["name"] == "loss")
    assert (loss["min"], loss["max"], loss["last"]) == ("-Infinity", "Infinity", 0.25)
    assert len(merged["open_tasks"]) == merged["unfinished"] == 3


@pytest.mark.parametrize("exact_limit", [10**6, 500], ids=["exact", "in buckets"])
def test_quantiles_are_those_of_all_ranks_together(tmp_path, monkeypatch, exact_limit):
    for name, value in (("_EXACT_LIMIT", exact_limit), ("_FEW_COUNTS", 50), ("_GROUPS_AT_ONCE", 2)):
        monkeypatch.setattr(our_statistics, name, value)
    chance, durations = random.Random(1), {}
    for pid, rank in enumerate((0, 1, 1, 2, 3), 100):
        file = Packed(pid, rank=rank)
        for step in range(1, chance.randrange(100, 900)):
            name, duration = chance.choice("abc"[: 1 + rank]), chance.randrange(1000, 10**6 << rank)
            file.thread().task(step * 10**7, step * 10**7 + duration, name)
            for key in ((name, None), (name, rank)):
                durations.setdefault(key, []).append(duration)
        file.save(tmp_path)
    with ThreadPoolExecutor(2) as pool:
        opened = trace.open(tmp_path, executor=pool)
        report = opened.report(by="rank")
        rows = opened.report()["tasks"] + report["tasks"]
    assert len(rows) == len(durations)
    for row in rows:
        true = sorted(durations[row["name"], row.get("rank")])
        assert [row[key] for key in ("count", "min_ns", "max_ns")] == [len(true), true[0], true[-1]]
        expected = [int(statistics.median(true)), true[-(-99 * len(true) // 100) - 1]]
        tolerance = 0.002 if exact_limit == 500 else 0
        assert [row["median_ns"], row["p99_ns"]] == pytest.approx(expected, rel=tolerance)
    # Only ranks 2 and 3 ran "c", and the other two count as 0.
    spread = next(row for row in report["imbalance"] if row["name"] == "c")
    assert (spread["min_ns"], spread["mean_ns"]) == (0, round(sum(durations["c", None]) / 4))


def test_names_that_have_left_the_caches_are_found_again(tmp_path, monkeypatch):
    for module in (recording, scan):
        monkeypatch.setattr(module, "CACHED_NAMES", 10)
    file, names = Packed(), [f"request é{number}" for number in range(5000)]
    for time, name in enumerate(names * 3, 1):
        file.thread().task(10 * time, 10 * time + 5, name)
    file.thread().record(packed.MARKER, 10**6, name=names[7], domain="app")
    opened = trace.open(file.save(tmp_path))
    assert [task.name for task in opened.tasks()] == names * 3
    report = opened.report(sort="name", top=3)
    assert [(row["name"], row["count"]) for row in report["tasks"]] == [
        (name, 3) for name in sorted(names)[:3]
    ]
    assert report["markers"][0]["name"] == names[7]


def test_progress_reaches_the_size_and_a_pickle_leaves_the_executor_out(job):
    calls = []
    with ThreadPoolExecutor(2) as pool:
        opened = trace.open(job, executor=pool, progress=lambda *call: calls.append(call))
        expected = opened.report()["count"]
        copy = pickle.loads(pickle.dumps(trace.open(job, executor=pool)))
    assert calls == sorted(calls)
    assert (len(calls), calls[-1]) == (4, (opened.size, opened.size))
    assert copy.report()["count"] == expected
    with pytest.raises(TypeError, match="Executor"):
        trace.open(job, executor=4)


def test_the_command_gives_the_same_with_any_number_of_workers(job):
    words = ("report", job, "--format", "json", "--by", "rank", "--workers")
    one, three = (harness.run_cli(*words, count, cwd=job) for count in (1, 3))
    assert json.loads(one.stdout)["count"] > 30
    assert (three.stdout, three.stderr) == (one.stdout, "")


@pytest.mark.extras
def test_a_dask_cluster_does_the_reading(job, tmp_path):
    harness.need_modules("distributed")
    source = """
        import sys
        from distributed import Client, LocalCluster
        from pyittbind import trace

        def read(executor):
            opened = trace.open(sys.argv[1], executor=executor)
            opened.pack("t.ittz")
            late = opened.select(cut="late")
            packed = trace.open("t.ittz", executor=executor)
            return repr([opened.report(by="rank", tree=True), late.tasks(), packed.report()])

        def has_read():
            return "pyittbind.trace._analysis.report" in sys.modules

        if __name__ == "__main__":
            settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
            with LocalCluster(host="127.0.0.1", **settings) as cluster, Client(cluster) as client:
                assert not any(client.run(has_read).values())
                assert read(client.get_executor(pure=False)) == read(None)
                assert read(client.get_executor()) == read(None)
                print(any(client.run(has_read).values()))
    """
    assert harness.run_python(source, job, cwd=tmp_path, timeout=600).stdout == "True\n"
