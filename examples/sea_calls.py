"""Calls the itt_* functions of IntelSEAPI, Intel's discontinued tracer, as older code does."""

from pyittbind import capi

domain = capi.itt_create_domain(b"legacy")
now = capi.itt_get_timestamp()

# 1 is the task's id, and 0 means that it has no parent. Times are in nanoseconds.
capi.itt_task_begin(domain, 1, 0, capi.itt_create_string(b"solve"), now)
capi.itt_metadata_add(domain, 1, capi.itt_create_string(b"iterations"), 12)
capi.itt_task_end(domain, now + 1_000_000)
