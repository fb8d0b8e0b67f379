"""Marks repeating work as frames, a phase as a region, and a simple interval as an event."""

import time

import pyittbind as itt

with itt.region("warm-up"), itt.event("read assets"):
    time.sleep(0.003)

for number in range(5):
    with itt.frame(domain="render") as frame:
        frame.annotate(number=number)
        time.sleep(0.002)

# A frame can also be reported after it has ended.
began = itt.timestamp()
time.sleep(0.002)
itt.frame_submit(began, name="credits", domain="render")
