"""The short records of version 2: what they hold, their sizes, and who gets which version."""

import signal
import struct

import pytest

from collector.driving import finished, only, unfinished
from pyittbind import trace
from trace_files import packed as layout

DOUBLE_BITS = struct.unpack("<Q", struct.pack("<d", -0.1))[0]
# The first task opens the fast path, and the sleeps need a gap and an age of two words.
EVERY_FORM = f"""
    repeat 100; task A warm; done
    enter A request 1 g1; enter A child 1 g{2**31} g1 request; enter A nested 0 - g1 request
    enter A rest 1 g{2**63} 5 nested 1; enter A region 2 {2**64 - 1} - nested; enter A - 3 g2
    begin B with_ids 7 g9; start A no_id
    number A u64 1 {2**64 - 1}; number A s64 2 5; number A u32 3 {2**64 - 1}; number A s32 4 {2**31}
    number A u16 5 65537; number A s16 6 65535; number A float 7 1; number A double 8 {DOUBLE_BITS}
    number C other_domain 1 0; number B by_id 1 1 7; number A on_span 1 2 g1; number A lost 1 3 g77
    text A empty ''; text A odd abcde; text A longest {"x" * 255}; text A long {"x" * 256}
    text A on_frame abcd g2; scoped A scoped value 4; sleep 0.001
    sample A u64 1 {2**32}; sample A s32 4 {2**32 - 1}; sample A double 8 {DOUBLE_BITS}
    sample A float 7 0; add A n 3; subtract A n 5; sleep 2.2
    enter A late 0 - - request; end A; number A old 1 4 g1
    finish A; end B; frame_end A g2; region_end A {2**64 - 1}; end A; finish A g{2**63}
    finish A g{2**31}; finish A g1
"""


def version_of(folder):
    (path,) = folder.iterdir()
    return int.from_bytes(path.read_bytes()[8:12], "little")


def bytes_in_use(folder):
    """Counts up to the last byte that is not zero in each stretch of 256 bytes."""
    (path,) = folder.iterdir()
    data = path.read_bytes()
    return sum(len(data[at : at + 256].rstrip(b"\0")) for at in range(4096, len(data), 256))


def comparable(records):
    """Replaces each time by the position of the record that has it."""
    position = {record.time: at for at, record in enumerate(records, 1)} | {0: 0}
    return [
        record._replace(
            time=0,
            tid=0,
            began=position[record.began],
            within=position[record.within],
            within_tid=record.within_tid and record.within_tid == record.tid,
        )
        for record in records
    ]


@pytest.mark.slow
def test_short_records_decode_to_what_long_ones_give(packed, records):
    # The first use of a name is a long record, which follows the name's definition.
    twice = f"{EVERY_FORM}\n{EVERY_FORM}"
    packed.run(twice)
    packed.run(f"start_recording PYITTBIND_OUTPUT=long; {twice}", PYITTBIND_OUTPUT="")
    long = packed.folder / "long"
    assert comparable(records(packed.out)) == comparable(records(long))
    assert (version_of(packed.out), version_of(long)) == (2, 1)
    assert bytes_in_use(packed.out) < bytes_in_use(long) - 1200


@pytest.mark.parametrize(
    ("script", "size"),
    [
        ("start A x g5; finish A g5", 28),
        ("region_begin A x g5; region_end A g5", 28),
        ("frame_begin A g5; frame_end A g5", 28),
        ("enter A x 1 g5 g1 outer; finish A g5", 36),
        ("enter A x 0 - g1 outer; end A", 20),
        ("number A key 2 7", 16),
        ("number A key 2 7 g1", 16),
        (f"number A key 8 {DOUBLE_BITS} g1", 20),
        ("text A key abcdefgh", 20),
        ("set A n 7", 12),
        ("add A n 1", 12),
        (f"sample A n 8 {DOUBLE_BITS}", 16),
    ],
)
def test_sizes_over_many_full_chunks(packed, records, script, size):
    packed.run(f"enter A outer 1 g1; begin A task; repeat 10000; {script}; done")
    assert len(records(packed.out)) == 2 + 10_000 * len(script.split(";"))
    # In a slow run, an age of more than 2 seconds takes one more word.
    assert size - 1 < bytes_in_use(packed.out) / 10_000 < size + 5


@pytest.mark.parametrize(("entry", "version"), [("-", 1), ("1", 1), ("2", 2), ("99", 2), ("x", 1)])
def test_a_caller_gets_no_newer_version_than_it_can_read(packed, entry, version):
    entry = entry if entry == "-" else f"PYITTBIND_FORMAT={entry}"
    recorded = packed.record(
        f"start_recording PYITTBIND_OUTPUT=out {entry}; repeat 99; region A x g1; done",
        PYITTBIND_OUTPUT="",
    )
    assert (version_of(packed.out), finished(recorded)) == (version, {"x": 99})


def test_the_environment_cannot_choose_the_version(packed):
    packed.run("task A x", PYITTBIND_FORMAT=1)
    assert version_of(packed.out) == 2


def test_a_killed_process_leaves_every_short_record(packed):
    recorded = packed.record(
        "start A open g1; repeat 5000; start A x g2; number A i 1 {i} g2; finish A g2; set A n {i};"
        "done; text A last word g1; raise 9",
        status=-signal.SIGKILL,
    )
    assert [task.args["i"] for task in recorded.tasks() if task.finished] == list(range(5000))
    assert [sample.value for sample in recorded.counters()] == list(range(5000))
    assert (unfinished(recorded), only(recorded, "open").args) == (["open"], {"last": "word"})


def test_what_closes_the_fast_path_applies_to_short_records_too(packed):
    events = "set A n {0}; number A key{0} 1 1; region A r{0} g1"
    recorded = packed.record(
        f"begin A t; {events.format(1)}; pause; {events.format(2)}; resume; {events.format(3)};"
        f"set Off n 9; number Off key9 1 1; region Off r9 g1; ignore; {events.format(4)}",
        PYITTBIND_EXCLUDE="Off",
    )
    assert [sample.value for sample in recorded.counters()] == [1, 3]
    assert set(finished(recorded)) == {"r1", "r3", "PAUSE"}
    assert set(only(recorded, "t").args) == {"key1", "key2", "key3", "key4"}


def test_a_control_key_is_not_taken_for_an_argument(packed):
    recorded = packed.record("begin app t; text app key value; control __sea_cut one; end app")
    assert (recorded.cuts[1:], only(recorded, "t").args) == (["one"], {"key": "value"})


def written_by_the_specification(folder, version=2):
    file = layout.Packed(version=version)
    handles = file.index(layout.DOMAIN, "app") | file.index(layout.NAME, "x") << 10
    thread = file.thread()
    thread.task(1, 2, "first")
    thread.short(layout.BEGIN_FORM, layout.REGION | 1 << 2 | 2 << 4, 10, handles, 14, 1, 0, 2, 0)
    thread.short(layout.TEXT_FORM, 2 | 1 << 8, 20, handles, 10 << 1, 0x6968)
    thread.short(layout.COUNTER_FORM, 2 | 1 << 4, 30, handles, 2**32 - 2, 2**32 - 1)
    thread.short(layout.SPAN_END_FORM, layout.REGION | 1 << 2, 2**31 + 15, handles, 14, 11, 1)
    return file, handles, file.save(folder)


def test_the_reader_follows_the_specification(tmp_path):
    recorded = trace.open(written_by_the_specification(tmp_path)[2])
    task = only(recorded, "x")
    assert (task.kind, task.duration_ns, task.args) == ("region", 2**31 + 5, {"x": "hi"})
    assert (task.id[:2], task.parent[:2]) == ((layout.GENERATED_ID, 7), (1, 2))
    assert ([sample.value for sample in recorded.counters()], recorded.warnings) == ([-2], [])


def test_a_short_record_of_version_2_is_damage_in_version_1(tmp_path):
    recorded = trace.open(written_by_the_specification(tmp_path, version=1)[2])
    assert finished(recorded) == {"first": 1} and "damaged" in recorded.warnings[0]


@pytest.mark.parametrize(
    ("form", "detail", "words"),
    [
        pytest.param(7, 0, [], id="unknown form"),
        pytest.param(layout.BEGIN_FORM, 3 << 2, [], id="unknown shape"),
        pytest.param(layout.SPAN_END_FORM, 0, [2], id="no type of span"),
        pytest.param(layout.NUMBER_FORM, 9, [2, 1], id="unknown type of number"),
        pytest.param(layout.NUMBER_FORM, 1, [1, 2**31, 1], id="older than the clock"),
        pytest.param(layout.TEXT_FORM, 255, [2], id="longer than the chunk"),
    ],
)
def test_a_short_record_that_makes_no_sense_is_damage(tmp_path, form, detail, words):
    file, handles, _ = written_by_the_specification(tmp_path)
    file.thread().short(form, detail, 2**32, handles, *words)
    recorded = trace.open(file.save(tmp_path))
    assert finished(recorded) == {"first": 1, "x": 1} and "damaged" in recorded.warnings[0]
