"""Markers, which name a point in time."""

from collections.abc import Iterator
from typing import Any

from pyittbind.trace._kinds import fields
from pyittbind.trace._kinds.base import (
    CountSection,
    Drawer,
    EventKind,
)
from pyittbind.trace._read.arrays import Array, looked_up
from pyittbind.trace._read.scan import Batch
from pyittbind.trace.events import (
    Marker,
)


def _decode(batch: Batch, rows: Array) -> Iterator[Any]:
    tracks = looked_up(batch.scan.recording.tracks, rows["track"])
    return fields.common(
        batch, rows, fields.scopes(rows["type"]), fields.ids(rows, "id1 id2"), tracks
    )


class _Markers(CountSection):
    key, title = "markers", "Markers"

    def add(self, batch: Batch) -> None:
        self.count(KIND.events(batch))


class _Drawer(Drawer):
    def add(self, batch: Batch) -> None:
        draw, added_args = self.drawing.instant, self.drawing.added_args
        rows, markers = KIND.rows_and_events(batch)
        for marker, track in zip(markers, rows["track"].tolist(), strict=True):
            is_wide = marker.scope in ("global", "process") and not track
            args = added_args.get(marker) if added_args else None
            draw("Markers" if is_wide else (track, marker.tid), marker, args)


KIND: EventKind[Marker] = EventKind(21, Marker, _decode, [_Markers], _Drawer)
