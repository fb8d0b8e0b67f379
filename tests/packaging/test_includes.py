"""The collector's includes go one way: between its folders, and between its files."""

import graphlib
import re
from pathlib import PurePath

from harness import ROOT

SOURCES = ROOT / "native" / "collector"
# The lowest layer comes first. native/collector/CMakeLists.txt says what each is for.
LAYERS = ["base", "core", "sinks", "recordings", "entries"]


def includes():
    """Yields each pair of a file and a collector header that it includes, relative to SOURCES."""
    for file in [*SOURCES.rglob("*.h"), *SOURCES.rglob("*.cpp")]:
        for name in re.findall(r'^#include "(.+)"', file.read_text(encoding="utf-8"), re.MULTILINE):
            # The compiler looks beside the including file first.
            for header in ((file.parent / name).resolve(), SOURCES / name):
                if header.is_file() and header.resolve().is_relative_to(SOURCES):
                    yield file.relative_to(SOURCES), header.relative_to(SOURCES)
                    break


def may_include(file, header):
    layer, header_layer = (LAYERS.index(path.parts[0]) for path in (file, header))
    return header_layer < layer or header.parent in file.parents[:-1]


def test_a_folder_includes_only_itself_its_parent_and_lower_layers():
    pairs = list(includes())
    assert (PurePath("core/thread.h"), PurePath("base/clock.h")) in pairs
    assert [pair for pair in pairs if not may_include(*pair)] == []


def test_there_is_no_include_cycle():
    """A header and the .cpp file of the same name count as one unit."""
    graph = graphlib.TopologicalSorter()
    for file, header in includes():
        unit, used = file.with_suffix(""), header.with_suffix("")
        if unit != used:
            graph.add(unit, used)
    # This raises CycleError, which lists the units in the cycle.
    graph.prepare()
