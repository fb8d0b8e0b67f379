"""Runs cells in a real Jupyter kernel."""

import contextlib
import textwrap
from types import SimpleNamespace

from harness import environment, need_modules


class Kernel:
    def __init__(self, manager, client):
        self._manager, self._client = manager, client

    def run(self, code, *, cell_id=None, status="ok", interrupt_at=None):
        """Returns what the cell showed. It is interrupted once it has printed `interrupt_at`."""
        content = {"code": textwrap.dedent(code).strip(), "silent": False, "stop_on_error": False}
        metadata = {"cellId": cell_id} if cell_id else {}
        request = self._client.session.msg("execute_request", content, metadata=metadata)
        self._client.shell_channel.send(request)
        shown = SimpleNamespace(printed="", value=None, displays=[], errors=[])
        while True:
            message = self._client.get_iopub_msg(timeout=60)
            kind, content = message["msg_type"], message["content"]
            if message["parent_header"].get("msg_id") != request["header"]["msg_id"]:
                continue
            if kind == "stream":
                shown.printed += content["text"]
                if interrupt_at and interrupt_at in content["text"]:
                    self._manager.interrupt_kernel()
                    interrupt_at = None
            elif kind == "execute_result":
                shown.value = content["data"]["text/plain"]
            elif kind == "display_data":
                shown.displays.append(content["data"])
            elif kind == "error":
                shown.errors.append(content["ename"])
            elif content.get("execution_state") == "idle":
                break
        reply = self._client.get_shell_msg(timeout=60)
        while reply["parent_header"]["msg_id"] != request["header"]["msg_id"]:
            reply = self._client.get_shell_msg(timeout=60)
        assert reply["content"]["status"] == status, (reply["content"], shown)
        shown.number = reply["content"]["execution_count"]
        return shown

    def value(self, expression):
        return eval(self.run(f"print(repr({expression}))").printed)


@contextlib.contextmanager
def started(folder):
    """A kernel that keeps its own files, and its temporary ones, in `folder`."""
    need_modules("ipykernel", "jupyter_client")
    from jupyter_client.kernelspec import KernelSpecManager
    from jupyter_client.manager import KernelManager

    # With no folders to look in, the only kernel is that of this Python.
    manager = KernelManager(
        kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
        connection_file=str(folder / "connection.json"),
    )
    manager.start_kernel(cwd=folder, env=environment(IPYTHONDIR=folder / "ipython", TMPDIR=folder))
    client = manager.client()
    try:
        client.start_channels()
        client.wait_for_ready(timeout=60)
        yield Kernel(manager, client)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
