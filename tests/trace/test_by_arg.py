"""`--by-arg` splits a report's rows by the value of an argument."""

import csv
import json
import math
import struct
from concurrent.futures import ProcessPoolExecutor

import pytest

from pyittbind import trace
from pyittbind.cli import main
from trace_files import profiles
from trace_files.packed import Packed
from trace_files.training import add_argument, task, within


def picked(rows, keys="name value count total_ns"):
    return [tuple(row[key] for key in keys.split()) for row in rows]


@pytest.fixture
def folder(tmp_path):
    for rank, sizes in enumerate(([8, 64, 8], [64, "big", 8])):
        file = Packed(100 + rank, rank=rank)
        with within(file.thread(), 10, 1000, "main", run="a"):
            for start, size in zip((100, 200, 300), sizes, strict=True):
                duration = {8: 10, 64: 40 + 20 * rank, "big": 50}[size]
                task(file.thread(), start, start + duration, "copy", size=size)
        task(file.thread(), 2000, 2001, "copy")
        file.save(tmp_path / "trace")
    return tmp_path / "trace"


def test_each_value_has_a_row_and_the_costliest_comes_first(folder):
    report = trace.open(folder).report(by_arg="size", tree=True)
    copies = [("copy", 64, 2, 100), ("copy", "big", 1, 50), ("copy", 8, 3, 30)]
    expected = [("main", None, 2, 1980), *copies, ("copy", None, 2, 2)]
    assert picked(report["tasks"]) == picked(report["tree"]) == expected
    assert [row["depth"] for row in report["tree"]] == [0, 1, 1, 1, 0]
    assert report["warnings"] == []
    assert trace.open(folder).report(by_arg="size", sort="count")["tasks"][0]["value"] == 8


def test_imbalance_compares_a_value_only_with_itself(folder):
    report = trace.open(folder).select(name="copy").report(by_arg="size", by="rank")
    assert picked(report["tasks"], "value rank")[:3] == [(64, 0), (64, 1), ("big", 1)]
    assert picked(report["imbalance"], "value min_ns max_ns rank")[:3] == [
        ("big", 0, 50, 1),
        (64, 40, 60, 1),
        (8, 10, 20, 0),
    ]


def test_workers_and_packs_give_the_same_rows(folder, tmp_path):
    options = {"by_arg": "size", "by": "thread", "tree": True}
    expected = trace.open(folder).report(**options)
    trace.open(folder).pack(tmp_path / "run.ittz")
    with ProcessPoolExecutor(1) as pool:
        assert trace.open(tmp_path / "run.ittz", executor=pool).report(**options) == expected


def test_values_are_told_apart_by_what_they_mean(tmp_path):
    file = Packed()
    given = [1, 1.0, (3, struct.pack("<I", 1)), "1", "", "x" * 999, (0, b"\xff"), 0.5, math.nan]
    given += [(7, struct.pack("<f", math.nan)), (2, struct.pack("<2q", 3, 4))]
    for number, value in enumerate(given, 1):
        with within(file.thread(), 10 * number, 10 * number + 5, "work", key="replaced"):
            add_argument(file.thread(), 10 * number, "key", value)
    opened = trace.open(file.save(tmp_path))
    rows = picked(opened.report(by_arg="key")["tasks"], "value count")
    singles = ["1", "", "x" * 999, "ff", 0.5, [3, 4]]
    assert sorted(rows, key=repr) == sorted(
        [(1, 3), ("NaN", 2), *((v, 1) for v in singles)], key=repr
    )
    assert '""' in str(opened.summary(by_arg="key"))


def test_a_table_stays_short_with_many_values(tmp_path):
    file = Packed()
    for number in range(1, 201):
        task(file.thread(), 1000 * number, 1001 * number, "ab"[number % 2], request=number)
    opened = trace.open(file.save(tmp_path))
    assert len(opened.report(by_arg="request")["tasks"]) == 200
    for key, rows in opened.report(by_arg="request", top=8, tree=True).items():
        if key in ("tasks", "tree"):
            assert [row["value"] for row in rows] == [200, 198, 196, 194, 199, 197, 195, 193]
    assert "Tasks (20 of 200 rows)" in str(opened.summary(by_arg="request"))


def test_a_profile_splits_by_its_shapes(tmp_path, capsys):
    path = profiles.save(tmp_path / "p.json", profiles.profile())
    assert main(["report", str(path), "--by-arg", "Input Dims", "--format", "csv"]) == 0
    rows = csv.DictReader(capsys.readouterr().out.splitlines())
    assert {row["name"]: row["value"] for row in rows if row["value"]} == {
        "aten::linear": "[[32, 64], [64]]"
    }


def test_a_missing_key_gets_a_warning_that_names_the_others(folder):
    assert trace.open(folder).report(by_arg="sise")["warnings"] == [
        "no task has the argument 'sise'; the tasks have 'run', 'size'"
    ]
    with pytest.raises(TypeError, match="by_arg"):
        trace.open(folder).report(by_arg=True)


def test_diff_refuses_a_report_that_is_split(folder, tmp_path, capsys):
    assert main(["report", str(folder), "--by-arg", "size", "--format", "json"]) == 0
    (saved := tmp_path / "saved.json").write_text(capsys.readouterr().out)
    assert json.loads(saved.read_text())["tasks"][1]["value"] == 64
    assert main(["diff", str(saved), str(folder)]) != 0
    assert "was written with --by-arg" in capsys.readouterr().err
