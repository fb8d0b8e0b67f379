"""What every benchmark is given, how it takes turns with its peers, and what it returns."""

import ctypes
import operator
import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from pyittbind import _paths

ROOT = Path(__file__).resolve().parent.parent
Contenders = Mapping[str, Callable[[], float]]


class Result(NamedTuple):
    """With a peer, the target bounds the ratio of ours to theirs; without, our own figure."""

    work: str
    unit: str
    ours: float
    peer: str = ""
    theirs: float | None = None
    at_most: float | None = None
    at_least: float | None = None

    @property
    def score(self) -> float:
        return self.ours if self.theirs is None else self.ours / self.theirs

    @property
    def is_met(self) -> bool | None:
        if self.at_most is not None:
            return self.score <= self.at_most
        return None if self.at_least is None else self.score >= self.at_least


class Bench(NamedTuple):
    scratch: Path
    quick: bool

    def count(self, full: int) -> int:
        return max(full // 100, 2) if self.quick else full

    def take_turns(self, contenders: Contenders, rounds: int = 9) -> dict[str, float]:
        """Each contender's median. They alternate, so that a busy moment costs all alike."""
        samples = self._samples(contenders, rounds)
        return {name: statistics.median(values) for name, values in samples.items()}

    def compare_each_round(self, contenders: Contenders, rounds: int) -> dict[str, float]:
        """As `take_turns`, but goes by each one's ratio to the first contender in the same round.

        A shared machine's speed drifts, so separate medians can differ by a few percent by chance.
        """
        samples = self._samples(contenders, rounds)
        first = next(iter(samples.values()))
        return {
            name: statistics.median(first) * statistics.median(map(operator.truediv, values, first))
            for name, values in samples.items()
        }

    def _samples(self, contenders: Contenders, rounds: int) -> dict[str, list[float]]:
        samples: dict[str, list[float]] = {name: [] for name in contenders}
        for _ in range(2 if self.quick else 1 + rounds):
            for name, contender in contenders.items():
                samples[name].append(contender())
        # The first round only warms up.
        return {name: values[1:] for name, values in samples.items()}

    def native(self, *more: str | Path) -> ctypes.CDLL:
        """loops.c, compiled and bound to our collector. Its loops return nanoseconds a turn."""
        output = self.scratch / "loops.so"
        flags = ["-O2", "-shared", "-fPIC", "-pthread", f"-I{ROOT / 'native' / 'include'}"]
        source = Path(__file__).with_name("loops.c")
        collector = [_paths.collector(), f"-Wl,-rpath,{_paths.built('lib')}"]
        subprocess.run(["cc", *flags, source, *more, *collector, "-o", output], check=True)
        loops = ctypes.CDLL(str(output))
        for name, arguments in _LOOPS.items():
            getattr(loops, name).restype = ctypes.c_double
            getattr(loops, name).argtypes = arguments
        return loops


_LOOPS = {
    "clock_pairs": [ctypes.c_long],
    "task_pairs": [ctypes.c_long, ctypes.c_int],
    "look_ups": [ctypes.c_long, ctypes.c_int, ctypes.c_long],
    "calls_with_a_name": [ctypes.c_long, ctypes.c_void_p],
}


def python(*arguments: object, **variables: str) -> str:
    """What a new interpreter prints."""
    command = [sys.executable, *map(str, arguments)]
    return subprocess.check_output(command, cwd=ROOT, env=os.environ | variables, text=True)
