"""Frames: the repeating unit of a domain's work, such as a video frame or a training step."""

from __future__ import annotations

from pyittbind import _arguments, _public
from pyittbind._attach import _binding
from pyittbind._attach._accelerator import shortcut
from pyittbind._core import _blocks, _handles, _ids, _spans, _table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, overload

    from pyittbind._core._blocks import Decorated
    from pyittbind._core._handles import DomainName, Name
    from pyittbind._core._ids import AnyId

_NOW = _arguments.U64_MAX  # ITT_TIMESTAMP_NONE


class Frame(_blocks.AnnotatedBlock):
    """The result of `frame(...)`."""

    __slots__ = ()

    def __reduce__(self) -> tuple[Any, ...]:
        id = self._details and self._details[0]
        return _public.made_by(frame, self._name, domain=self._domain, id=id)


if TYPE_CHECKING:

    @overload
    def frame(
        name: Name | None = None, *, domain: DomainName = None, id: AnyId | None = None
    ) -> Frame: ...
    @overload
    def frame(name: Decorated, *, domain: DomainName = None) -> Decorated: ...


@shortcut
def frame(name: Any = None, *, domain: DomainName = None, id: AnyId | None = None) -> Any:
    """A frame as a context manager or decorator. An unnamed block goes by its domain's name."""
    label, target = _blocks.name_or_target(name)
    domain, details = _handles.checked_domain(domain), _blocks.checked_details(id)
    return Frame(_table.FRAME, label, domain, details)._around(target)


@shortcut
def frame_begin(
    name: Name | None = None, *, domain: DomainName = None, id: AnyId | None = None
) -> _spans.Span:
    """Begins a frame that any thread may end, by the result's `end()` or by `frame_end`."""
    label = None if name is None else _handles.checked_name(name)
    domain, id = _handles.checked_domain(domain), _ids.checked(id)
    return _spans.Span(id)._begin(_table.FRAME, label, domain)


@shortcut
def frame_end(*, domain: DomainName = None, id: AnyId | None = None) -> None:
    """Ends the domain's latest frame with this id, or without one, if there is such a frame."""
    _spans.end_latest(_table.FRAME, _handles.checked_domain(domain), _ids.checked(id))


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
        # Only our collector names frames. VTune shows them by their domain, and needs no id.
        if _binding.own and label is not None:
            text = _arguments.encode(label)
            _binding.itt.metadata_str_add(handle, native, None, text, len(text))
        sent_id = native if _binding.own or id is not None else None
        _binding.itt.frame_submit_v3(handle, sent_id, begin, end)
