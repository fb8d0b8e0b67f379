"""A PyTorch recording's summary leads with its steps, its layers and its operators."""

import random
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

import pytest

from pyittbind import trace
from trace_files import profiles
from trace_files.packed import CUT, Packed
from trace_files.training import job, layer, training_step, within


def figures(rows, keys):
    return [tuple(row[key] for key in keys.split()) for row in rows]


def tables(summary):
    """Returns the first cell of each row, by the title of its table."""
    blocks = (block.splitlines() for block in str(summary).split("\n\n")[1:])
    return {lines[0]: [row.strip().split("  ")[0] for row in lines[3:]] for lines in blocks}


def test_steps_are_split_into_their_phases(tmp_path):
    file = Packed()
    thread = file.thread()
    training_step(thread, 0)
    thread.task(1910, 1990, "data", "torch.step")
    training_step(thread, 1)
    # This step turns out to have ended before the data was fetched.
    thread.begin(3000, "step", "torch.step")
    thread.task(3010, 3040, "forward", "torch.step")
    thread.task(3050, 3080, "forward", "torch.step")
    thread.task(3200, 3300, "data", "torch.step")
    thread.end(3400, at=3100)
    file.thread(7).task(3020, 3030, "backward", "torch.step")
    thread.begin(4000, "step", "torch.step")
    thread.task(4010, 4500, "backward", "torch.step")
    rows = trace.open(file.save(tmp_path)).report(top=1)["steps"]
    assert figures(rows, "kind phase steps total_ns mean_ns share") == [
        ("training", "data", 2, 200, 100, 0.1111),
        ("training", "forward", 2, 600, 300, 0.3333),
        ("training", "backward", 2, 800, 400, 0.4444),
        ("training", "optimizer", 2, 100, 50, 0.0556),
        ("training", "other", 2, 100, 50, 0.0556),
        ("inference", "data", 1, 0, 0, 0),
        ("inference", "forward", 1, 60, 60, 0.6),
        ("inference", "other", 1, 40, 40, 0.4),
    ]


def test_the_time_between_epochs_has_a_row_but_a_pause_and_a_servers_wait_do_not(tmp_path):
    file, second = Packed(), 10**9
    # Each has its number, its start and its phase. Steps 2 to 4 were not recorded.
    steps = [(0, 1, "backward"), (1, 3, "backward"), (5, 10, "backward")]
    for number, start, phase in [*steps, (6, 14, "forward"), (7, 30, "forward")]:
        start *= second
        with within(file.thread(), start, start + second, "step", "torch.step", step=number):
            file.thread().task(start + 1, start + 9, phase, "torch.step")
    for time, name in ((2 * second + 1, b"save"), (3 * second - 1, b"train")):
        file.definitions.record(CUT, time, name)
    opened = trace.open(file.save(tmp_path))
    assert opened.select(cut=["(start)", "train"]).report()["steps"][-1]["total_ns"] == 3 * second
    between = [row for row in opened.report()["steps"] if row["kind"] == "between"]
    assert figures(between, "steps total_ns") == [(2, 4 * second)]
    assert tables(opened.summary())["Steps"][-2:] == ["other", "between steps"]


def test_a_layers_own_time_has_its_operators_but_not_its_layers(tmp_path):
    report = trace.open(job(tmp_path)).report()
    assert figures(report["layers"], "path class calls forward_ns backward_ns own_ns") == [
        ("fc", "Linear", 8, 4 * 300, 4 * 360, 4 * 560),
        ("Net", "Net", 4, 4 * 280, 4 * 380, 4 * 100),
    ]


def test_figures_hold_for_any_nesting_across_batches(tmp_path):
    generator, file, own = random.Random(1), Packed(chunk_size=8000), Counter()

    def fill(thread, start, end, outer, depth):
        cuts = sorted(generator.randint(start, end) for _ in range(6 * (depth < 8)))
        for first, last in zip(cuts[::2], cuts[1::2], strict=True):
            name = generator.choice(["a", "b", "c", None])
            with within(thread, first, last, name or "op", "torch.module" if name else "PyTorch"):
                fill(thread, first, last, name or outer, depth + 1)
            own[name] += last - first
            own[outer] -= (last - first) * bool(name)

    for tid in (1, 2):
        with within(file.thread(tid), 10, 10**7, "step", "torch.step"):
            file.thread(tid).task(11, 21, "optimizer", "torch.step")
            fill(file.thread(tid), 30, 10**7, None, 0)
    report = trace.open(file.save(tmp_path)).report()
    assert report["count"] > 2 * 8192
    assert dict(figures(report["layers"], "path own_ns")) == {name: own[name] for name in "abc"}
    assert figures(report["steps"], "phase total_ns")[3] == ("optimizer", 20)


def test_models_that_share_a_path_are_told_apart_by_class(tmp_path):
    file = Packed()
    for start, name in ((10, "Linear"), (20, "Conv2d")):
        with layer(file.thread(), start, start + 5, "0", name):
            pass
    rows = trace.open(file.save(tmp_path)).report()["layers"]
    assert figures(rows, "path class calls") == [("0", "Linear", 1), ("0", "Conv2d", 1)]


def test_the_summary_shows_each_thing_once(tmp_path):
    opened = trace.open(job(tmp_path))
    assert list(tables(opened.summary()).items())[:4] == [
        ("Steps", ["training step", "data", "forward", "backward", "optimizer", "other"]),
        ("Layers", ["fc", "Net"]),
        ("Operators by self time", ["aten::addmm", "checkpoint", "aten::linear"]),
        ("Tasks", ["mine", "batch"]),
    ]
    assert opened.report() == opened.report(sort="total")
    assert opened.report()["tasks"][0]["name"] == "step"


@pytest.mark.parametrize("option", [{"sort": "total"}, {"by": "rank"}, {"by_arg": "step"}])
def test_an_option_brings_back_one_table_of_all_tasks(tmp_path, option):
    shown = tables(trace.open(job(tmp_path)).summary(top=None, **option))
    assert list(shown)[:2] == ["Steps", "Tasks"]
    assert {"step", "fc", "aten::addmm", "mine"} <= set(shown["Tasks"])
    assert "Layers" not in shown


def test_a_profile_leads_with_its_operators(tmp_path):
    shown = tables(trace.open(profiles.save(tmp_path / "p.json", profiles.profile())).summary())
    assert next(iter(shown.items())) == (
        "Operators by self time",
        ["aten::linear", "LinearBackward"],
    )
    assert "gemm" in shown["Tasks"]


@pytest.mark.parametrize(
    ("selection", "steps"),
    [
        ({}, 4),
        ({"domain": "torch.step"}, 4),
        ({"start": 700e-9}, 2),
        ({"end": 1900e-9}, 2),
        ({"name": ["step", "forward"]}, 0),
        ({"min_duration": 500e-9}, 0),
    ],
)
def test_a_selection_or_its_pack_counts_only_whole_steps(tmp_path, selection, steps):
    selected = trace.open(job(tmp_path / "trace")).select(**selection)
    selected.pack(tmp_path / "run.ittz")
    rows = selected.report()["steps"]
    assert figures(rows, "kind steps") == [("training", steps)] * 5 * bool(steps)
    assert str(trace.open(tmp_path / "run.ittz").summary()) == str(selected.summary())


def test_workers_give_the_same_report(tmp_path):
    with ProcessPoolExecutor(1) as pool:
        assert trace.open(job(tmp_path), executor=pool).report() == trace.open(tmp_path).report()
