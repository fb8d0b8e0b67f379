"""Keeps a collector from breaking `torch.compile(fullgraph=True)`.

An annotation that is recorded makes the compiler split its graph in two. Where that would be an
error, the compiler is told that no collector is attached, so the annotation does nothing.
"""

import sys
from collections.abc import Callable


class Attached:
    """An object that is true, except while a compiler that may not split its graph is tracing."""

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


# The mark that torch.compiler.assume_constant_result sets. The compiler then calls the function
# instead of tracing it.
vars(graph_must_stay_whole)["_dynamo_marked_constant"] = True
