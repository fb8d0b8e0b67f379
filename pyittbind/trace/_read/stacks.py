"""The Python functions and the sampled stacks that a recording has defined."""

import functools
import re
from typing import NamedTuple

FUNCTION_DOMAIN = "python.functions"

# What follows this in a path says enough of a library's file.
_LIBRARY_FOLDER = re.compile(r".*/(?:(?:site|dist)-packages|lib(?:64)?/python3\.\d+t?)/")
# A sampler writes at most 1,025 frames. A damaged file may link them in a circle.
_DEEPEST = 2048


class Function(NamedTuple):
    name: str
    file: str
    line: int
    is_library: bool


class Frame(NamedTuple):
    function: Function
    line: int

    @property
    def place(self) -> str:
        return f"{short_path(self.function.file)}:{self.line}"

    def __str__(self) -> str:
        return f"{self.function.name} ({self.place})" if self.function.file else self.function.name


_MISSING = Frame(Function("(outer frames missing)", "", 0, is_library=True), 0)


@functools.lru_cache(maxsize=4096)
def short_path(file: str) -> str:
    """A library's file from its package on, and only the name of any other."""
    folder = _LIBRARY_FOLDER.match(file)
    return file[folder.end() :] if folder else file.rpartition("/")[2]


class Stacks:
    def __init__(self) -> None:
        # By the number of the function's name.
        self.functions: dict[int, Function] = {}
        # The file and line for each name, or None if several functions have that name.
        self.places: dict[str, tuple[str, int] | None] = {}
        # For each stack: the stack outside its innermost frame, and that frame's name and line.
        self.nodes: dict[int, tuple[int, int, int]] = {}

    def add_function(self, number: int, function: Function) -> None:
        self.functions[number] = function
        add_place(self.places, function.name, (function.file, function.line))

    def frames(self, stack: int) -> list[Frame]:
        """Returns the frames of a stack, innermost first."""
        frames: list[Frame] = []
        while stack:
            stack, name, line = self.nodes.get(stack, (0, 0, 0))
            if name not in self.functions or len(frames) == _DEEPEST:
                return [*frames, _MISSING]
            frames.append(Frame(self.functions[name], line))
            if _starts_a_worker(self.functions[name]):
                break
        return _without_kernel(frames) or [_MISSING]


def _starts_a_worker(function: Function) -> bool:
    """A forked worker keeps its parent's frames outside this one, but never runs their lines."""
    name, file, *_ = function
    return name.endswith("_bootstrap") and file.endswith("/multiprocessing/process.py")


def _without_kernel(frames: list[Frame]) -> list[Frame]:
    """Drops the twenty or so frames through which IPython runs every cell."""
    for at in range(len(frames) - 1, 0, -1):
        name, file, *_ = frames[at].function
        if name.endswith("run_code") and file.endswith("/IPython/core/interactiveshell.py"):
            return frames[:at]
    return frames


def add_place(
    places: dict[str, tuple[str, int] | None], name: str, place: tuple[str, int] | None
) -> None:
    places[name] = place if places.get(name, place) == place else None
