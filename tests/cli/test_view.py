import contextlib
import gzip
import http.client
import http.server
import json
import os
import signal
import socket
import subprocess
import sys
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import pytest

import browser
from cli.support import one_task, only_line, started
from harness import environment, need_modules, run_cli
from pyittbind._viewer import _server


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    folder = tmp_path_factory.mktemp("view")
    run_cli("run", "-o", "<b>out", one_task(folder), "shown", cwd=folder)
    return folder / "<b>out"


@contextlib.contextmanager
def viewing(*arguments, cwd, **options):
    with started("view", "--no-browser", *arguments, cwd=cwd, **options) as process:
        yield process, process.stdout.readline().strip()


def get(url, path, **headers):
    with contextlib.closing(http.client.HTTPConnection(urlsplit(url).netloc)) as connection:
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        return response.status, response.headers, response.read()


@pytest.mark.extras
def test_the_timeline_opens_offline_and_no_other_page_reads_it(recording, tmp_path):
    files = partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with (
        viewing(recording, cwd=tmp_path) as (_, url),
        browser.serving(http.server.ThreadingHTTPServer(("127.0.0.1", 0), files)) as other,
        browser.tab(url, other_url := f"http://127.0.0.1:{other.server_port}/") as page,
    ):
        answered = []
        page.on("response", lambda response: answered.append(response.url))
        page.goto(url)
        timeline = browser.Timeline(page)
        assert timeline.query("select name from slice") == [{"name": "shown"}]
        assert timeline.import_errors() == {}
        assert page.title() == "<b>out"
        assert {urlsplit(address).netloc for address in answered} - {""} == {urlsplit(url).netloc}

        attempt = "address => fetch(address).then(() => 'read', () => 'refused')"
        assert page.evaluate(attempt, f"{url}trace") == "read"
        page.goto(other_url)
        assert page.evaluate(attempt, f"{url}trace") == "refused"


@pytest.mark.extras
def test_a_ui_from_another_origin_gets_the_trace(recording, monkeypatch):
    """As ui.perfetto.dev does, which the tests cannot reach."""
    timeline = recording / "timeline.pftrace"
    browser.need_browser()
    with (
        browser.serving(_server.Server(_server.installed_ui())) as host,
        browser.serving(_server.Server(None)) as viewer,
    ):
        host_url, url = (one.add(_server.Page(timeline, "online")) for one in (host, viewer))
        monkeypatch.setattr(_server, "HOSTED_UI", f"{host_url}ui/index.html")
        with browser.tab(url, host_url) as page:
            page.goto(url)
            assert browser.Timeline(page).query("select name from slice") == [{"name": "shown"}]


@pytest.mark.extras
def test_an_inline_page_opens_within_another_site(recording, tmp_path):
    """A notebook is at localhost, for which 127.0.0.1 is a third party that gets no storage."""
    browser.need_browser()
    files = partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with (
        browser.serving(_server.Server(_server.installed_ui())) as viewer,
        browser.serving(http.server.ThreadingHTTPServer(("127.0.0.1", 0), files)) as notebook,
    ):
        url = viewer.add(_server.Page(recording / "timeline.pftrace", "", is_inline=True))
        (tmp_path / "index.html").write_text(f'<iframe src="{url}" width=900 height=600></iframe>')
        with browser.tab(url, notebook_url := f"http://localhost:{notebook.server_port}/") as page:
            page.goto(notebook_url)
            timeline = browser.Timeline(page.wait_for_selector("iframe").content_frame())
            assert timeline.query("select name from slice") == [{"name": "shown"}]
            assert page.evaluate("() => document.querySelector('iframe').contentDocument") is None


def test_only_the_trace_and_the_ui_are_served(recording, tmp_path):
    (tmp_path / "ui").mkdir()
    (tmp_path / "ui" / "index.html").write_text("the UI")
    (tmp_path / "private").write_text("private")
    timeline = recording / "timeline.pftrace"
    with viewing(timeline, "--ui", "ui", cwd=tmp_path) as (_, url):
        root = urlsplit(url).path
        status, headers, body = get(url, f"{root}trace")
        assert (status, body) == (200, timeline.read_bytes())
        assert "Access-Control-Allow-Origin" not in headers
        assert get(url, f"{root}ui/index.html")[2] == b"the UI"
        assert get(url, root, Host="localhost:8000")[0] == 200
        assert get(url, root)[1]["X-Frame-Options"] == "DENY"

        for path in ("/", "/trace", "trace", f"{root}ui/../private", f"{root}ui/%2e%2e/private"):
            assert get(url, path)[0] == 404
        assert get(url, f"{root}trace", Host="rebound.example")[0] == 403

        port = f":{urlsplit(url).port:04X}"
        sockets = [row.split() for row in Path("/proc/net/tcp").read_text().splitlines()]
        assert {row[1] for row in sockets if row[1].endswith(port)} == {f"0100007F{port}"}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_stopping_removes_the_export(recording, tmp_path, number):
    with viewing(recording, cwd=tmp_path, env={"TMPDIR": tmp_path}) as (process, url):
        assert list(tmp_path.glob("*/*.pftrace"))
        process.send_signal(number)
        assert f"ssh -L {urlsplit(url).port}:127.0.0.1:" in process.communicate()[1]
        assert process.returncode == 0
    assert list(tmp_path.iterdir()) == []


@pytest.mark.extras
def test_json_is_respelled_only_for_the_ui_that_needs_it(tmp_path):
    need_modules("viztracer")
    texts = ["C:\\data\\", "donn\u00e9es \U0001f600", 'a "b"\n', "two\nlines", "plain"]
    (timeline := tmp_path / "T.JSON.GZ").write_bytes(gzip.compress(json.dumps(texts).encode()))
    with viewing(timeline, cwd=tmp_path) as (_, url):
        served = get(url, f"{urlsplit(url).path}trace")[2]
    assert json.loads(served) == [f'{texts[0]}\0"', *texts[1:3], f'{texts[3]}\0"', "plain"]
    assert texts[1].encode() in served
    with viewing(timeline, "--online", cwd=tmp_path) as (_, url):
        assert get(url, f"{urlsplit(url).path}trace")[2] == timeline.read_bytes()


def test_without_stdout_the_address_goes_to_stderr(recording, tmp_path):
    closed = {"cwd": tmp_path, "preexec_fn": lambda: os.close(1)}
    with started("view", "--no-browser", recording, **closed) as process:
        url = next(line for line in process.stderr if "http://127" in line).split()[-1]
        assert get(url, urlsplit(url).path)[0] == 200


def test_the_browser_is_opened(recording, tmp_path):
    with started("view", "--online", recording, cwd=tmp_path, env={"BROWSER": "echo %s"}) as view:
        url = view.stdout.readline()
        assert view.stdout.readline() == url
        assert b'src="https://ui.perfetto.dev/' in get(url, urlsplit(url).path)[2]


def test_bad_input_gets_one_line(recording, tmp_path):
    def refusal(*arguments):
        return only_line(run_cli("view", *arguments, cwd=tmp_path, status=1))

    (tmp_path / "empty.pftrace").touch()
    assert "missing" in refusal("missing")
    assert "empty.pftrace is empty" in refusal("empty.pftrace")
    assert "no index.html" in refusal(recording, "--ui", ".")
    with socket.create_server(("127.0.0.1", 0)) as busy:
        assert "already in use" in refusal(recording, "--port", busy.getsockname()[1])


def test_in_a_script_the_method_serves_until_ctrl_c(recording, tmp_path):
    source = f"import pyittbind; pyittbind.trace.open({str(recording)!r}).view(); print('went on')"
    with subprocess.Popen(
        [sys.executable, "-c", source],
        env=environment(TMPDIR=tmp_path, BROWSER="true"),
        stdout=subprocess.PIPE,
        text=True,
    ) as script:
        try:
            url = script.stdout.readline().strip()
            assert b"<title>&lt;b&gt;out" in get(url, urlsplit(url).path)[2]
            assert b"shown" in get(url, f"{urlsplit(url).path}trace")[2]
        finally:
            script.send_signal(signal.SIGINT)
        assert script.communicate()[0] == "went on\n"
    assert list(tmp_path.iterdir()) == []
