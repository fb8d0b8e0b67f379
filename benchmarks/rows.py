"""The groups of rows. As a script, measures one group and prints its results as JSON."""

import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks import (
    annotating,
    answering,
    automatic,
    callbacks,
    collecting,
    exporting,
    forms,
    nsight,
    reading,
    torch_json,
    training,
    watching,
)
from benchmarks.measuring import Bench, Result


class Group(NamedTuple):
    """Rows that share a process, which is started with or without a collector and accelerator."""

    measure: Callable[[Bench], Iterator[Result]]
    needs: tuple[str, ...] = ()
    records: bool = False
    accelerated: bool = True


_BINDINGS = ("pyitt", "ittapi")
GROUPS = {
    "idle": Group(annotating.idle, (*_BINDINGS, "nvtx")),
    "recording": Group(annotating.recording, _BINDINGS, records=True),
    "forms": Group(forms.beside_a_plain_task, records=True),
    "collector": Group(collecting.collector),
    "nvtx": Group(nsight.both_ways, ("nvtx",)),
    "look-up": Group(collecting.look_up, records=True),
    "import": Group(annotating.importing, ("ittapi",)),
    "reading": Group(reading.speed, ("viztracer",)),
    "growth": Group(reading.growth),
    "names": Group(reading.distinct_names),
    "ranks": Group(reading.many_ranks),
    "answers": Group(answering.beside_report),
    "top": Group(watching.full_file),
    "top-ranks": Group(watching.many_ranks),
    "torch-json": Group(torch_json.against_json_load),
    "export-formats": Group(exporting.formats, ("pyarrow",)),
    "export-kinds": Group(exporting.kinds),
    "options": Group(exporting.growth, ("pyarrow",)),
    "ctypes-idle": Group(annotating.idle, (*_BINDINGS, "nvtx"), accelerated=False),
    "ctypes-recording": Group(annotating.recording, _BINDINGS, records=True, accelerated=False),
    "omnitrace": Group(callbacks.round_trip),
    "subscribe": Group(callbacks.subscriber),
    "pytorch": Group(training.slowdown, ("torch",)),
    "steps": Group(training.steps_alone, ("torch",)),
    "functions": Group(automatic.calls, ("viztracer",)),
    "auto": Group(automatic.slowdown, ("torch",)),
    "auto-upkeep": Group(automatic.upkeep),
    "samples": Group(automatic.accuracy, ("py-spy",)),
    "pack": Group(training.pack_size, ("torch",)),
}

if __name__ == "__main__":
    name, scratch, mode = sys.argv[1:]
    print(json.dumps(list(GROUPS[name].measure(Bench(Path(scratch), mode == "quick")))))
