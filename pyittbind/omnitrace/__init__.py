"""omnitrace's user interface: make its calls from Python, or serve a C program's with Python.

with omnitrace.configure(push_region=print):
    library.solve()  # Each omnitrace_user_push_region() in it now prints the name.
"""

from pyittbind import _public

__all__ = [
    "Configuration",
    "Origin",
    "Result",
    "annotated_progress",
    "configure",
    "error_string",
    "origin",
    "pop_annotated_region",
    "pop_region",
    "progress",
    "push_annotated_region",
    "push_region",
    "region",
    "serve",
    "start_thread_trace",
    "start_trace",
    "stop_thread_trace",
    "stop_trace",
]


def _import_sources() -> list[object]:
    from pyittbind.omnitrace import _calls, _configuration, _gate, _region, _serving

    return [_calls, _configuration, _gate, _region, _serving]


# `import pyittbind` imports this file, and must not bring ctypes or threading with it.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from pyittbind.omnitrace._calls import (
        Result,
        annotated_progress,
        error_string,
        pop_annotated_region,
        pop_region,
        progress,
        push_annotated_region,
        push_region,
        start_thread_trace,
        start_trace,
        stop_thread_trace,
        stop_trace,
    )
    from pyittbind.omnitrace._configuration import Configuration, configure
    from pyittbind.omnitrace._gate import Origin, origin
    from pyittbind.omnitrace._region import region
    from pyittbind.omnitrace._serving import serve
else:
    _public.load_on_first_use(__name__, __all__, _import_sources)
del TYPE_CHECKING
