"""Times work with tasks, groups some of them in a domain, and marks a moment."""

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

# An overlapped task need not nest. This one begins here, and the server thread ends it.
server = threading.Thread(target=serve, args=[itt.task_begin_overlapped("request")], name="server")
server.start()
server.join()

storage.enabled = False
read_block()  # This call is not recorded, because its domain is switched off.
