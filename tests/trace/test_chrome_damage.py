"""Chrome JSON that is cut short, badly written, or no trace at all."""

import contextlib
import gzip
import json
import random

import pytest

from pyittbind import Error, trace
from pyittbind.trace._read import chrome_text
from trace_files.profiles import complete, profile, save


@pytest.fixture(params=[64, 700, 1 << 17], ids="slices of {}".format)
def _slices(request, monkeypatch):
    monkeypatch.setattr(chrome_text, "_SLICE", request.param)


def steps(count=20, **args):
    events = [complete(f"step {number}", 10 * number, 5, **args) for number in range(count)]
    return json.dumps(profile(events), indent=1).encode()


def read(path, data):
    path.write_bytes(data)
    opened = trace.open(path)
    return opened.tasks(), [line.partition(": ")[2] for line in opened.warnings]


@pytest.mark.usefixtures("_slices")
def test_text_that_looks_like_the_end_of_an_event_is_kept(tmp_path):
    tricky = {"text": '}, {"ph": "X"}]', "list": [{"name": 1}, {"name": 2}] * 30}
    tasks, warnings = read(tmp_path / "t.json", steps(**tricky))
    assert [task.args for task in tasks] == [tricky | {"list": json.dumps(tricky["list"])}] * 20
    assert warnings == []


@pytest.mark.usefixtures("_slices")
def test_a_file_that_is_cut_anywhere_gives_its_whole_events(tmp_path):
    data = steps(4, flag=True)
    for size in range(data.index(b"step 1"), len(data), 11):
        tasks, warnings = read(tmp_path / f"{size}.json", data[:size])
        assert len(tasks) == data[:size].count(b"\n  }")
        assert ["cut short" in line for line in warnings] == [True]


def test_damaged_gzip_gives_what_came_before(tmp_path):
    packed = gzip.compress(steps(2000))
    tasks, warnings = read(tmp_path / "cut.json.gz", packed[: len(packed) // 2])
    assert 800 < len(tasks) < 1200
    assert warnings == ["cut short; any later events are missing"]
    tasks, warnings = read(tmp_path / "sum.json.gz", packed[:-8] + bytes(4) + packed[-4:])
    assert len(tasks) == 2000
    assert warnings == ["its gzip data is damaged; events may be wrong or missing"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_windows_spellings(tmp_path, encoding):
    respelled = steps().decode().replace("\n", "\r\n").encode(encoding)
    assert read(tmp_path / "windows", respelled) == read(tmp_path / "t.json", steps())


@pytest.mark.usefixtures("_slices")
@pytest.mark.parametrize(
    ("written", "meant", "is_guess"),
    [
        (b"NaN", "nan", False),
        (b'"a\tb\nc"', "a\tb\nc", False),
        (b'"\\ud800"', "\\ud800", False),
        (b"%d" % 2**63, str(2**63), False),
        (b"%d" % 2**70, str(2**70), False),
        (b"-inf", "-inf", True),
        (b"", "null", True),
        (b'"caf\xe9"', "caf\\xe9", True),
        (b'"C:\\Users\\me"', "C:\\Users\\me", True),
        (b'"say "hi" twice"', 'say "hi" twice', True),
    ],
)
def test_values_that_were_not_encoded(tmp_path, written, meant, is_guess):
    tasks, warnings = read(tmp_path / "t.json", steps(value="?").replace(b'"?"', written))
    assert [str(task.args["value"]) for task in tasks] == [meant] * 20
    assert [line.endswith("meant: 20") for line in warnings] == [True] * is_guess


@pytest.mark.usefixtures("_slices")
@pytest.mark.parametrize("number", [0, 7, 19])
@pytest.mark.parametrize("damage", [b"@@", b"1 2", b'"a", "dur": "long", "dur": []'])
def test_a_malformed_event_costs_only_itself(tmp_path, number, damage):
    data = steps().replace(b'"dur": 5,', b"").replace(b'"step %d"' % number, damage)
    tasks, warnings = read(tmp_path / "t.json", data)
    assert [task.name for task in tasks] == [f"step {one}" for one in range(20) if one != number]
    assert warnings[0] == "events left out for being malformed: 1"


def test_a_damaged_header_costs_no_event(tmp_path):
    tasks, warnings = read(tmp_path / "t.json", steps().replace(b'"node-0"', b"@"))
    assert (len(tasks), len(warnings)) == (20, 1)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"hello", "is not JSON"),
        (b'{"a": @}', "is not valid JSON"),
        (b'{"a": 1}', "no trace"),
        (b'[{"a": 1}]', "no trace"),
        (b'{"traceEvents": 3}', "no trace"),
        (b'{"traceEvents": []}', "has no events"),
        (b'{"traceEvents": [{"ph": "X"', "has no events to show; cut short"),
        (b'{"schemaVersion": 1, "dev', "cut short before its first event"),
        (gzip.compress(steps())[:12], "damaged or cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_trace_is_refused_by_cause(tmp_path, data, cause):
    with pytest.raises(Error, match=cause):
        trace.open(save(tmp_path / "t.json", data))


@pytest.mark.usefixtures("_slices")
def test_random_damage_is_survived(tmp_path):
    counts = []
    for seed in range(25):
        choose, data = random.Random(seed), bytearray(json.dumps(profile()).encode())
        for _ in range(3):
            data[choose.randrange(len(data))] = choose.choice(b'{}[]",:\\-9e\xff')
        with contextlib.suppress(Error):
            opened = trace.open(save(tmp_path / f"{seed}.json", bytes(data)))
            opened.export(tmp_path / "t.pftrace")
            counts.append(len(opened.tasks()))
    assert sum(counts) > 25 * 7
