"""Loads traces in the real Perfetto UI, in headless Chromium, through the server of `view`.

with browser.timeline("run.pftrace") as ui:
    assert ui.import_errors() == {}
    assert ui.query("select name from slice") == [{"name": "step"}]
"""

import contextlib
import threading
from pathlib import Path
from urllib.parse import urlsplit

from harness import need_modules, need_program
from pyittbind._viewer._server import Page, Server, installed_ui

_LOADED = "() => globalThis.app?.trace !== undefined && !app.isLoadingTrace"
_QUERY = """async (sql) => {
    const answer = await app.trace.engine.query(sql);
    const names = answer.columns();
    const table = [];
    const cursor = answer.iter({});
    while (cursor.valid()) {
        table.push(names.map((name) => cursor.get(name)));
        cursor.next();
    }
    return [names, table];
}"""


def need_browser():
    need_modules("playwright", "viztracer")
    return need_program("chromium")


class Timeline:
    """A browser tab that shows a trace."""

    def __init__(self, page):
        self.page = page
        self.ui = page.wait_for_selector("iframe").content_frame()
        self.ui.wait_for_function(_LOADED, timeout=120_000, polling=100)

    def query(self, sql):
        """The rows of a query, each a dict."""
        names, table = self.ui.evaluate(_QUERY, sql)
        return [dict(zip(names, row, strict=True)) for row in table]

    def import_errors(self):
        """What Perfetto counted as an error or as lost data, by name."""
        rows = self.query("select name, severity, value from stats where value != 0")
        return {r["name"]: r["value"] for r in rows if r["severity"] in ("error", "data_loss")}

    def screenshot(self, path, *, start=None, end=None):
        """Saves a picture with every track open, zoomed if given times in nanoseconds."""
        self.ui.evaluate("() => { for (const t of app.trace.workspace.flatTracks) t.expand(); }")
        if start is not None:
            self.ui.evaluate(
                """([start, end]) => {
                    const shown = app.trace.timeline.visibleWindow;
                    const from = new shown.start.constructor(BigInt(start));
                    const span = new shown.constructor(from, Number(BigInt(end) - BigInt(start)));
                    app.trace.timeline.updateVisibleTimeHP(span);
                }""",
                [str(start), str(end)],
            )
        self.ui.evaluate("() => app.raf.scheduleFullRedraw()")
        self.page.wait_for_timeout(2500)
        self.page.screenshot(path=path)


@contextlib.contextmanager
def tab(*urls, size=(1500, 800), scale=1):
    """An empty tab in a browser that can reach the loopback ports of `urls`, and nothing else."""
    chromium = need_browser()
    from playwright.sync_api import sync_playwright

    allowed = [f"MAP {urlsplit(url).netloc} {urlsplit(url).netloc}" for url in urls]
    rules = ", ".join([*allowed, "MAP * ~NOTFOUND"])
    flags = ["--disable-gpu", "--no-proxy-server", f"--host-resolver-rules={rules}"]
    with (
        sync_playwright() as playwright,
        contextlib.closing(playwright.chromium.launch(executable_path=chromium, args=flags)) as app,
    ):
        yield app.new_page(
            viewport={"width": size[0], "height": size[1]}, device_scale_factor=scale
        )


@contextlib.contextmanager
def serving(server):
    """Runs a `socketserver` server on a thread."""
    with server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextlib.contextmanager
def timeline(file, **options):
    """A `Timeline` of a Perfetto or Chrome JSON file. `options` are those of `tab`."""
    server = Server(installed_ui())
    url = server.add(Page(Path(file), Path(file).name))
    with serving(server), tab(url, **options) as page:
        page.goto(url)
        yield Timeline(page)
