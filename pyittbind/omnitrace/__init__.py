"""omnitrace's user interface: make its calls from Python, or serve a C program's with Python.

with omnitrace.configure(push_region=print):
    library.solve()  # Each omnitrace_user_push_region() in it now prints the name.
"""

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
    "start_thread_trace",
    "start_trace",
    "stop_thread_trace",
    "stop_trace",
]
