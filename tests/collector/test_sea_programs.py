"""The calls that SEA's C++ macros make, to which its collector gives a meaning of its own."""

import json
import pickle

from collector.driving import only
from pyittbind.trace import events


def test_a_double_without_an_id_is_a_sample_and_an_argument_of_its_own_domain(driver):
    recorded = driver.record(
        "real A n 1.5; begin B other; real A n 2.5; begin A own 5; begin B inner; real A n 3.5;"
        "real A by_id 4.5 5; number A float 7 0; end B; end A; end B;"
        "track - t; begin A on_track; real A m 5.5; end A"
    )
    samples = [(one.domain, one.name, one.value) for one in recorded.counters()]
    assert samples == [("A", "n", 1.5), ("A", "n", 2.5), ("A", "n", 3.5), ("A", "m", 5.5)]
    assert {task.name: task.args for task in recorded.tasks()} == {
        "other": {},
        "own": {"n": 3.5, "by_id": 4.5, "float": 0},
        "inner": {},
        "on_track": {"m": 5.5},
    }
    assert recorded.report()["metadata"] == []


def test_such_a_sample_obeys_a_pause_and_a_filter(driver):
    recorded = driver.record(
        "real A n 1; real Off n 2; pause; real A n 3; resume; real A n 4", PYITTBIND_EXCLUDE="Off"
    )
    assert [sample.value for sample in recorded.counters()] == [1, 4]


def test_a_counter_is_a_series_on_each_track(driver):
    recorded = driver.record(
        "set A n 1; track GPU q; set A n 2; set A n 3;track - cpu; real A n 4; track - -; set A n 5"
    )
    gpu, cpu = events.Track("GPU", "q"), events.Track(None, "cpu")
    samples = pickle.loads(pickle.dumps(recorded.counters()))
    assert [sample.track for sample in samples] == [None, gpu, gpu, cpu, None]
    assert [value for _, _, _, _, _, value, _ in samples] == [1, 2, 3, 4, 5]
    rows = {
        row["track"]: (row["name"], row["min"], row["last"])
        for row in recorded.report()["counters"]
    }
    assert rows == {None: ("n", 1, 5), "GPU / q": ("n", 2, 3), "cpu": ("n", 4, 4)}
    assert "n [GPU / q]" in str(recorded.summary())
    recorded.export(driver.folder / "timeline.json")
    drawn = json.loads((driver.folder / "timeline.json").read_text())["traceEvents"]
    assert {one["name"] for one in drawn if one["ph"] == "C"} == {"n", "n [GPU / q]", "n [cpu]"}


def test_a_track_group_without_a_name_is_this_process(driver):
    recorded = driver.record("null_group t; begin A outer; track - t; task A inner; end A")
    assert [task.track for task in recorded.tasks()] == [events.Track(None, "t")] * 2
    assert only(recorded, "inner").depth == 1 and not list(driver.out.glob("*/*.pid"))


def test_a_value_without_type_and_size_is_the_pointer_itself(driver):
    recorded = driver.record("begin A x 5; pointer A at 0x1234 5; pointer A nothing 0 5; end A")
    args = only(recorded, "x").args
    assert args["at"] == 0x1234 and len(args["nothing"]) == 0


def test_a_submitted_frame_is_named_by_the_handle_in_its_id(driver):
    recorded = driver.record(
        f"submit A first; submit A second; submit A - 16; submit A - {2**64 - 1}; submit A first"
    )
    assert [task.name for task in recorded.tasks()] == ["first", "second", "A", "A", "first"]


def test_that_handle_may_be_older_than_the_handshake(driver, plugin):
    recorded = driver.record(f"plugin {plugin} submit_frame", ASAN_OPTIONS="detect_leaks=0")
    assert [(task.name, task.duration_ns) for task in recorded.tasks()] == [("early", 100)]
