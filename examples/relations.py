"""Groups tasks, and records which task depends on which. The timeline draws that as arrows."""

import time
from concurrent.futures import ThreadPoolExecutor

import pyittbind as itt

build = itt.task_group("build")


def compile_file(name: str) -> itt.Id:
    task_id = itt.Id.unique().create()
    with itt.task(f"compile {name}", id=task_id, parent=build):
        time.sleep(0.01)
    return task_id


with ThreadPoolExecutor(2) as workers:
    compiled = list(workers.map(compile_file, ["a.c", "b.c"]))

with itt.task("link", parent=build):
    for task_id in compiled:
        itt.relation(None, "dependent_on", task_id)  # None stands for the current task.
    time.sleep(0.002)
