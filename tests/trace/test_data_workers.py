"""A DataLoader's workers have a role, follow their trainer, and are joined to its steps."""

import json
from collections import defaultdict

import pytest

import browser
from pyittbind import trace
from trace_files import timelines
from trace_files.training import job, process, training_step, worker

NAMES = [
    name.format(rank)
    for rank in range(2)
    for name in (
        "rank {}: solver --fast",
        "DataLoader worker 0 (rank {})",
        "DataLoader worker 1 (rank {})",
    )
]


def exported(source, path, **selection):
    trace.open(source).select(**selection).export(path)
    return path


def names_in_order(path):
    events = json.loads(path.read_text())["traceEvents"]
    order = {e["pid"]: e["args"]["sort_index"] for e in events if e["name"] == "process_sort_index"}
    names = {e["pid"]: e["args"]["name"] for e in events if e["name"] == "process_name"}
    return [names[pid] for pid in sorted(order, key=order.get)]


def arrows(path):
    ends = defaultdict(list)
    for one in sorted(timelines.slices(path), key=lambda one: one.start):
        assert "itt.id" not in one.args
        for number in one.arrows:
            ends[number].append((one.name, one.row))
    return sorted(ends.values())


def test_chromes_json_lists_workers_after_their_trainer_and_reads_back(tmp_path):
    path = exported(job(tmp_path / "trace"), tmp_path / "out.json")
    assert names_in_order(path) == NAMES
    before, after = (trace.open(one).report()["processes"] for one in (tmp_path / "trace", path))
    expected = [(50, 0, "DataLoader worker 0"), (100, 0, None), (101, 0, "DataLoader worker 1")]
    for rows in (before, after):
        assert [(row["pid"], row["rank"], row["role"]) for row in rows[:3]] == expected


def test_perfettos_format_has_their_order_and_their_parents(tmp_path):
    packets = timelines.perfetto_packets(exported(job(tmp_path / "t"), tmp_path / "out.pftrace"))
    tracks = [one.track_descriptor for one in packets if one.track_descriptor.HasField("process")]
    tracks.sort(key=lambda track: track.sibling_order_rank)
    assert [track.process.process_name for track in tracks] == NAMES
    parents = {one.pid: one.ppid for packet in packets for one in packet.process_tree.processes}
    assert parents == {50: 100, 101: 100, 150: 200, 201: 200}


@pytest.mark.parametrize("suffix", [".json", ".pftrace"])
@pytest.mark.parametrize("packed", [False, True])
def test_an_arrow_joins_each_batch_to_its_step(tmp_path, suffix, packed):
    source = job(tmp_path / "trace")
    if packed:
        trace.open(source).pack(source := tmp_path / "run.ittz")
    assert arrows(exported(source, tmp_path / f"out{suffix}")) == [
        [("batch", "thread 150"), ("step", "thread 200")],
        [("batch", "thread 50"), ("step", "thread 100")],
        [("step", "thread 100"), ("batch", "thread 101")],
        [("step", "thread 200"), ("batch", "thread 201")],
    ]


@pytest.mark.extras
@pytest.mark.parametrize("name", ["out.json", "out.pftrace"])
def test_perfetto_shows_the_names_and_the_arrows(tmp_path, name):
    with browser.timeline(exported(job(tmp_path / "trace"), tmp_path / name)) as ui:
        assert ui.import_errors() == {}
        assert {row["name"] for row in ui.query("select name from process where pid")} == set(NAMES)
        assert ui.query("select count(*) as arrows from flow") == [{"arrows": 4}]


def test_a_fork_server_is_not_the_parent(tmp_path):
    command = ("python", "-c", "from multiprocessing.forkserver import main; main(3)")
    trainer, server = process(100), process(101, ancestors=[100], command=command)
    training_step(trainer.thread(), 0, batch=1)
    server.thread().task(5, 6, "import")
    old = worker(102, "pt_data_worker", {1: (10, 20)}, ancestors=[101, 100], command=command)
    for file in (trainer, server, old):
        file.save(tmp_path / "trace")
    path = exported(tmp_path / "trace", tmp_path / "out.json")
    assert names_in_order(path)[-1] == "DataLoader worker (parent 100)"
    assert arrows(path) == [[("batch", "thread 102"), ("step", "thread 100")]]


def test_processes_that_claim_each_other_as_parent_are_all_drawn(tmp_path):
    for pid, parent in ((1, 2), (2, 1), (3, 3)):
        worker(pid, "pt_data_worker", {pid: (10, 20)}, ancestors=[parent]).save(tmp_path / "trace")
    assert len(timelines.slices(exported(tmp_path / "trace", tmp_path / "out.pftrace"))) == 3


@pytest.mark.parametrize("by", ["process", "thread"])
def test_a_worker_is_compared_only_with_other_workers(tmp_path, by):
    files = [process(100, 0), *(worker(pid, "pt_data_worker", {}, 0, [100]) for pid in (101, 102))]
    for file, duration in zip(files, (900, 10, 30), strict=True):
        file.thread().task(10, 10 + duration, "aten::stack", "PyTorch")
        file.save(tmp_path)
    [row] = trace.open(tmp_path).report(by=by)["imbalance"]
    assert (row["pid"], row["role"], row["max_over_mean"]) == (102, "DataLoader worker", 1.5)
    by_rank = trace.open(tmp_path).report(by="rank")
    assert (by_rank["tasks"][0]["total_ns"], by_rank["warnings"]) == (940, [])
