"""Gives tasks and markers their arrows: those of relations, and those between flows."""

from collections import defaultdict

import numpy as np

from pyittbind.trace._kinds.arguments import Arguments
from pyittbind.trace._kinds.base import Anchors, Links
from pyittbind.trace._read import layouts
from pyittbind.trace._read.arrays import Array
from pyittbind.trace._read.grouping import Groups, Texts, spread
from pyittbind.trace._read.layouts import ArgumentType
from pyittbind.trace._read.scan import Batch


class Arrows:
    """Keeps the relations of one process until their ends are drawn, in it or in its children."""

    def __init__(self, links: Links, first_number: int) -> None:
        self._links, self._first_number = links, first_number
        # Arrow n has two sides: 2n is its head, and 2n + 1 its tail.
        self._end_of_side = np.column_stack([links.heads, links.tails]).ravel()
        hashes = _hashed(links.ends)[self._end_of_side]
        self._sides = np.argsort(hashes, kind="stable")
        self._hashes = hashes[self._sides]

    def add_to(self, arguments: Arguments, anchors: Anchors) -> None:
        """Adds the arrows of the events that have these anchors."""
        links, hashes = self._links, _hashed(anchors)
        firsts = np.searchsorted(self._hashes, hashes)
        owners, found = spread(firsts, np.searchsorted(self._hashes, hashes, "right") - firsts)
        if not len(found):
            return
        sides = self._sides[found]
        ends = self._end_of_side[sides]
        pairs = zip(anchors, links.ends, strict=True)
        same = np.logical_and.reduce([ours[owners] == known[ends] for ours, known in pairs])
        owners, sides, ends = owners[same], sides[same], ends[same]

        is_head = sides % 2 == 0
        self._name_tails(arguments, owners[is_head], sides[is_head] // 2)
        others = self._end_of_side[sides ^ 1]
        types = np.where(ends < others, ArgumentType.ARROW_SOURCE, ArgumentType.ARROW_TARGET)
        has_width = links.has_duration[ends] & links.has_duration[others]
        types[~has_width] = ArgumentType.ARROW_WITHOUT_WIDTH
        arguments.add_numbers(owners, None, types, self._first_number + sides // 2)

    def _name_tails(self, arguments: Arguments, heads: Array, arrows: Array) -> None:
        """Gives each head an argument such as "child_of", which lists the tails by name."""
        links = self._links
        kinds = links.names.positions[arrows]
        end_names, positions = links.end_names
        tails = Texts.of(end_names.__getitem__, positions[links.tails[arrows]])
        groups = Groups(heads, kinds)
        if len(groups) < len(heads):
            listed = defaultdict(list)
            for group, name in zip(groups.numbers().tolist(), tails.each(), strict=True):
                listed[group].append(name)
            tails = Texts.listed(map(", ".join, listed.values()))
        keys = Texts.of(links.names.distinct.__getitem__, kinds[groups.firsts])
        arguments.add_texts(heads[groups.firsts], keys, tails)


def _hashed(anchors: Anchors) -> Array:
    # NumPy can search by only one number. The odd factors keep similar anchors apart.
    start, tid, identity = (column.astype(np.uint64) for column in anchors)
    hashes: Array = start + tid * np.uint64(0x9E3779B97F4A7C15) + identity * np.uint64(0xD1B54A33)
    return hashes


def add_flow_arrows(
    arguments: Arguments, batch: Batch, owners: Array, attached: Array, base_number: int
) -> None:
    """Adds what a scan attaches to a task that is not drawn under its parent, and to the parent."""
    flags = attached["flags"] & (layouts.FROM_PARENT | layouts.TO_CHILD)
    if not flags.any():
        return
    is_child, sites = flags == layouts.FROM_PARENT, batch.scan.sites
    parents = Texts.of(lambda site: sites[site].name, attached["index"][is_child])
    arguments.add_texts(owners[is_child], "itt.within", parents)
    joined = (flags != 0) & (attached["value"] != 0)
    types = np.where(is_child[joined], ArgumentType.ARROW_TARGET, ArgumentType.ARROW_SOURCE)
    numbers = attached["value"][joined] + np.uint64(base_number)
    arguments.add_numbers(owners[joined], None, types, numbers)
