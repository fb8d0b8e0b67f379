"""Shows timelines in a notebook's cells, from a server on a thread of the kernel."""

import html
import threading
from typing import NamedTuple

from pyittbind._core import _threads
from pyittbind._record import _cells
from pyittbind._viewer._server import Page, Server, installed_ui

# A cell cannot always be recognized when it is run again, so the oldest pages give way.
_MOST_PAGES = 32


class _Shown(NamedTuple):
    page: Page
    server: Server
    run: _cells.CellRun | None


_lock = threading.Lock()
# Both are oldest first. There is one server, unless the user asks for further ports.
_servers: list[Server] = []
_shown: list[_Shown] = []


def show(page: Page, port: int) -> None:
    from IPython.display import publish_display_data

    run = _cells.current()
    with _lock:
        server = _server_at(port)
        url = server.add(page)
        _shown.append(_Shown(page, server, run))
        repeated = (one for one in _shown if run and one.run and run.repeats(one.run))
        for old in {*repeated, *_shown[:-_MOST_PAGES]}:
            _shown.remove(old)
            old.server.remove(old.page)
        _close_unused_servers()
    publish_display_data({"text/html": _frame(url, server), "text/plain": f"Timeline: {url}"})


def _server_at(port: int) -> Server:
    for server in reversed(_servers):
        if port in (0, server.port):
            return server
    server = Server(installed_ui(), port)
    threading.Thread(target=_serve, args=[server], name="pyittbind view", daemon=True).start()
    _servers.append(server)
    return server


def _serve(server: Server) -> None:
    _threads.ignore_thread()  # Later recordings are of the program, not of this server.
    server.serve_forever()


def _close_unused_servers() -> None:
    for server in [server for server in _servers if not server.pages]:
        _servers.remove(server)
        server.shutdown()
        server.server_close()


def _frame(url: str, server: Server) -> str:
    address, port = html.escape(url), server.port
    return (
        f'<iframe src="{address}" title="Timeline" allow="clipboard-write" '
        'style="border: 0; width: 100%; height: 800px"></iframe>'
        f'<p><a href="{address}" target="_blank" rel="noreferrer">Open in a tab</a>. '
        "If the kernel is on another machine, first: "
        f"<code>ssh -L {port}:127.0.0.1:{port} THAT_HOST</code></p>"
    )
