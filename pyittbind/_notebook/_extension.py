"""Adds the magic to a shell.

An ordinary cell magic gets its cell as text and has to run it, which loses top-level `await` and
puts the line numbers off by one. So the line `%%pyittbind` is rewritten into a call that starts
recording, IPython runs the cell as it runs any other, and the recording stops when the cell ends.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

NAME = "pyittbind"


def load(shell: Any) -> None:
    def pyittbind(line: str, cell: str | None = None) -> None:
        """Records the cell and shows the summary. `%%pyittbind --help` lists the options.

        The trace is then in the variable `pyittbind_trace`.
        """
        from pyittbind._notebook import _magic

        _magic.run(shell, line, cell)

    shell.register_magic_function(pyittbind, "line_cell", NAME)
    if not any(isinstance(one, _Rewriter) for one in shell.input_transformers_cleanup):
        shell.input_transformers_cleanup.append(_Rewriter(shell))


class _Rewriter:
    # IPython then skips it when it asks whether the input is complete. So a terminal sees a cell
    # magic, and reads on until a blank line.
    has_side_effects = True

    def __init__(self, shell: Any) -> None:
        self._shell = shell

    def __call__(self, lines: list[str]) -> list[str]:
        magic, _, options = (lines[0] if lines else "").rstrip().partition(" ")
        if magic != f"%%{NAME}":
            return lines
        body = lines[1:]
        # IPython looks for another cell magic only in the first line, which ours has taken.
        if (text := "".join(body)).lstrip().startswith("%%"):
            body = self._shell.input_transformer_manager.transform_cell(text).splitlines(True)
        return [f"get_ipython().run_line_magic({NAME!r}, {options!r})\n", *body]
