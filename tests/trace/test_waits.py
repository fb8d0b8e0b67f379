"""Waiting and holding time of sync objects."""

import pytest

from pyittbind import trace
from trace_files import packed
from trace_files.packed import Packed

ACTIONS = ("create", "rename", "prepare", "cancel", "acquired", "releasing", "destroy")


@pytest.mark.parametrize(
    ("steps", "attribute", "expected"),
    [
        ("create prepare acquired releasing", 2, (10, 10, 0)),
        ("create prepare cancel prepare", 2, (10, 0, 1)),
        ("create acquired acquired releasing releasing", 2, (0, 40, 0)),
        ("create releasing acquired releasing", 2, (0, 10, 0)),
        ("create prepare acquired releasing", 1, (10, 0, 0)),
        ("acquired releasing", 0, (0, 10, 0)),
        ("releasing acquired releasing prepare", 0, (0, 0, 1)),
    ],
    ids=["lock", "stuck", "recursive", "held before", "barrier", "never created", "signal"],
)
def test_steps_become_times(tmp_path, steps, attribute, expected):
    file = Packed()
    for index, step in enumerate(steps.split(), 1):
        created = {"name": "lock", "count": attribute} if step == "create" else {}
        file.thread().record(
            packed.SYNC, 10 * index, type=ACTIONS.index(step), address=8, **created
        )
    (row,) = trace.open(file.save(tmp_path)).report()["sync"]
    assert (row["wait_ns"], row["hold_ns"], row["still_waiting"]) == expected


def test_only_a_thread_that_stood_still_is_still_waiting(tmp_path):
    file = Packed()
    for tid, name in ((100, "moved on"), (101, "stuck")):
        file.thread(tid).begin(5, "work")
        file.thread(tid).record(packed.SYNC, 10, address=tid, name=name)
        file.thread(tid).record(packed.SYNC, 20, address=tid, type=ACTIONS.index("prepare"))
    file.thread(100).end(30)
    rows = trace.open(file.save(tmp_path)).report()["sync"]
    assert {row["name"]: row["still_waiting"] for row in rows} == {"moved on": 0, "stuck": 1}


def test_an_object_keeps_the_name_it_got_before_the_window(tmp_path):
    file = Packed()
    for time, fields in enumerate([{"name": "old"}, {"type": 1, "name": "new"}, {"type": 2}], 1):
        file.thread().record(packed.SYNC, 100 * time, address=8, **fields)
    window = trace.open(file.save(tmp_path)).select(start=150e-9)
    assert [event[:2] for event in window.events()] == [("prepare", "new")]
