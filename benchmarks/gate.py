"""Measures how often `diff` fails unchanged code, and how often it catches a doubling.

It records gated_program.py many times into FOLDER, unless that holds the runs already. Then it
compares every stretch of consecutive runs, each in both directions. Run it on a loaded machine.
"""

import argparse
import itertools
import sys
from collections import defaultdict
from pathlib import Path
from statistics import mean
from typing import Any

from benchmarks import gated_program
from benchmarks.measuring import python
from pyittbind import _paths, trace

Report = dict[str, Any]

_RULES = trace.Rules.checked("total", 10, 0, ())
_NAMES = [name for name, _, _ in gated_program.TASKS]
# The first word of a task's name says what kind of task it is.
_KINDS = ("repeated", "long", "single")
_ALONE = ("repeated 1 ms", "long 20 ms", "single 10")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gate", description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--runs", type=int, default=240, help="how many to record")
    parser.add_argument("--sides", type=int, nargs="+", default=[2, 3, 5, 10, 15], metavar="RUNS")
    args = parser.parse_args()
    if not args.folder.exists():
        variables = {"INTEL_LIBITTNOTIFY64": _paths.collector(), "PYITTBIND_WATCH": "gc,gil"}
        for number in range(args.runs):
            output = str(args.folder.absolute() / f"{number:05}")
            python(gated_program.__file__, PYITTBIND_OUTPUT=output, **variables)
    runs = [trace.open(path).report() for path in sorted(args.folder.iterdir())]
    columns = ["false alarm", *_KINDS, "all doubled", "alone: false alarm", "alone: doubled"]
    print("| Runs a side | Order | Comparisons |", " | ".join(columns), "|")
    for size, takes_turns in itertools.product(args.sides, (True, False)):
        outcomes: dict[str, list[bool]] = defaultdict(list)
        starts = range(0, len(runs) - 2 * size + 1, size)
        for start in starts:
            stretch = runs[start : start + 2 * size]
            sides = (
                (stretch[::2], stretch[1::2]) if takes_turns else (stretch[:size], stretch[size:])
            )
            for before, after in (sides, sides[::-1]):
                _try(before, after, outcomes)
        shares = " | ".join(f"{mean(outcomes[column]):.1%}" for column in columns)
        order = "in turns" if takes_turns else "one side first"
        print(f"| {size} | {order} | {2 * len(starts)} | {shares} |")
        sys.stdout.flush()


def _try(before: list[Report], after: list[Report], outcomes: dict[str, list[bool]]) -> None:
    def failing(doubled: list[str], only: str | None = None) -> set[str]:
        old = [("", _version(run, [], only)) for run in before]
        new = [("", _version(run, doubled, only)) for run in after]
        rows = trace.compare(old, new, _RULES, None)["tasks"]
        return {row["name"] for row in rows if row["regressed"]}

    turn = len(outcomes["false alarm"])
    outcomes["false alarm"].append(bool(failing([])))
    for kind in _KINDS:
        names = [name for name in _NAMES if name.startswith(kind)]
        name = names[turn % len(names)]
        outcomes[kind].append(name in failing([name]))
    outcomes["all doubled"].append(bool(failing(_NAMES)))
    name = _ALONE[turn % len(_ALONE)]
    outcomes["alone: false alarm"].append(bool(failing([], name)))
    outcomes["alone: doubled"].append(bool(failing([name], name)))


def _version(run: Report, doubled: list[str], only: str | None) -> Report:
    """The run as if the program had no twins, and did the work of the `doubled` tasks twice."""
    rows = [
        row | {"domain": "python"} if row["name"] in doubled else row
        for row in run["tasks"]
        if (row["domain"] == gated_program.TWIN_DOMAIN) == (row["name"] in doubled)
        and only in (None, row["name"])
    ]
    return run | {"tasks": rows}


if __name__ == "__main__":
    main()
