"""`diff` as a gate: several runs a side, moved blocks, unfinished tasks and saved baselines."""

import itertools
import json
import random
import sys
import textwrap

import pytest

import harness
from pyittbind import trace
from pyittbind.cli import main
from trace_files.packed import Packed

MS = 10**6
GATE = ("--threshold", "10")


@pytest.fixture
def record(tmp_path):
    """Writes a run that follows the last one in time. It takes each task's calls, in ms."""
    numbers = itertools.count(1)

    def record(tasks, *, left_open=(), open_ms=0, domain="app"):
        number, file = next(numbers), Packed()
        thread, now = file.thread(), number * 10**11
        for name, calls in tasks.items():
            for duration in calls if isinstance(calls, list) else [calls]:
                thread.task(now, now := now + round(duration * MS), name, domain)
        for tid, name in enumerate(left_open, 101):
            file.thread(tid).begin(now, name, domain)
        thread.task(now + open_ms * MS, now + open_ms * MS + 1, "exit")
        return str(file.save(tmp_path / f"run-{number}").parent)

    return record


@pytest.fixture
def diff(capsys):
    def diff(before, after, *options, format="json"):
        sides = [before, after]
        if isinstance(before, list):
            sides = ["--before", *before, "--after", *after]
        status = main(["diff", *map(str, sides), "--format", format, *options])
        printed = capsys.readouterr()
        if format != "json" or not printed.out:
            return " ".join((printed.out + printed.err).split())
        result = json.loads(printed.out)
        assert status == bool(result["failures"])
        return result

    return diff


def failed(result):
    return {row["name"]: row["verdict"] for row in result["tasks"] if row["regressed"]}


def warns(result, words):
    return any(words in warning for warning in result["warnings"])


def test_only_growth_beyond_both_the_threshold_and_the_noise_fails(record, diff):
    before = [
        record({"steady": 10 + i / 10, "wild": (10, 30, 50)[i], "little": 10}) for i in range(3)
    ]
    after = [
        record({"steady": 12 + i / 10, "wild": (20, 40, 45)[i], "little": 10.9}) for i in range(3)
    ]
    result = diff(before, after, *GATE)
    assert failed(result) == {"steady": "regressed"} and not warns(result, "judge noise")
    assert warns(result, "would hide a doubling of wild")
    table = diff(before, after, *GATE, format="table")
    assert "steady app 1 10.1 ms 10.0 ms..10.2 ms 12.1 ms 12.0 ms..12.2 ms +2.00 ms +19.8%" in table
    assert "within noise" in table
    assert not diff(before, after, *GATE, "--min-change", "3ms")["failures"]
    assert not diff(before, after)["failures"]


def test_too_few_runs_are_said_to_be_so(record, diff):
    runs = [record({"a": 10 + i}) for i in range(4)]
    assert warns(diff(runs[0], runs[1]), "one run a side cannot judge noise")
    assert diff(runs[:1], runs[1:2]) == diff(runs[0], runs[1])
    assert warns(diff(runs[:2], runs[2:]), "may fail 1 time in 6")
    assert warns(diff(runs[:1] * 3, runs[1:]), "the same run is given twice before")


def test_what_would_blind_the_gate_is_warned_of(record, diff):
    before, after = ([record({"a": time + i}) for i in range(3)] for time in (20, 60))
    assert not diff(before, after, *GATE)["warnings"]
    assert warns(diff(before + after, after, *GATE), "the same run is given on both sides")
    assert warns(diff(before, after, *GATE, "--min-duration", "40ms"), "give --min-change")
    layered = record({"fc": 1}, domain="torch.module")
    assert warns(
        diff(before[0], layered), "only the runs after the change have the tasks of --torch"
    )


def test_traces_packs_and_reports_mix_and_the_method_gives_the_json(record, diff, tmp_path):
    before, after = ([record({"a": time + i / 10}) for i in range(3)] for time in (10, 20))
    expected = diff(before, after, *GATE)
    assert failed(expected) == {"a": "regressed"}
    trace.open(before[1]).pack(pack := tmp_path / "run.ittz")
    (saved := tmp_path / "saved").write_text(json.dumps(trace.open(before[2]).report()), "utf-16")
    assert diff([before[0], pack, saved], after, *GATE) == expected
    assert trace.open(before[0]).diff(after, before=[pack, saved], threshold=10) == expected
    assert trace.open(after[0]).diff(before=saved) == diff(saved, after[0])
    for wrong in ({}, {"before": pack, "metric": "x"}, {"before": pack, "fail_on": "old"}):
        with pytest.raises(ValueError):
            trace.open(after[0]).diff(**wrong)


@pytest.mark.parametrize(
    ("words", "status"),
    [("A --top 1 B", 0), ("A", 2), ("--before A", 2), ("A --before A --after B", 2)],
)
def test_the_two_forms_do_not_mix(record, words, status):
    runs = {"A": record({"a": 1}), "B": record({"a": 1})}
    assert main(["diff", *(runs.get(word, word) for word in words.split())]) == status


def simulated(random, start, slowness, doubled):
    """A report of 20 tasks on a machine that has two speeds, and that stalls some calls."""
    speed, rows = slowness * random.choice((1, 1, 1.3)), []
    for number in range(20):
        typical = MS * speed * (2 if number in doubled else 1)
        calls = [
            round(typical * random.lognormvariate(0, 0.05))
            + round(MS * random.paretovariate(1.2)) * (random.random() < 0.03)
            for _ in range(1 + number % 2 * 9)
        ]
        figures = {"count": len(calls), "total_ns": sum(calls), "min_ns": min(calls)}
        site = {"kind": "task", "domain": "app", "name": str(number)}
        rows.append(dict.fromkeys(trace.TASK_KEYS, 0) | site | figures)
    empty = {key: [] for key in ("processes", "cuts", "warnings")}
    facts = {"unfinished": 0, "began_before_window": 0, "start_ns": start, "end_ns": start + 1}
    return "", empty | facts | {"tasks": rows}


@pytest.mark.parametrize("takes_turns", [True, False])
def test_noise_seldom_fails_the_gate_and_a_doubling_does(takes_turns):
    seeded, rules = random.Random(1), trace.Rules.checked("total", 10, 0, ())

    def gate(doubled=(), runs=5):
        drift, offset = (1, 1) if takes_turns else (seeded.uniform(0.9, 1.3), 100)
        before = [simulated(seeded, 2 * i + 1, 1, ()) for i in range(runs)]
        after = [simulated(seeded, 2 * i + 1 + offset, drift, doubled) for i in range(runs)]
        return failed(trace.compare(before, after, rules, None))

    assert sum(bool(gate(runs=1)) for _ in range(10)) >= 5
    assert sum(bool(gate()) for _ in range(40)) <= 2
    assert all(str(task) in gate({task}, runs=7) for task in range(6))


def test_tasks_that_grow_together_are_excused_only_if_the_machine_may_be_the_cause(record, diff):
    def run(time):
        return record(dict.fromkeys("abcdef", time))

    unsteady, steady = (10, 11, 10.5, 12, 10), (10, 10.1, 10, 10.2, 10)
    result = diff(*([run(time * by) for time in unsteady] for by in (1, 1.5)), *GATE)
    assert not failed(result) and warns(result, "many tasks grew together")
    assert len(failed(diff(*([run(time * by) for time in steady] for by in (1, 1.5)), *GATE))) == 6
    assert len(failed(diff(*([run(time * by) for time in unsteady] for by in (1, 2)), *GATE))) == 6
    turns = [run(time * by) for time in unsteady for by in (1, 1.5)]
    assert len(failed(diff(turns[::2], turns[1::2], *GATE))) == 6


def blocks(times):
    return {f"main (app.py:{line})": time for line, time in times.items()}


@pytest.mark.parametrize(
    ("before", "after", "pairs", "slower", "is_guess"),
    [
        ({5: 1}, {6: 20}, {6: 5}, [6], False),
        ({5: 1, 7: 20}, {7: 20, 9: 20}, {7: 5, 9: 7}, [7], False),
        ({5: 1, 7: 9}, {5: 30, 7: 1, 9: 9}, {7: 5, 9: 7}, [], True),
        ({5: 1, 7: 9}, {5: 1, 7: 30, 9: 9}, {5: 5, 9: 7}, [], True),
        ({5: 1, 7: 9, 9: 3}, {5: 9, 7: 3}, {5: 7, 7: 9}, [], True),
        ({10: 1, 20: 1}, {11: 20, 21: 1, 40: 1}, {11: 10, 21: 20}, [11], True),
        ({5: [1] * 2, 7: [3] * 9}, {7: [3] * 9, 9: [8] * 4}, {7: 7}, [], True),
    ],
)
def test_unnamed_blocks_pair_although_they_moved(
    record, diff, before, after, pairs, slower, is_guess
):
    bystanders = {"other (app.py:6)": 50, "main (lib.py:6)": 70}
    result = diff(record(blocks(before) | bystanders), record(blocks(after) | bystanders), *GATE)
    paired = [row for row in result["tasks"] if row["count_before"] and row["count_after"]]
    assert {row["name"]: row["name_before"] for row in paired} == {
        **blocks({new: f"main (app.py:{old})" for new, old in pairs.items()}),
        **{name: name for name in (*bystanders, "exit")},
    }
    assert failed(result) == blocks(dict.fromkeys(slower, "regressed"))
    assert warns(result, "blocks in main (app.py)") and warns(result, "a guess") == is_guess


# Each run is the number of calls that finish, and for how many ms another is open, if one is.
@pytest.mark.parametrize(
    ("before", "after", "fails"),
    [
        ([(1, None)], [(0, 0)], True),
        ([(100, None)], [(99, 0)], True),
        ([(100, None)] * 3, [(100, None), (99, 0), (100, None)], True),
        ([(9, 0)], [(0, 0)], True),
        ([(9, 0)], [(4, 5000)], True),
        ([(0, 0)], [(0, 5000)], False),
        ([(9, 0)], [(8, 1)], False),
        ([(9, None), (8, None), (9, None)], [(7, 0), (9, None), (9, 1)], False),
    ],
)
def test_a_task_that_no_longer_finishes_fails(record, diff, before, after, fails):
    def run(count, open_ms):
        left_open = ["a"] * (open_ms is not None)
        return record({"a": [1] * count}, left_open=left_open, open_ms=open_ms or 0)

    sides = [[run(*one) for one in side] for side in (before, after)]
    result = diff(*sides, *GATE)
    assert failed(result) == ({"a": "unfinished"} if fails else {})
    assert not fails or result["tasks"][0]["change"] is None
    assert not diff(*sides)["failures"]


def test_new_and_vanished_tasks_fail_on_request(record, diff):
    before = [record({"old": 1} | extra) for extra in ({"rare": 1}, {}, {})]
    after = [record({"young": 1}) for _ in range(3)]
    assert not failed(diff(before, after, *GATE))
    assert failed(diff(before, after, "--fail-on", "new")) == {"young": "new"}
    assert failed(diff(before, after, "--fail-on", "new,gone")) == {"young": "new", "old": "gone"}
    watched = record({"GIL wait": 5}, domain="python.gil")
    assert not failed(diff(record({}), watched, "--fail-on", "new"))


@pytest.fixture
def baseline(record, tmp_path):
    """Saves a report after `edit` has changed it, or has returned the file's bytes."""

    def baseline(edit):
        report = trace.open(record({"a": 9, "b": 5})).report()
        data = edit(report)
        path = tmp_path / "baseline.json"
        path.write_bytes(data if isinstance(data, bytes) else json.dumps(report).encode())
        return path

    return baseline


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda _: b'{\r\n"tasks": [,]}', "line 2, column 11: Expecting value"),
        (lambda _: '{\n"tasks": [\n'.encode("utf-16"), "line 3, column 1: the text ends too early"),
        (lambda _: b'{\n"caf\xe9": 1}', "line 2, column 5: this is not utf-8"),
        (lambda _: b"", "it is empty"),
        (lambda _: b'{"a":' + b"[" * 200_000, "is not a file that"),
        (lambda saved: saved["tasks"][1].update(total_ns="5 ms"), '2 of "tasks" ("b"): "total_ns"'),
        (lambda saved: saved["tasks"][0].update(count=-1), '1 of "tasks" ("a"): "count" must be'),
        (lambda saved: saved["tasks"][0].pop("name"), '1 of "tasks": it lacks the key "name"'),
        (lambda saved: saved["tasks"][1].update(name="a"), "row 1 is the same task"),
        (lambda saved: saved["processes"].append(3), "$.processes[1]"),
        (lambda saved: saved.pop("tasks"), "missing required field `tasks`"),
    ],
)
def test_a_malformed_baseline_is_told_where(record, diff, baseline, edit, words):
    assert words in diff(baseline(edit), record({"a": 9}))


def test_a_baseline_that_lacks_rows_is_said_to(record, diff, baseline):
    assert warns(diff(baseline(lambda saved: saved["tasks"].pop()), record({})), "as --top does")


def test_a_baseline_of_the_first_release_pairs_with_a_real_run_after_an_edit(tmp_path, diff):
    source = """\
        import time, pyittbind as itt
        # This comment moves the block from line 3 to line 4.
        def main():
            with itt.task():
                time.sleep(0.05)
            itt.task_begin("save")
            itt.task_begin("serve")
        main()
    """
    (tmp_path / "app.py").write_text(textwrap.dedent(source))
    harness.run([sys.executable, "app.py"], cwd=tmp_path, env=harness.recording_to("t"))
    saved = harness.ROOT / "tests" / "trace_files" / "report-0.1.0.json"
    result = diff(saved, tmp_path / "t", *GATE)
    assert failed(result) == {"main (app.py:4)": "regressed", "save": "unfinished"}
