"""Shows a device's work on a row of its own (a track), with times from the device's clock."""

import time

import pyittbind as itt

TICKS_PER_SECOND = 19_200_000


def device_ticks() -> int:
    """A real program would read the device's timer here."""
    return time.perf_counter_ns() * TICKS_PER_SECOND // 10**9


clock = itt.ClockDomain(lambda: (TICKS_PER_SECOND, device_ticks()))

kernels = []
with itt.task("wait for the device"):
    for name in ("upload", "multiply", "download"):
        began = device_ticks()
        time.sleep(0.002)
        kernels.append((name, began, device_ticks()))

# The tasks are reported after the work is done, with the times that the device gave.
with itt.track("GPU", "queue 0"):
    for name, began, ended in kernels:
        itt.task_begin(name, timestamp=began, clock=clock)
        itt.task_end(timestamp=ended, clock=clock)
