"""Checks the files of the SEA folder against the format's rules and the needs of its converter."""

import ast
import re
import signal
from pathlib import Path

import pytest

from collector.driving import finished
from trace_files.sea_converter import check_converters_needs, everything_in, records

EVERYTHING = (
    "name a%22b; begin A q%22uo%5Cte%0A%FF; text A key caf%C3%A9%22; blob A bytes 2;"
    f"numbers A big {2**53 + 1}; numbers A array 1 2; end A; start A one 1; start A two 2;"
    "thread; finish A 1; done; finish A 2; start A - ; finish A; region A r 0; frame A -; event e;"
    "marker A - 99; set A n 42; relate A 1 5 2; lock 0x5000 pthread a,b=c d=e,f;"
    "track GPU q; timed A kernel 1 2; track - -; control __sea_cut a-b!c/d; task A x;"
    "function A; task '' ''; numbers A outside 7"
)


def test_the_folder_meets_the_converters_needs(sea):
    sea.run(EVERYTHING, INTEL_SEA_RING=100)
    assert {record["type"] for record in check_converters_needs(sea.out)} == set(range(13))
    (folder,) = sea.out.iterdir()
    assert re.fullmatch(r"pid-\d+", folder.name)
    assert ast.literal_eval((folder / "process.dct").read_text())["time_freq"] == 10**9


def test_the_converter_finds_each_part_of_a_process_that_calls_exec(sea):
    (sea.folder / "second").write_text("task A second\nexec third\n")
    (sea.folder / "third").write_text("task A third\n")
    recorded = sea.record("task A first; exec second")
    names = {record["name"] for record in check_converters_needs(sea.out) if record["type"] == 0}
    assert names == {"first", "second", "third"}
    pid = recorded.processes[0].pid
    assert [Path(process.path).name for process in recorded.processes] == [
        f"pid-{pid}",
        f"pid-part2-{pid}",
        f"pid-part3-{pid}",
    ]


@pytest.mark.parametrize(
    "features", [" ['gt']", " ['gt', 'stat'] memcount|memstat", " stat", "mfp stacks"]
)
def test_the_launchers_settings_give_no_warning(sea, features):
    link = sea.folder / "libIntelSEAPI64.so"
    link.symlink_to(sea.variables["INTEL_LIBITTNOTIFY64"])
    recorded = sea.record("task A x", INTEL_LIBITTNOTIFY64=link, INTEL_SEA_FEATURES=features)
    assert (sea.warnings, recorded.warnings, finished(recorded)) == ([], [], {"x": 1})
    assert bool(recorded.tasks()[0].stack) == ("stacks" in features)
    assert any(sea.out.glob("*/stat.mem")) == ("memstat" in features)


def test_ids_differ_in_d1_and_an_end_lies_with_its_begin(sea):
    sea.run(EVERYTHING)
    written = everything_in(next(sea.out.iterdir()))
    begins = [(record["id"][0], record["file"]) for record in written if record["type"] == 2]
    ends = [(record["id"][0], record["file"]) for record in written if record["type"] == 3]
    assert len({d1 for d1, _ in begins}) == 4 and sorted(begins) == sorted(ends)


def test_what_the_format_cannot_hold_becomes_exact_text(sea):
    sea.run(EVERYTHING)
    written = everything_in(next(sea.out.iterdir()))
    task = next(record for record in written if record.get("name") == "q'uo/te ?")
    metadata = [record for record in written if record["type"] == 4 and "id" in record]
    assert {(record["id"], record["time"]) for record in metadata} == {(task["id"], task["time"])}
    assert {record["name"]: record["data"] for record in metadata} == {
        "key": b"caf%c3%a9%22",
        "bytes": b"fefe",
        "big": b"9007199254740993",
        "array": b"[1, 2]",
    }


def test_tracks_get_negative_ids_and_their_own_names(sea):
    sea.run("repeat 2; track GPU q; task A x; done")
    (folder,) = sea.out.iterdir()
    assert [(file.name, file.read_text()) for file in sorted(folder.glob("-*"))] == [
        ("-1,-1.tid", "q"),
        ("-1.pid", "GPU"),
    ]


def test_files_are_trimmed_at_exit_and_have_a_zero_tail_after_a_kill(sea):
    sea.run("task IntelSEAPI x; task A x")
    assert [file.stat().st_size for file in sea.out.glob("*/A/*.sea")] == [34 + 10]
    sea.run("task B x; raise 9", status=-signal.SIGKILL)
    (file,) = sea.out.glob("*/B/*.sea")
    assert file.stat().st_size > 54 and len(list(records(file))) == 2


def test_no_domain_name_steers_a_write(sea):
    names = ["..", ".", "", "a/b", "a_b", "../../up", "1.str", "process.dct", "x" * 300, "x" * 301]
    recorded = sea.record(";".join(f"task {name or repr('')} x" for name in names))
    assert [task.domain for task in recorded.tasks()] == names
    (folder,) = sea.out.iterdir()
    assert set(sea.folder.iterdir()) == {sea.out}
    assert len(list(folder.glob("*/*.sea"))) == len(names) + 1


def test_a_prefix_without_a_slash_is_relative(sea):
    sea.run("task A x", INTEL_SEA_SAVE_TO="pid")
    (folder,) = sea.folder.glob("pid-*")
    assert [record["type"] for record in everything_in(folder)] == [0, 1, 4]


def test_a_reused_thread_id_appends(sea):
    # Ending the span reopens the file of a thread that has exited, as a reused thread id would.
    recorded = sea.record("thread; task A first; start A apart 1; done; finish A 1")
    assert finished(recorded) == {"first": 1, "apart": 1}
    assert len(list(sea.out.glob("*/A/*.sea"))) == 1


def test_memstat_without_allocations_writes_an_empty_tree(sea):
    sea.run("task A x", INTEL_SEA_FEATURES="memstat")
    assert next(sea.out.glob("*/stat.mem")).read_bytes() == bytes(8)


def test_modules_with_a_static_part_are_listed(sea, plugin):
    sea.run(f"plugin {plugin} work", ASAN_OPTIONS="detect_leaks=0")
    listed = [file.read_text() for file in sea.out.glob("*/*.mdl")]
    assert f"{plugin} {plugin.stat().st_size}" in listed and len(listed) == 2


def test_many_domains_leave_the_host_its_mappings(sea):
    recorded = sea.record("begin A whole; repeat 9000; task D{i} x; done; end A; mappings")
    assert sea.numbers()[0] < 8700
    assert finished(recorded) == {"whole": 1, "x": 9000}


def test_the_files_of_names_count_towards_the_size_cap(sea):
    recorded = sea.record("repeat 2000; task A n{i}; done", PYITTBIND_MAX_SIZE="1M")
    assert 200 < len(list(sea.out.glob("*/*.str"))) <= 256
    assert any("the rest is missing" in warning for warning in recorded.warnings)
