"""Markers, which name a point in time."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pyittbind.trace._kinds import fields
from pyittbind.trace._kinds.base import (
    Anchors,
    CountSection,
    Drawer,
    EventKind,
)
from pyittbind.trace._read import layouts
from pyittbind.trace._read.arrays import Array, looked_up
from pyittbind.trace._read.scan import Batch
from pyittbind.trace.events import (
    Marker,
)

_WIDE_SCOPES = [number for number, name in layouts.SCOPES.items() if name in ("global", "process")]


def anchors(rows: Array) -> Anchors:
    return Anchors(rows["shown"], rows["tid"], rows["id1"] ^ rows["id2"])


def _decode(batch: Batch, rows: Array) -> Iterator[Any]:
    tracks = looked_up(batch.scan.recording.tracks, rows["track"])
    return fields.common(
        batch, rows, fields.scopes(rows["type"]), fields.ids(rows, "id1 id2"), tracks
    )


class _Markers(CountSection):
    key, title = "markers", "Markers"

    def add(self, batch: Batch) -> None:
        self.count(KIND, batch)


class _Drawer(Drawer):
    def add(self, batch: Batch) -> None:
        if len(rows := KIND.rows(batch)):
            is_wide = np.isin(rows["type"], _WIDE_SCOPES) & (rows["track"] == 0)
            self.drawing.markers(rows, KIND.names(batch, rows), is_wide)


KIND: EventKind[Marker] = EventKind(21, Marker, _decode, [_Markers], _Drawer)
