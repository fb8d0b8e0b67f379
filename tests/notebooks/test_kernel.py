import http.client
import re
import socket
import sys
from urllib.parse import urlsplit

import pytest

import pyittbind
from harness import need_modules, run
from notebooks import kernels

pytestmark = pytest.mark.extras

RECORD = "with itt.record() as recording, itt.task({!r}): pass"
NAMES = "[task.name for task in pyittbind_trace.select(domain='python').tasks()]"


@pytest.fixture(scope="module")
def shared_kernel(tmp_path_factory):
    with kernels.started(tmp_path_factory.mktemp("kernel")) as kernel:
        kernel.run("import asyncio, os, threading, time, pyittbind as itt")
        assert kernel.value("itt.__file__") == pyittbind.__file__
        yield kernel


@pytest.fixture
def kernel(shared_kernel, tmp_path):
    shared_kernel.run(f"os.chdir({str(tmp_path)!r})")
    return shared_kernel


def folders(parent):
    return sorted(path.name for path in parent.glob("pyittbind-trace*"))


def test_the_magic_shows_the_value_and_a_summary_of_only_the_cell(kernel):
    defining = kernel.run("def wait():\n    time.sleep(0.3)")
    cell = kernel.run("%%pyittbind\nwith itt.task('<b>x'):\n    wait()\nanswer = 42\nanswer")
    assert cell.value == "42" == str(kernel.value("answer"))
    (summary,) = cell.displays
    assert "<table>" in summary["text/html"] and "&lt;b&gt;x" in summary["text/html"]
    text = summary["text/plain"]
    assert re.search(rf"wait +In\[{defining.number}\]:2 ", text)
    assert re.search(rf"<module> +In\[{cell.number}\]:3 ", text)
    assert not re.search("blocked loop|run_forever|launch_instance", text)
    assert kernel.value("{s.tid for s in pyittbind_trace.samples()} == {os.getpid()}")
    assert kernel.value(NAMES) == ["<b>x"]
    stacks = kernel.value("[sample.stack for sample in pyittbind_trace.samples()]")
    assert {len(stack) for stack in stacks if stack[0].startswith("wait (")} >= {2}


def test_functions_of_cells_are_the_programs_own(kernel):
    kernel.run("class Model:\n    def fit(self): os.path.join('a', 'b')")
    kernel.run("%%pyittbind --functions  # A remark.\nModel().fit()")
    names = kernel.value("{task.name for task in pyittbind_trace.tasks()}")
    assert names - {"__main__.<module>"} == {"__main__.Model.fit"}
    assert kernel.value("pyittbind_trace.samples()") == []


@pytest.mark.parametrize(
    "body",
    [
        "await asyncio.sleep(0.01)\nwith itt.task('x'): pass",
        "%time with itt.task('x'): pass",
        "%%capture\nwith itt.task('x'): pass",
        "get_ipython().run_cell('pass')\nwith itt.task('x'): pass",
    ],
)
def test_await_and_other_magics_work(kernel, body):
    assert len(kernel.run(f"%%pyittbind\n{body}").displays) == 1
    assert kernel.value(NAMES) == ["x"]


def test_a_cell_that_gives_nothing_is_not_told_to_ask_for_more(kernel):
    cell = kernel.run("%%pyittbind --functions-in absent\n1")
    assert cell.value == "1" and not cell.displays
    assert "nothing was recorded" in cell.printed and "auto=True" not in cell.printed
    assert "ended before the first sample" in cell.printed


def test_a_program_can_call_the_magic(kernel):
    kernel.run("get_ipython().run_cell_magic('pyittbind', '', 'with itt.task(\"y\"): pass')")
    assert kernel.value(NAMES) == ["y"]


@pytest.mark.parametrize(
    ("statement", "error"),
    [
        ("1 / 0", "ZeroDivisionError"),
        # The sleeps are short, since a kernel may notice an interrupt only when one ends.
        ("for _ in range(999): print('#', flush=True); time.sleep(0.05)", "KeyboardInterrupt"),
        (
            "for _ in range(999): print('#', flush=True); await asyncio.sleep(0.05)",
            "CancelledError",
        ),
    ],
)
def test_a_cell_that_fails_is_still_summarized(kernel, statement, error):
    code = f"%%pyittbind\nwith itt.task('x'):\n    {statement}"
    cell = kernel.run(code, status="error", interrupt_at="#")
    assert cell.errors in ([error], ["KeyboardInterrupt"]) and len(cell.displays) == 1
    kernel.run("with itt.task('later'): pass")
    assert kernel.value(NAMES) == ["x"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--nothing", "unrecognized arguments"),
        ("--sample fast", "must be a rate"),
        ("-o 'open", "No closing quotation"),
        ("--help", "--functions-in"),
    ],
)
def test_bad_options_give_a_usage_error(kernel, tmp_path, options, message):
    cell = kernel.run(f"%%pyittbind {options}\nprint('it ran')", status="error")
    assert "UsageError" in cell.printed and message in cell.printed
    assert "it ran" not in cell.printed and folders(tmp_path) == []


def test_a_named_folder_is_deleted_only_on_request(kernel, tmp_path):
    cell = "%%pyittbind -o kept {}\nwith itt.task({!r}): pass"
    kernel.run(cell.format("", "first"), cell_id="a")
    assert "--overwrite" in kernel.run(cell.format("", "no"), cell_id="a", status="error").printed
    kernel.run("%%pyittbind\npass", cell_id="a")
    assert "first" in [task.name for task in pyittbind.trace.open(tmp_path / "kept").tasks()]
    kernel.run(cell.format("--overwrite", "second"), cell_id="a")
    assert kernel.value(NAMES) == ["second"]


@pytest.mark.parametrize("cell_id", ["a", None])
@pytest.mark.parametrize(
    ("code", "count"),
    [
        ("%%pyittbind\npass", 1),
        ("for _ in range(3): itt.record().stop()", 3),
        ("with itt.record(): await asyncio.sleep(0)", 1),
    ],
)
def test_a_cell_that_is_run_again_leaves_no_more_folders(kernel, tmp_path, code, count, cell_id):
    kernel.run(RECORD.format("other"), cell_id=cell_id and "b")
    for _ in range(3):
        kernel.run(code, cell_id=cell_id)
        assert len(folders(tmp_path)) == count + 1
    assert kernel.value("[task.name for task in recording.open().tasks()]") == ["other"]


def test_an_edited_cell_is_known_only_by_its_id(kernel, tmp_path):
    for text, cell_id, count in [("1", "a", 1), ("2", "a", 1), ("2", "b", 2), ("3", None, 3)]:
        kernel.run(RECORD.format(text), cell_id=cell_id)
        assert len(folders(tmp_path)) == count


def test_a_recording_that_was_left_running_is_stopped(kernel, tmp_path):
    for _ in range(2):
        kernel.run("recording = itt.record()\nitt.marker('x')", cell_id="a")
    kernel.run("recording.stop()")
    assert len(folders(tmp_path)) == 1
    assert kernel.value("os.environ.get('PYITTBIND_OUTPUT')") is None


@pytest.mark.parametrize("arguments", ["", "'named', overwrite=True"])
def test_an_earlier_recording_never_shows_the_new_run(kernel, arguments):
    code = f"with itt.record({arguments}) as recording, itt.task('x'): pass"
    kernel.run(code)
    kernel.run("earlier, opened = recording, recording.open()")
    kernel.run(code)
    assert kernel.run("opened.tasks()", status="error").errors == ["Error"]
    assert kernel.run("earlier.open()", status="error").errors == ["Error"]
    assert kernel.run("itt.trace.open(earlier)", status="error").errors == ["Error"]


def test_what_the_user_has_made_their_own_stays(kernel, tmp_path):
    def run_again_after(code):
        kernel.run(code)
        kernel.run(RECORD.format("x"), cell_id="a")

    run_again_after("pass")
    run_again_after("os.rename(recording.path, 'pyittbind-trace-99')")
    run_again_after("itt.record(recording.path, append=True).stop()")
    run_again_after("(recording.path / 'notes.txt').touch()")
    assert len(folders(tmp_path)) == 4 and len(list(tmp_path.glob("*/notes.txt"))) == 1


def test_a_threads_recordings_belong_to_no_cell(kernel, tmp_path):
    code = "t = threading.Thread(target=lambda: itt.record().stop()); t.start(); t.join()"
    kernel.run(code)
    kernel.run(code)
    assert len(folders(tmp_path)) == 2


def test_a_new_kernel_replaces_only_the_folders_of_one_that_has_ended(kernel, tmp_path):
    code = "import pyittbind as itt\n" + RECORD.format("x")
    with kernels.started(tmp_path) as other:
        other.run("%load_ext pyittbind")
        assert other.run("%%pyittbind -o named\n__import__('pyittbind').marker('x')").displays
        other.run(code, cell_id="a")
        kernel.run(code, cell_id="a")
        assert len(folders(tmp_path)) == 2
    kernel.run(code, cell_id="a")
    assert len(folders(tmp_path)) == 1


def get(url):
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    connection.request("GET", urlsplit(url).path)
    with connection.getresponse() as response:
        return response.status, response.headers, response.read()


def address(cell):
    return re.search('<iframe src="(.*?)"', cell.displays[0]["text/html"])[1]


def test_views_share_a_server_and_a_cell_keeps_only_its_latest(kernel):
    kernel.run("%%pyittbind\nwith itt.task('wanted'), itt.task('left out'): pass")
    other = address(kernel.run("pyittbind_trace.view()"))
    code = "pyittbind_trace.select(name='wanted').view()"
    first, second, third = (address(kernel.run(code, cell_id="v")) for _ in range(3))
    assert [get(url)[0] for url in (other, first, second, third)] == [200, 404, 404, 200]
    assert len({urlsplit(url).netloc for url in (other, first, third)}) == 1
    assert "X-Frame-Options" not in get(third)[1]
    timeline = get(f"{third}trace")[2]
    assert b"wanted" in timeline and b"left out" not in timeline
    held = kernel.run("!ls -l /proc/{os.getpid()}/fd").printed
    assert held.count("timeline.pftrace") == 2
    assert kernel.value("[n for n in os.listdir(os.environ['TMPDIR']) if 'pyittbind' in n]") == []
    kernel.run("%%pyittbind\ntime.sleep(0.1)")
    assert kernel.value("{s.tid for s in pyittbind_trace.samples()} == {os.getpid()}")


def test_a_view_takes_the_port_that_is_asked_for(kernel):
    kernel.run("%%pyittbind\nitt.marker('x')")
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        code = f"pyittbind_trace.view(port={port})"
        assert kernel.run(code, status="error").errors == ["Error"]
    for _ in range(2):
        assert urlsplit(address(kernel.run(code))).port == port


def test_in_a_terminal_the_magic_works_and_every_folder_stays(tmp_path):
    need_modules("IPython")
    cells = "import pyittbind\n" + "%%pyittbind\nwith pyittbind.task('typed'): pass\n\n\n" * 2
    command = [sys.executable, "-m", "IPython", "--simple-prompt", "--no-banner"]
    result = run(command, input=cells, cwd=tmp_path, env={"IPYTHONDIR": tmp_path})
    assert result.stdout.count("typed") == 2
    assert folders(tmp_path) == ["pyittbind-trace", "pyittbind-trace-2"]


def test_a_cell_records_pytorchs_steps_layers_and_operators(tmp_path):
    need_modules("torch")
    with kernels.started(tmp_path) as kernel:
        kernel.run("%load_ext pyittbind")
        kernel.run("import torch; model = torch.nn.Sequential(torch.nn.Linear(2, 2))")
        for _ in range(2):
            kernel.run("%%pyittbind --torch\nfor _ in range(3): model(torch.ones(1, 2))")
        counts = kernel.value("{r['name']: r['count'] for r in pyittbind_trace.report()['tasks']}")
        assert [counts[name] for name in ("step", "Sequential", "aten::addmm")] == [3, 3, 3]
        assert kernel.value("pyittbind_trace.warnings") == [] and len(folders(tmp_path)) == 1
