"""`report`, `export` and `diff`, as users type them."""

import csv
import io
import json
import os
import pty
import subprocess
import sys
from html.parser import HTMLParser

import pytest

import harness
from pyittbind import trace
from pyittbind.cli import _terminal, main
from trace_files import packed
from trace_files.packed import Packed

MS = 10**6
HOSTILE = ["\x1b[31mred\x9b", "[bold]markup[/bold] :smile:", "<img src=x>$a$", '=cmd|"x"', "\udcff"]


def save(folder, load=10, extra=None):
    file = Packed(dropped=3)
    file.thread(101).record(packed.THREAD_NAME, 1, b"loader")
    file.thread(101).task(MS, (1 + load) * MS, "load", "io")
    thread = file.thread()
    for start in (MS, 101 * MS):
        thread.begin(start, "step")
        thread.task(start + MS, start + 41 * MS, "forward")
        thread.task(start + 42 * MS, start + 44 * MS, "load", "io")
        thread.end(start + 50 * MS)
    thread.record(packed.COUNTER, 200 * MS, domain="app", name="depth", type=2, value=-4)
    if extra:
        thread.task(200 * MS, 201 * MS, extra)
    thread.begin(300 * MS, "stuck")
    return file.save(folder).parent


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "trace")

    def run(*words, status=0):
        assert main(words) == status
        return capsys.readouterr()

    return run


def rows(result, *keys, section="tasks"):
    return [tuple(row[key] for key in keys) for row in json.loads(result.out)[section]]


def test_the_table_names_what_is_unfinished_or_dropped_however_short_it_is(run):
    lines = [
        " ".join(line.split()) for line in run("report", "trace", "--top", "1").out.splitlines()
    ]
    assert "step app 2 100 ms 16.0 ms 50.0 ms 50.0 ms 50.0 ms 50.0 ms" in lines
    assert "Tasks (1 of 4 rows)" in lines
    assert "depth app 1 -4 -4 -4" in lines
    assert lines[-2] == "1 unfinished task, not in the totals: stuck"
    assert "dropped events" in lines[-1]


def test_json_is_sorted_cut_split_and_filtered(run):
    def report(*options):
        return run("report", "trace", "--format", "json", *options)

    assert json.loads(report().out) == trace.open("trace").report()
    assert rows(report("--sort", "self", "--top", "2"), "name") == [("forward",), ("step",)]
    assert rows(report("--by", "thread", "--domain", "io"), "tid", "thread", "total_ns") == [
        (100, "", 4 * MS),
        (101, "loader", 10 * MS),
    ]
    window = report("--start", "0.1", "--end", "120 ms", "--name", "f*")
    assert rows(window, "count", "total_ns") == [(1, 19 * MS)]
    assert rows(report("--tree"), "depth", "name", "count", section="tree") == [
        (0, "step", 2),
        (1, "forward", 2),
        (1, "load", 2),
        (0, "load", 1),
        (0, "stuck", 0),
    ]
    deepest = report("--tree", "--sort", "self", "--top", "1")
    assert rows(deepest, "name", section="tree") == [("step",), ("forward",)]


def test_csv_holds_one_section_and_leaves_notes_to_stderr(run):
    result = run("report", "trace", "--format", "csv")
    first, *_ = csv.DictReader(io.StringIO(result.out))
    assert (first["name"], first["self_ns"]) == ("step", str(16 * MS))
    assert "unfinished" in result.err
    assert "dropped" in result.err
    counters = run("report", "trace", "--format", "csv", "--section", "counters").out
    assert counters == "domain,name,count,min,max,last\napp,depth,1,-4,-4,-4\n"


def test_export_takes_a_window_and_a_minimum_duration(run, tmp_path):
    run("export", "trace", "-o", "часть 1.json", "--end", "60ms", "--min-duration", "20ms")
    events = json.loads((tmp_path / "часть 1.json").read_text())["traceEvents"]
    assert [event["name"] for event in events if event["ph"] == "X"] == ["step", "forward"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("report missing", "missing does not exist"),
        ("report trace --cut x", "it was never cut"),
        ("report trace --start 2s --end 1s", "must be later"),
        ("export trace -o t.txt", "cannot tell the format"),
        ("export trace -o missing/t.json", "cannot write missing/t.json: No such file"),
        ("export trace -o /dev/full --format chrome", "No space left"),
        ("diff trace missing", "missing does not exist"),
        ("diff trace trace --name x --threshold 5", "no finished task in common"),
    ],
)
def test_bad_input_gets_one_line(run, words, cause):
    lines = run(*words.split(), status=1).err.splitlines()
    (line,) = (line for line in lines if "dropped" not in line)
    assert cause in line


@pytest.mark.parametrize("option", ["--start=soon", "--end=nan", "--top=-1", "--by=host"])
def test_bad_options_are_named(run, option):
    assert option.partition("=")[0] in run("report", "trace", option, status=2).err.splitlines()[-1]


def test_diff_shows_changes_and_fails_past_a_threshold(run, tmp_path):
    save(tmp_path / "after", load=17, extra="save")
    changes = rows(run("diff", "trace", "after", "--format", "json"), "name", "change_percent")
    assert changes == [("load", 50.0), ("save", None), ("step", 0), ("forward", 0)]
    failed = run("diff", "trace", "after", "--threshold", "49%", status=1)
    assert "load io 3 14.0 ms 21.0 ms +7.00 ms +50.0% regressed" in " ".join(failed.out.split())
    run("diff", "trace", "after", "--threshold", "50")
    run("diff", "trace", "after", "--threshold", "10", "--min-change", "8ms")
    run("diff", "trace", "after", "--threshold", "0", "--metric", "median")
    run("diff", "after", "trace", "--threshold", "0")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_diff_takes_a_saved_report(run, tmp_path, encoding):
    save(tmp_path / "after", load=17)
    saved = tmp_path / "baseline.json"
    saved.write_text(run("report", "trace", "--format", "json").out, encoding)
    run("diff", "baseline.json", "after", "--threshold", "10", status=1)
    run("diff", "baseline.json", "after", "--threshold", "10", "--domain", "app")
    saved.write_text('{\n"tasks": [,]}')
    assert "line 2" in run("diff", "baseline.json", "after", status=1).err
    saved.write_text("[]")
    assert "is not a file that" in run("diff", "baseline.json", "after", status=1).err


@pytest.fixture
def hostile(tmp_path):
    file = Packed(host="<b>\x1b", notes="\x1b[2J<i>\n")
    for index, name in enumerate(HOSTILE, 1):
        file.thread().task(100 * index, 100 * index + 50 - index, name, name)
    file.thread().begin(900, HOSTILE[0] + HOSTILE[2])
    return file.save(tmp_path / "hostile")


def test_names_stay_text_in_a_pipe_and_in_a_spreadsheet(run, hostile):
    for command in (["report", str(hostile)], ["diff", str(hostile), str(hostile)]):
        table, sheet = run(*command), run(*command, "--format", "csv")
        assert not {"\x1b", "\x9b"} & set("".join([*table, *sheet]))
        assert "\\x1b[31mred\\x9b" in table.out
        assert HOSTILE[1] in table.out
        names = [row["name"] for row in csv.DictReader(io.StringIO(sheet.out))]
        assert names[3:5] == ["'" + HOSTILE[3], "\\xff"]
    assert [name for (name,) in rows(run("report", "hostile", "--format", "json"), "name")][
        :4
    ] == HOSTILE[:4]


def test_names_stay_text_in_jupyter(hostile):
    tags, texts, parser = set(), [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.add(tag)
    parser.handle_data = texts.append
    parser.feed(trace.open(hostile)._repr_html_())
    assert tags == {"div", "p", "table", "caption", "thead", "tbody", "tr", "th", "td", "span"}
    assert HOSTILE[2] in "".join(texts)
    assert not any("$a$" in text for text in texts)


def test_a_terminal_gets_colour_but_not_the_traces_escapes(hostile):
    controller, terminal = pty.openpty()
    command = [sys.executable, "-m", "pyittbind", "report", hostile]
    env = harness.environment(TERM="xterm", COLUMNS=200)
    subprocess.run(command, stdout=terminal, env=env, check=True, timeout=60)
    os.write(terminal, b"\0")
    shown = b""
    while not shown.endswith(b"\0"):
        shown += os.read(controller, 65536)
    os.close(terminal)
    os.close(controller)
    assert b"\x1b[1m" in shown
    assert b"\x1b[31m" not in shown
    assert b"\x1b[2J" not in shown


def test_a_narrow_terminal_gives_up_columns_before_it_folds_names(run, tmp_path, monkeypatch):
    name = "a name of a common length"
    save(tmp_path / "trace", extra=name)
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    shown = run("report", "trace").out
    assert name in shown
    assert "would also show: Mean, Median, p99" in shown


@pytest.mark.parametrize("at_terminal", [True, False])
def test_progress_shows_only_at_a_terminal(run, monkeypatch, at_terminal):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(_terminal, "_PATIENCE_SECONDS", -1)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: at_terminal)
    assert ("Exporting" in run("export", "trace", "-o", "t.json").err) == at_terminal


def test_an_ascii_terminal_and_a_missing_extra_are_met_plainly(tmp_path):
    folder = save(tmp_path / "trace", extra="日本")
    result = harness.run_cli("report", folder, cwd=tmp_path, env={"PYTHONIOENCODING": "ascii"})
    assert "\\u65e5\\u672c" in result.stdout
    source = """
        import sys
        from pyittbind.cli import main
        sys.modules["pyarrow"] = None
        sys.exit(main(["export", "trace", "-o", "t.parquet"]))
    """
    assert "pip install pyarrow" in harness.run_python(source, cwd=tmp_path, status=1).stderr
    assert not (tmp_path / "t.parquet").exists()


def test_json_holds_every_row_of_a_long_report(run, tmp_path):
    file = Packed()
    thread = file.thread()
    for index in range(2500):
        thread.task(1000 * index + 1, 1000 * index + 2 + index % 7, f"name {index}")
    file.save(tmp_path / "long")
    report = json.loads(run("report", "long", "--format", "json").out)
    assert report == trace.open("long").report() and len(report["tasks"]) == 2500
    assert trace.open("long").report(top=400)["tasks"] == report["tasks"][:400]


def test_a_table_of_a_very_deep_tree_stays_short(run, tmp_path):
    file = Packed()
    thread = file.thread()
    for time in range(1, 3001):
        thread.begin(time, "never ended")
    thread.task(MS, 2 * MS, "leaf")
    file.save(tmp_path / "deep")
    table = run("report", "deep", "--tree", "--sort", "self", "--top", "1").out
    assert "[3000] leaf" in table and "Call tree (32 of 3,001 rows)" in table
