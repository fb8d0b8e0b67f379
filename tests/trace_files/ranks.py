"""Simulates the ranks of a job, each on a host whose clocks agree with no other's."""

import random

from trace_files.training import add_argument, process, task, within

MS = 10**6


def simulate(folder, size, delays, *, steps=12, name="MPI_Allreduce", domain="app", **options):
    """`delays` gives milliseconds by step and rank. Returns how long the job took.

    With `launches`, a task covers only the launch, and its host waits afterwards. With `hangs`, a
    step and a rank, that rank gets no further and the others wait for 5 s. `stuck_in` gives
    further such ranks, each with the name of its task.
    """
    generator = random.Random(size)
    files = [
        process(100, rank, host=f"node{rank}", anchor=(1, 10**18 + generator.randrange(10**11)))
        for rank in range(size)
    ]
    clocks = [generator.randrange(MS, 10**12) for _ in files]
    now, hang = 0, options.get("hangs", (-1, -1))
    stuck_in = {hang[1]: "checkpoint"} | options.get("stuck_in", {})
    for step in range(steps):
        work = [generator.randrange(48 * MS, 52 * MS) for _ in files]
        late = [delays.get((step, rank), 0) * MS for rank in range(size)]
        end = now + max(map(sum, zip(work, late, strict=True))) + 2 * MS
        for rank, (file, clock) in enumerate(zip(files, clocks, strict=True)):
            thread, start = file.thread(), clock + now
            arrival = start + work[rank] + late[rank]
            if step == hang[0]:
                thread.begin(start, "step")
                task(thread, start + 1, arrival - 1, "compute")
                thread.begin(arrival, *((stuck_in[rank],) if rank in stuck_in else (name, domain)))
                for key, value in options.get("args", {}).items():
                    add_argument(thread, arrival, key, value)
                if options.get("launches") and rank != hang[1]:
                    thread.end(arrival + 9)
                file.thread(7).task(start + 5000 * MS, start + 5000 * MS, "heartbeat")
                continue
            with within(thread, start, clock + end + 9, "step"):
                task(thread, start + 1, start + work[rank] - 9, "compute")
                if late[rank]:
                    task(thread, start + work[rank] - 8, arrival - 1, "checkpoint")
                stop = arrival + 9 if options.get("launches") else clock + end
                task(
                    thread,
                    arrival,
                    stop,
                    options.get("names", {}).get(rank, name),
                    domain,
                    **options.get("args", {}),
                )
        now = end + 10
        if step == hang[0]:
            break
    for file in files:
        file.save(folder)
    return now
