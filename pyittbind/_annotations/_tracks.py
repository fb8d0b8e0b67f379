"""Tracks: timelines that are not threads, such as a device's queues."""

from __future__ import annotations

from pyittbind._attach import _binding
from pyittbind._core import _blocks, _handles, _table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from pyittbind._core._handles import Name

_NORMAL = 0
_groups: dict[str | None, int | None] = {None: None}
_tracks: dict[tuple[str | None, str], int] = {}


class Track(_blocks.Block):
    """The result of `track(...)`."""

    __slots__ = ("_group",)

    def __init__(self, name: str, group: str | None) -> None:
        super().__init__(_table.TRACK, name)
        self._group = group

    def _detail(self, name: Name) -> int:
        return _handle(self._group, _handles.checked_name(name))

    def __reduce__(self) -> tuple[Any, ...]:
        return track, (self._group, self._name)


def track(group: Name | None, name: Name) -> Track:
    """A block in which this thread's tasks, markers and samples go to the track `name` of `group`.

    With a group of None, the track is shown within this process.
    """
    label = None if group is None else _handles.checked_name(group, "group")
    return Track(_handles.checked_name(name), label)


def _handle(group: str | None, name: str) -> int:
    _handles.leave_room()
    itt = _binding.itt
    if group is not None and group not in _groups:
        _groups.setdefault(group, itt.track_group_create(_handles.string(group), _NORMAL))
    if (group, name) not in _tracks:
        created = itt.track_create(_groups[group], _handles.string(name), _NORMAL)
        _tracks.setdefault((group, name), created or 0)
    return _tracks[group, name]
