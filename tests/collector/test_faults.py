"""Whatever happens to the process or the disk, the program's own result is unchanged."""

import signal
import stat
from collections import Counter

import pytest

from collector.driving import SANITIZER, finished, only, shell, unfinished
from harness import COLLECTOR, ROOT, compile_native, need_program, recording_to, run, unavailable
from pyittbind import trace
from pyittbind.trace.events import Allocation

pytestmark = pytest.mark.slow

MANY = "repeat 150000; task A x; done; say result"
CHURN = "repeat 1000000; task A x; start A y {i}; finish A {i}; add A n 1; task A z{i}; done"


def count(recorded, name="x"):
    return sum(row["count"] for row in recorded.report()["tasks"] if row["name"] == name)


def assert_stopped_cleanly(driver, recorded, cause):
    (warning,) = driver.warnings
    assert cause in warning
    assert driver.result.stdout == "result\n"
    assert 1000 < count(recorded) < 150_000
    assert any("missing" in noted for noted in recorded.warnings)


def mounted(mount):
    """Returns a value for `under` that mounts out/, and afterwards copies its content to kept/."""
    isolate = [need_program("unshare"), "--mount", "--map-root-user"]
    if run([*isolate, "true"], cwd="/", status=None).returncode:
        unavailable("needs user namespaces, to mount a small disk")
    return [
        *isolate,
        "bash",
        "-c",
        f'mkdir out && mount {mount} none out && "$0" && cp -r out kept',
    ]


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("raise 9", -signal.SIGKILL),
        ("raise 6", -signal.SIGABRT),
        ("raise 11", -signal.SIGSEGV),
        ("_exit 3", 3),
    ],
)
def test_every_returned_call_survives_a_sudden_end(driver, ending, status):
    recorded = driver.record(
        f"begin A open; thread; task B y; done; repeat 20000; task A x; done; {ending}",
        status=status,
        under=shell("ulimit -c 0"),
    )
    assert (finished(recorded), unfinished(recorded)) == ({"x": 20_000, "y": 1}, ["open"])
    assert [task["name"] for task in recorded.report()["open_tasks"]] == ["open"]


def test_exec_reuses_the_pid_and_keeps_both_traces(driver):
    (driver.folder / "next").write_text("task B after\n")
    recorded = driver.record("task A before; begin A open; exec next")
    assert (finished(recorded), unfinished(recorded)) == ({"before": 1, "after": 1}, ["open"])
    assert only(recorded, "before").pid == only(recorded, "after").pid


def test_a_fork_inside_a_task(driver):
    recorded = driver.record(
        "begin A parent; start A apart 1; fork; task A child; end A; finish A 1; task A child;"
        "done; wait; repeat 10000; task A later; done; finish A 1; end A"
    )
    assert finished(recorded) == {"parent": 1, "apart": 1, "child": 2, "later": 10_000}
    pids = {task.name: task.pid for task in recorded.tasks()}
    assert pids["parent"] == pids["later"] != pids["child"]
    assert not unfinished(recorded)


@pytest.mark.unsanitized  # A sanitizer's allocator can deadlock in such a child.
def test_forks_while_other_threads_record(driver):
    recorded = driver.record(
        "repeat 2; spawn; repeat 3000; task A x; add A n 1; start A y {i}; finish A {i}; done;"
        "done; done; repeat 20; fork; task A child{i}; add A n 1; done; done; join; wait"
    )
    children = {f"child{number}": 1 for number in range(20)}
    assert finished(recorded) == {"x": 6000, "y": 6000} | children
    assert len(recorded.processes) == 21


def test_a_child_that_records_nothing_leaves_nothing(driver):
    assert len(driver.record("task A x; fork; done; wait").processes) == 1


@pytest.mark.unsanitized
def test_a_fork_handler_that_runs_before_ours_may_annotate(tmp_path):
    source = ROOT / "tests/collector/early_fork_handler.c"
    program = compile_native(source, tmp_path / "program")
    run([program, COLLECTOR], cwd=tmp_path, env=recording_to(tmp_path / "t"))
    first, child, last = trace.open(tmp_path / "t").tasks()
    assert (first.name, child.name, last.name) == ("parent", "child", "parent")
    assert first.pid == last.pid != child.pid


def test_a_fork_does_not_start_a_collector_that_was_only_loaded(packed):
    assert not packed.run("fork; done; wait", INTEL_SEA_VERBOSE=1).stderr


@pytest.mark.unsanitized  # A sanitizer's allocator can deadlock in such a child.
def test_forks_while_another_thread_starts_the_collector(packed):
    for _ in range(30):
        packed.run("spawn; task A x; done; repeat 3; fork; task A child; done; done; join; wait")
    assert finished(trace.open(packed.out)) == {"x": 30, "child": 90}


def test_a_file_size_limit(driver):
    recorded = driver.record(MANY, under=shell("ulimit -f 600"))
    assert_stopped_cleanly(driver, recorded, "File too large")


@pytest.mark.unsanitized  # ThreadSanitizer writes a file as it starts.
def test_a_file_size_limit_of_nothing(driver):
    assert driver.run(MANY, under=shell("ulimit -f 0")).stdout == "result\n"
    assert len(driver.warnings) == 1


def test_a_full_disk(driver):
    driver.run(MANY, under=mounted("-t tmpfs -o size=900k"))
    assert_stopped_cleanly(driver, trace.open(driver.folder / "kept"), "No space left")


def test_a_file_system_without_fallocate(driver):
    driver.run(MANY, under=mounted("-t ramfs"))
    assert count(trace.open(driver.folder / "kept")) == 150_000
    assert not driver.warnings


def test_a_read_only_folder(driver):
    assert driver.run(MANY, under=mounted("-t tmpfs -o ro")).stdout == "result\n"
    (warning,) = driver.warnings
    assert "Read-only" in warning


@pytest.mark.parametrize("rest", [MANY, "task A x; say result"])
def test_a_deleted_folder(driver, rest):
    assert driver.run(f"task A x; remove out; {rest}").stdout == "result\n"
    assert len(driver.warnings) == 1


def test_the_size_cap(driver):
    recorded = driver.record(MANY, PYITTBIND_MAX_SIZE="512K")
    assert_stopped_cleanly(driver, recorded, "PYITTBIND_MAX_SIZE")
    assert recorded.size < 520 << 10


def test_what_was_not_recorded_is_counted(packed):
    recorded = packed.record(MANY, PYITTBIND_MAX_SIZE="128K")
    assert count(recorded) + recorded.report()["dropped"] == 150_000


@pytest.mark.parametrize("first", [0, 3])
def test_a_host_that_closes_every_descriptor(driver, first):
    recorded = driver.record(
        f"task A x; close {first}; repeat 8; open theirs{{i}}; done; out_of_range A odd;"
        "repeat 50000; task A x; done; _exit 0"
    )
    assert count(recorded) == 50_001
    assert {file.stat().st_size for file in driver.folder.glob("theirs*")} == {0}


def test_closed_standard_streams_never_print_into_the_trace(driver):
    recorded = driver.record("close 0; task A x; say garbage; task A x; _exit 0")
    assert finished(recorded) == {"x": 2} and not recorded.warnings


def test_a_warning_into_a_closed_pipe_raises_no_signal(driver):
    closed_pipe = shell("exec 2> >(true) && sleep 0.1")
    assert finished(driver.record("out_of_range A odd; task A x", under=closed_pipe)) == {"x": 1}


@pytest.mark.slow
def test_exit_while_threads_record(driver):
    for _ in range(20 if SANITIZER else 200):
        driver.run(
            f"repeat 2; spawn; {CHURN}; done; done; task A main; sleep 0.001; exit 7", status=7
        )
    assert count(trace.open(driver.out), "main") == (20 if SANITIZER else 200)


def test_recordings_and_subscriptions_come_and_go_while_threads_record(packed):
    recorded = packed.record(
        "repeat 2; spawn; repeat 20000; task A x; start A y {i}; finish A {i}; done; done; done;"
        "repeat 10; record PYITTBIND_OUTPUT=side INTEL_SEA_SAVE_TO=side/pid; subscribe;"
        "control __sea_cut c{i}; control __sea_set_ring 100; control __sea_set_ring 0; done; join"
    )
    assert (count(recorded), count(recorded, "y")) == (40_000, 40_000)


def test_calls_after_atexit(driver):
    recorded = driver.record("atexit; task A late; thread; task New late; done; done; task A x")
    assert finished(recorded) == {"x": 1, "late": 2}


def test_a_plugin_unloaded_and_reloaded(driver, plugin):
    # Intel's static part leaks its handles when it is unloaded.
    recorded = driver.record(
        f"repeat 3; plugin {plugin} work; pause; resume; clocks A; done",
        ASAN_OPTIONS="detect_leaks=0",
    )
    assert finished(recorded) == {"work": 3, "PAUSE": 3}
    assert [sample.value for sample in recorded.counters()] == [1, 2, 3]


def test_formatted_metadata_that_triggers_the_handshake(packed, plugin):
    recorded = packed.record(
        f"begin plugin x; plugin {plugin} format_first; end plugin", ASAN_OPTIONS="detect_leaks=0"
    )
    assert list(only(recorded, "x").args.values()) == ["%s %s %s %s %s %s"]


def test_many_short_threads_under_a_descriptor_limit(driver):
    threads = 20_000 if driver.output == "packed" and not SANITIZER else 2000
    recorded = driver.record(
        f"thread; task A x; done; mappings; repeat {threads - 1}; thread; task A x; done; done;"
        "mappings; open theirs",
        under=shell("ulimit -n 256"),
    )
    before, after = driver.numbers()
    assert count(recorded) == threads
    assert after - before < 10 or SANITIZER
    assert recorded.size < threads * 400


@pytest.mark.slow
def test_a_million_names(packed):
    names = 50_000 if SANITIZER else 1_000_000
    recorded = packed.record(f"repeat {names}; task A distinct-name-{{i}}; done")
    assert recorded.size < 100 * names
    last = recorded.select(name=f"distinct-name-{names - 1}")
    assert sum(finished(last).values()) == 1


def test_a_task_takes_twelve_bytes(packed):
    # The extra 15% allows for space that is reserved but not used yet.
    assert packed.record("repeat 500000; task A x; done").size < 500_000 * 12 * 1.15


def test_the_limits_on_names_and_metadata(packed):
    limit = 16 << 20
    recorded = packed.record(
        f"long_name A 100000; long_name A {limit + 1}; begin A x; blob A fits 100000;"
        f"blob A cut {limit + 1}; end A"
    )
    assert [len(task.name) for task in recorded.tasks()] == [100_000, limit, 1]
    assert only(recorded, "x").args == {"fits": b"\xfe" * 100_000, "cut": b"\xfe" * limit}
    assert len(packed.warnings) == 2 and all("16 MiB" in line for line in packed.warnings)


def test_the_limit_on_depth(packed):
    recorded = packed.record(
        "repeat 100010; begin A deep; done; repeat 100009; end A; done; task A inner; end A"
    )
    assert Counter(task.finished for task in recorded.tasks()) == {True: 100_001}
    assert only(recorded, "inner").depth == 1
    (warning,) = packed.warnings
    assert "100,000" in warning


def test_paths_with_spaces_and_other_scripts_and_a_change_of_directory(driver):
    variable, value = next(item for item in driver.variables.items() if "out" in str(item[1])[:3])
    driver.run("flags A; chdir /; task A x", **{variable: f"my 跟踪/{value}"})
    assert finished(trace.open(driver.folder / "my 跟踪" / "out")) == {"x": 1}


def test_a_very_long_path_works_or_warns(driver):
    variable = next(name for name in driver.variables if name != "INTEL_LIBITTNOTIFY64")
    deep = "/".join(["d" * 200] * 6)
    driver.run("task A x", **{variable: f"{deep}/out"})
    assert not driver.warnings and (driver.folder / deep).is_dir()
    driver.run("task A x", **{variable: "d" * 5000})
    assert "too long" in driver.result.stderr


def test_files_follow_the_umask(driver):
    driver.run("task A x", under=shell("umask 027"))
    modes = {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in driver.out.rglob("*")}
    assert modes <= {(False, 0o640), (True, 0o750)} and (False, 0o640) in modes


@pytest.mark.unsanitized  # The sanitizers replace malloc themselves.
def test_a_malloc_that_reports_to_the_collector(packed):
    source = ROOT / "tests" / "collector" / "annotated_malloc.c"
    packed.program = compile_native(source, packed.folder / "program")
    recorded = packed.record("", INTEL_SEA_FEATURES="memstat,memcount", INTEL_SEA_SAVE_TO="sea/pid")
    blocks = [event for event in recorded.events() if isinstance(event, Allocation)]
    actions = Counter(block.action for block in blocks if block.size == 12345)
    assert actions == {"allocate": 2000, "free": 2000}
    assert finished(recorded) == {"work": 2}


def test_a_warning_reaches_the_report_without_any_event(driver):
    recorded = driver.record("flags A; raise 9", status=-9, INTEL_SEA_RING="soon")
    assert ["INTEL_SEA_RING" in warning for warning in recorded.warnings] == [True]


def test_a_process_that_starts_on_a_full_disk_is_named_in_the_report(driver):
    *isolate, _ = mounted("")
    twice = 'cat > script; "$0" < script; cat /dev/zero > out/fill; "$0" < script; rm out/fill'
    command = f"mkdir out && mount -t tmpfs -o size=1m none out && {{ {twice}; }} && cp -r out kept"
    driver.run("task A x", under=[*isolate, command])
    recorded = trace.open(driver.folder / "kept")
    assert finished(recorded) == {"x": 1}
    assert any("disk was full" in warning for warning in recorded.warnings)


def test_a_program_that_changes_directory_and_output_takes_its_successor_along(packed):
    (packed.folder / "elsewhere").mkdir()
    (packed.folder / "elsewhere" / "next").write_text("task A after\n")
    assert finished(packed.record("flags A; chdir elsewhere; exec next")) == {"after": 1}
    packed.run("control __sea_set_folder moved; chdir elsewhere; exec next")
    assert finished(trace.open(packed.folder / "moved")) == {"after": 1}
