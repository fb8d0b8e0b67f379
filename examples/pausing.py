"""Leaves a phase and a thread out of the recording. Two of the four steps are recorded."""

import threading
import time

import pyittbind as itt


@itt.task
def step() -> None:
    time.sleep(0.002)


def heartbeat() -> None:
    itt.ignore_thread()
    step()


itt.set_thread_name("trainer")
step()
with itt.paused():
    step()
background = threading.Thread(target=heartbeat)
background.start()
background.join()
step()
