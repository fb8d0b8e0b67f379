"""Domains, nested and overlapped tasks, and markers."""

import threading
import time

import pyittbind as itt

storage = itt.Domain("storage")


@storage.task
def read_block() -> None:
    time.sleep(0.002)


def serve(request: itt.OverlappedTask) -> None:
    read_block()
    request.end()


itt.task_begin("start-up")
with storage.task("open"):
    read_block()
itt.task_end()
itt.marker("ready", scope="process")

# Begun here, and ended by the thread that serves it.
server = threading.Thread(target=serve, args=[itt.task_begin_overlapped("request")], name="server")
server.start()
server.join()

storage.enabled = False
read_block()  # Not recorded.
