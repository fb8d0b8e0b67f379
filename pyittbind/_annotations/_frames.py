"""Frames: the repeating unit of a domain's work, such as a video frame or a training step."""

from __future__ import annotations

from pyittbind import _arguments, _public
from pyittbind._attach import _binding
from pyittbind._core import _blocks, _handles, _ids, _spans

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, overload

    from pyittbind._core._blocks import Decorated
    from pyittbind._core._clocks import When
    from pyittbind._core._handles import DomainName, Name
    from pyittbind._core._ids import AnyId
    from pyittbind._lib import IttId

_NOW = _arguments.U64_MAX  # ITT_TIMESTAMP_NONE


class _OpenFrame(_spans.Span):
    __slots__ = ("_sent_id",)

    def __init__(self, name: str | None, domain: DomainName, id: AnyId | None) -> None:
        super().__init__(id)
        # Only our collector is sent an id that we made up, so no other needs `id_create` for it.
        self._generated = False
        if handle := self._start(domain):
            self._sent_id = _identify(handle, self._native_id, name, chosen=id is not None)
            _binding.itt.frame_begin_v3(handle, self._sent_id)

    def _send_end(self, handle: int, when: When) -> None:
        _binding.itt.frame_end_v3(handle, self._sent_id)


def _identify(handle: int, id: IttId, name: str | None, *, chosen: bool) -> IttId | None:
    """The id to send. Only our collector names frames; VTune shows them by their domain."""
    if not _binding.own:
        return id if chosen else None
    if name is not None:
        text = _arguments.encode(name)
        _binding.itt.metadata_str_add(handle, id, None, text, len(text))
    return id


class Frame(_spans.SpanBlock):
    """The result of `frame(...)`."""

    __slots__ = ()

    def _begin_span(self, frame: FrameType | None) -> _spans.Span:
        return _OpenFrame(self._name, self._domain, self._id)

    def __reduce__(self) -> tuple[Any, ...]:
        return _public.made_by(frame, self._name, domain=self._domain, id=self._id)


if TYPE_CHECKING:

    @overload
    def frame(
        name: Name | None = None, *, domain: DomainName = None, id: AnyId | None = None
    ) -> Frame: ...
    @overload
    def frame(name: Decorated, *, domain: DomainName = None) -> Decorated: ...


def frame(name: Any = None, *, domain: DomainName = None, id: AnyId | None = None) -> Any:
    """A frame as a context manager or decorator. An unnamed block goes by its domain's name."""
    label, target = _blocks.name_or_target(name)
    return Frame(label, domain, id)._around(target)


def frame_begin(
    name: Name | None = None, *, domain: DomainName = None, id: AnyId | None = None
) -> _spans.Span:
    """Begins a frame that any thread may end, by the result's `end()` or by `frame_end`."""
    label = None if name is None else _handles.checked_name(name)
    domain, id = _handles.checked_domain(domain), _ids.checked(id)
    return _OpenFrame(label, domain, id)._listed(domain, id)


def frame_end(*, domain: DomainName = None, id: AnyId | None = None) -> None:
    """Ends the domain's latest frame with this id, or without one, if there is such a frame."""
    _spans.end_latest(_OpenFrame, _handles.checked_domain(domain), _ids.checked(id))


def frame_submit(
    begin: int,
    end: int | None = None,
    *,
    name: Name | None = None,
    domain: DomainName = None,
    id: AnyId | None = None,
) -> None:
    """Records a finished frame between two values of `timestamp()`. The end defaults to now."""
    begin = _arguments.unsigned(begin, "begin")
    end = _NOW if end is None else _arguments.unsigned(end, "end") or _NOW
    if end < begin:
        raise ValueError("a frame must not end before it begins")
    label = None if name is None else _handles.checked_name(name)
    domain, id = _handles.checked_domain(domain), _ids.checked(id)
    if _binding.attached and (handle := _handles.live(domain)):
        native = _ids.native(_ids.Id.unique() if id is None else id, handle, zero_is_none=False)
        sent_id = _identify(handle, native, label, chosen=id is not None)
        _binding.itt.frame_submit_v3(handle, sent_id, begin, end)
