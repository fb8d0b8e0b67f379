"""Keeps a collector from breaking `torch.compile(fullgraph=True)`.

A recorded annotation splits a compiled graph. Where that would be an error, the compiler is shown
the annotations as they are without a collector.
"""

import sys
from collections.abc import Callable


class Attached:
    """True, except to a compiler that may not split its graph."""

    def __init__(self, warn: Callable[[str], None]) -> None:
        _pending_warning[:] = [warn]

    def __bool__(self) -> bool:
        return not graph_must_stay_whole()


_pending_warning: list[Callable[[str], None]] = []


def graph_must_stay_whole() -> bool:
    compiler = sys.modules.get("torch._dynamo.symbolic_convert")
    if compiler is None:
        return False
    tracer = getattr(getattr(compiler, "tls", None), "current_tx", None)
    if not (getattr(tracer, "one_graph", False) or getattr(tracer, "error_on_graph_break", False)):
        return False
    if _pending_warning:
        _pending_warning.pop()("annotations inside torch.compile(fullgraph=True) are not recorded")
    return True


# What torch.compiler.assume_constant_result sets: the compiler runs it rather than tracing it.
vars(graph_must_stay_whole)["_dynamo_marked_constant"] = True
