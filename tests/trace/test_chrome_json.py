"""What the events of torch.profiler and of other Chrome JSON become."""

import json
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import harness
from pyittbind import Error, trace
from pyittbind.cli import main, view
from pyittbind.trace._read import chrome_calls
from pyittbind.trace.events import Relation, Track
from trace_files.packed import Packed
from trace_files.profiles import BASE_NS, complete, flow, profile, save, title, training_step


def arrows(opened):
    names = {task.id: task.name for task in opened.tasks()}
    relations = (one for one in opened.events() if isinstance(one, Relation))
    return sorted((names[one.tail], names[one.head]) for one in relations)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", ["p.json", "p.json.gz", "no suffix"])
def test_a_profile_keeps_its_streams_shapes_and_arrows_in_any_order(tmp_path, name, seed):
    events = training_step()
    if seed:
        random.Random(seed).shuffle(events)
    opened = trace.open(save(tmp_path / name, profile(events, rank=3)))
    assert [one[:4] for one in opened.processes] == [(400, "node-3", 3, ("python",))]
    tasks = {(one.domain, one.name): one for one in opened.tasks()}
    assert {key: (one.depth, one.self_ns, one.track) for key, one in tasks.items()} == {
        ("user_annotation", "step"): (0, 30_000, None),
        ("cpu_op", "aten::linear"): (1, 35_000, None),
        ("cuda_runtime", "cudaLaunchKernel"): (2, 5000, None),
        ("cuda_runtime", "cudaStreamSynchronize"): (1, 30_000, None),
        ("cpu_op", "LinearBackward"): (0, 20_000, None),
        ("gpu_user_annotation", "step"): (0, 50_000, Track("GPU 0", "stream 7 annotations")),
        ("cuda_sync", "Stream Sync"): (0, 45_000, Track("GPU 0", "stream 7 waits")),
        ("kernel", "gemm"): (0, 20_000, Track("GPU 0", "stream 7")),
        ("kernel", "early relu"): (0, 15_000, Track("GPU 0", "stream 7")),
        ("gpu_memcpy", "Memcpy DtoH"): (0, 10_000, Track("GPU 1", "stream 20")),
    }
    linear = tasks["cpu_op", "aten::linear"]
    assert linear.start_ns == BASE_NS + 110_001
    shapes = {"Input Dims": "[[32, 64], [64]]", "Input type": '["float", "float"]'}
    assert linear.args == shapes | {"External id": 2}
    assert tasks["kernel", "gemm"].args == {"grid": "[8, 1, 1]", "occupancy": 0.5}
    assert arrows(opened) == [("aten::linear", "LinearBackward"), ("cudaLaunchKernel", "gemm")]
    assert [one.name for one in opened.markers()] == ["PyTorch Profiler (0)", "Record Window End"]
    threads = {row["thread"] for row in opened.report(by="thread")["tasks"]}
    assert {"autograd", "GPU 0: stream 7"} < threads
    assert opened.warnings == []


def test_a_gpu_may_have_the_number_of_its_host_and_one_launch_many_kernels(tmp_path):
    host, stream = {"pid": 1, "tid": 1}, {"pid": 1, "tid": 7}
    events = [complete("graph", 10, 5, "cuda_runtime", host), flow("s", 1, 10, host)]
    for name, start in (("skewed", 9), ("second", 20)):
        events += [complete(name, start, 2, "kernel", stream), flow("f", 1, start, stream)]
    opened = trace.open(save(tmp_path / "p.json", profile(events)))
    assert [task.track and task.track.group for task in opened.tasks()] == ["GPU 1", None, "GPU 1"]
    assert arrows(opened) == [("graph", "second"), ("graph", "skewed")]


def test_a_second_process_in_a_profile_keeps_its_own_nesting(tmp_path):
    other = {"pid": 500, "tid": 400}
    events = [complete("ours", 0, 10), complete("theirs", 2, 5, place=other)]
    tasks = trace.open(save(tmp_path / "p.json", profile(events))).tasks()
    assert [(one.depth, one.track) for one in tasks] == [
        (0, None),
        (0, Track("Process 500", "400")),
    ]


def test_facts_may_follow_the_events(tmp_path):
    late = {"traceEvents": []} | profile(rank=2.0, base=float(BASE_NS))
    opened = trace.open(save(tmp_path / "p.json", late))
    assert (opened.processes[0].rank, opened.tasks()[0].start_ns) == (2, BASE_NS + 100_000)


@pytest.mark.parametrize("whole", [7_705_334_367_305, 1_695_835_542_514_261])
def test_times_keep_their_nanoseconds(tmp_path, whole):
    events = (f'{{"ph": "X", "ts": {whole}.{part:03}, "dur": 0}}' for part in range(1000))
    opened = trace.open(save(tmp_path / "p.json", f"[{','.join(events)}]".encode()))
    assert [task.start_ns - 1000 * whole for task in opened.tasks()] == list(range(1000))


@settings(max_examples=25)
@given(st.recursive(st.just([]), lambda inner: st.lists(inner, max_size=4)), st.randoms())
def test_any_tree_is_found_again_from_its_times(tmp_path_factory, tree, shuffler):
    events, expected = [], []

    def add(children, start, depth):
        # A child starts with its parent or as its sibling ends, and only the parent's end differs.
        end = start
        for child in children:
            end = add(child, end, depth + 1)
        events.append(complete(str(depth), start, end + 1 - start))
        expected.append((1000 * start, depth, 1000))
        return end + 1

    add(tree, 0, 0)
    shuffler.shuffle(events)
    tasks = trace.open(save(tmp_path_factory.mktemp("tree") / "t.json", events)).tasks()
    assert [(one.start_ns, one.depth, one.self_ns) for one in tasks] == sorted(expected)


def test_other_chrome_json(tmp_path):
    ui, worker = {"pid": "browser", "tid": "ui"}, {"pid": "12", "tid": 13}
    events = [
        title("process_name", worker, name="renderer"),
        {"ph": "E", "ts": 30, **ui, "args": {"status": "ok", "cached": False}},
        {"ph": "B", "name": "load", "cat": "net", "ts": 10, **ui, "args": {"size": -3}},
        {"ph": "B", "name": "stuck", "ts": 40, **ui},
        {"ph": "b", "name": "fetch", "id": "0x1", "ts": 12, **ui},
        {"ph": "e", "name": "fetch", "id": "0x1", "ts": 35, **ui},
        {"ph": "s", "id": 5, "ts": 15, **ui},
        {"ph": "f", "id": 5, "ts": 36, **ui},
        {"ph": "i", "name": "click", "ts": 20, **worker, "args": {"x": 4}},
        {"ph": "C", "name": "heap", "ts": 50, **worker, "args": {"used": 1.5, "value": 7, "n": ""}},
        {"ph": "C", "name": "heap", "id": 2, "ts": 51, **worker, "args": {"value": 8}},
        {"ph": "E", "ts": 1, **worker},
        {"ph": "O", "ts": 1, **worker},
        {"ph": "t", "id": 6, "ts": 1, **worker},
        {"ph": "X", "name": "when?", **worker},
        {"ph": "X", "name": "backwards", "ts": 1, "dur": -5, **worker},
    ]
    opened = trace.open(save(tmp_path / "t.json", events))
    assert [one.command for one in opened.processes] == [("renderer",), ("browser",)]
    assert [(one.kind, one.name, one.duration_ns, one.finished) for one in opened.tasks()] == [
        ("task", "load", 20_000, True),
        ("overlapped", "fetch", 23_000, True),
        ("task", "stuck", 0, False),
    ]
    assert opened.tasks()[0].args == {"size": -3, "status": "ok", "cached": "false"}
    assert arrows(opened) == [("load", "stuck")]
    assert [(one.name, one.pid, one.tid) for one in opened.markers()] == [("click", 12, 13)]
    assert [(one.name, one.value) for one in opened.counters()] == [
        ("heap used", 1.5),
        ("heap", 7),
        ("heap [2]", 8),
    ]
    report = opened.report(by="thread")
    assert report["tasks"][0]["thread"] == "ui"
    assert [(row["key"], row["last"]) for row in report["metadata"]] == [("x", 4)]
    assert [line.removeprefix("t.json: ") for line in opened.warnings] == [
        "events left out for lack of a valid time or duration: 2",
        "ends left out for lack of a begin: 1",
        "flow events left out, as joining no two tasks of a process: 1",
        "events left out for their phase ('O'): 1",
        "values of counters left out for not being numbers: 1",
    ]


def test_negative_times_are_kept(tmp_path):
    opened = trace.open(save(tmp_path / "t.json", [complete("a", -5, 2), complete("b", 1, 2)]))
    assert [task.start_ns for task in opened.tasks()] == [0, 6000]
    assert opened.warnings == ["t.json: it has negative times, so all were moved by 5,000 ns"]


@pytest.fixture
def ranks(tmp_path):
    (folder := tmp_path / "ranks").mkdir()
    for rank, name in enumerate(["c.pt.trace.json", "b.json.gz", "a.json"]):
        save(folder / name, profile(rank=rank, base=BASE_NS + rank))
    return folder


def test_a_folder_is_read_as_ranks_and_each_file_is_parsed_once(ranks, monkeypatch):
    parsed, writer = [], chrome_calls.CallWriter
    monkeypatch.setattr(chrome_calls, "CallWriter", lambda *a: parsed.append(1) or writer(*a))
    opened = trace.open(ranks)
    assert ([one.rank for one in opened.processes], parsed) == ([0, 1, 2], [])
    assert [(one.rank, one.start_ns - BASE_NS) for one in opened.tasks()[:3]] == [
        (rank, 100_000 + rank) for rank in range(3)
    ]
    assert main(["export", str(ranks), "-o", str(ranks.with_suffix(".pftrace"))]) == 0
    assert len(parsed) == 3


def test_workers_a_pickle_and_a_pack_give_the_same_report(ranks, capsys):
    assert main(["report", str(ranks), "--workers", "2", "--tree", "--format", "json"]) == 0
    opened = trace.open(ranks)
    expected = opened.report(tree=True)
    assert (json.loads(capsys.readouterr().out), expected["count"]) == (expected, 30)
    with ThreadPoolExecutor(2) as executor:
        assert trace.open(ranks, executor=executor).report(tree=True) == expected
    assert pickle.loads(pickle.dumps(opened)).report(tree=True) == expected
    for part in (opened, opened.select(domain="kernel", start=45e-6)):
        part.pack(pack := ranks.with_suffix(".ittz"))
        assert trace.open(pack).report(tree=True) == part.report(tree=True)
        assert trace.open(pack).tasks() == part.tasks()


def test_strays_copies_and_exports_in_a_folder_are_left_out(ranks):
    trace.open(ranks).export(ranks / "all.json")
    save(ranks / "config.json", {"layers": 3})
    save(ranks / "a.json.gz", profile(rank=2))
    report = trace.open(ranks).report()
    assert report["count"] == 30
    named = [line.split()[0] for line in report["warnings"]]
    assert named == [str(ranks / name) for name in ("config.json", "a.json.gz", "all.json")]
    Packed().save(ranks)
    assert [one.path[-4:] for one in trace.open(ranks).processes] == [".itt"]


def test_a_folder_of_other_json_is_no_trace(tmp_path):
    save(tmp_path / "config.json", {"layers": 3})
    with pytest.raises(Error, match=r"holds no \.itt file .*config\.json is JSON, but no trace"):
        trace.open(tmp_path)


def test_our_export_reads_back(ranks, tmp_path):
    original = trace.open(ranks)
    original.export(tmp_path / "all.json")
    again = trace.open(tmp_path / "all.json")
    assert [one[:4] for one in again.processes] == [one[:4] for one in original.processes]
    assert [(*one[:8], one.rank, one.track) for one in again.tasks()] == [
        (*one[:8], one.rank, one.track) for one in original.tasks()
    ]
    assert (arrows(again), again.warnings) == (arrows(original), [])


def test_diff_tells_a_trace_from_a_saved_report(tmp_path, capsys):
    before = save(tmp_path / "before.json", profile([complete("mm", 0, 10)]))
    after = save(tmp_path / "after.json", profile([complete("mm", 0, 15)]))
    baseline = save(tmp_path / "baseline.json", trace.open(before).report())
    for old in (before, baseline):
        assert main(["diff", str(old), str(after), "--format", "json"]) == 0
        assert json.loads(capsys.readouterr().out)["tasks"][0]["change_percent"] == 50
    with pytest.raises(Error, match="is a saved report"):
        trace.open(baseline)


def test_view_selects_from_json(tmp_path, monkeypatch):
    served = []

    def keep(page, *_, **__):
        served.append(page.trace.read_bytes())

    monkeypatch.setattr(view, "serve_until_interrupted", keep)
    path = save(tmp_path / "p.json", profile())
    main(["view", str(path)])
    main(["view", str(path), "--domain", "kernel"])
    assert served[0] == path.read_bytes()
    assert (b"gemm" in served[1], b"aten::linear" in served[1]) == (True, False)


@pytest.mark.extras
def test_the_real_profiler(tmp_path):
    harness.need_modules("torch")
    source = """if True:
        import torch
        layer = torch.nn.Linear(64, 8)
        with torch.profiler.profile(record_shapes=True, profile_memory=True) as profiler:
            layer(torch.ones(32, 64)).sum().backward()
        profiler.export_chrome_trace("real.json")
    """
    harness.run_python(source, cwd=tmp_path)
    events = json.loads((tmp_path / "real.json").read_text())["traceEvents"]
    opened = trace.open(tmp_path)
    tasks = opened.tasks()
    assert sorted((one.name, one.duration_ns) for one in tasks) == sorted(
        (one["name"], round(one["dur"] * 1000)) for one in events if one.get("cat") == "cpu_op"
    )
    [addmm] = [one for one in tasks if one.name == "aten::addmm"]
    assert (addmm.depth, addmm.args["Input Dims"]) == (1, "[[8], [32, 64], [64, 8], [], []]")
    assert ("aten::addmm", "AddmmBackward0") in arrows(opened)
    assert opened.warnings == []


def test_a_rank_and_a_host_may_follow_the_events(tmp_path):
    document = profile(rank=3)
    document |= {key: document.pop(key) for key in ("distributedInfo", "host_name")}
    [process] = trace.open(save(tmp_path / "p.json", document)).processes
    assert (process.rank, process.host) == (3, "node-3")


def test_a_name_and_a_host_at_the_end_of_a_long_profile_are_found(tmp_path):
    events = [complete("aten::mm", start, 1) for start in range(3000)]
    document = profile([*events, title("process_name", {"pid": 400}, name="python")])
    document["host_name"] = document.pop("host_name")
    path = save(tmp_path / "p.json", document)
    trace.open(path).export(tmp_path / "out.json")
    assert '"rank 0: python"' in (tmp_path / "out.json").read_text()
    trace.open(path).pack(tmp_path / "p.ittz")
    for one in (path, tmp_path / "p.ittz"):
        [row] = trace.open(one).report()["processes"]
        assert (row["host"], row["command"]) == ("node-0", ["python"])


def test_a_profile_of_two_processes_gets_a_warning(tmp_path):
    events = [complete("aten::mm", 5, 1, place={"pid": pid, "tid": pid}) for pid in (400, 500)]
    [warning] = trace.open(save(tmp_path / "p.json", profile(events))).warnings
    assert "operators of 2 processes, which are read as one" in warning


def test_an_async_end_needs_no_name(tmp_path):
    steps = [("b", "outer"), ("b", "first"), ("b", "second"), ("e", "first"), ("e", ""), ("e", "")]
    events = [
        {"ph": phase, "cat": "io", "id": 1, "pid": 1, "ts": time} | ({"name": name} if name else {})
        for time, (phase, name) in enumerate(steps)
    ]
    opened = trace.open(save(tmp_path / "p.json", events))
    ends = {one.name: one.end_ns for one in opened.tasks() if one.finished}
    assert (ends, opened.warnings) == ({"first": 3000, "second": 4000, "outer": 5000}, [])
