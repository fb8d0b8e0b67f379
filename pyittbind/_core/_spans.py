"""What overlapped tasks, regions and frames share: they belong to the process, not a thread."""

from __future__ import annotations

import sys

from pyittbind._attach import _binding
from pyittbind._core import _handles, _ids, _values
from pyittbind._core._blocks import Block

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from types import FrameType
    from typing import Any, TypeAlias

    from typing_extensions import Self

    from pyittbind._core._clocks import When
    from pyittbind._core._handles import DomainName
    from pyittbind._core._ids import AnyId
    from pyittbind._core._values import Checked, Value

    Key: TypeAlias = "tuple[type[Span], str, AnyId | None]"

# The open spans that a call such as `region_begin` began, oldest first. Those of `with` blocks are
# not listed, since only the block may end them.
_open: dict[Key, dict[Span, None]] = {}


class Span:
    """Something that has begun, and that any thread may annotate or end."""

    __slots__ = ("_generated", "_handle", "_key", "_native_id", "id")

    def __init__(self, id: AnyId | None) -> None:
        self._generated = id is None
        self.id: AnyId = _ids.Id.unique() if id is None else id
        self._key: Key | None = None
        # The domain's handle from the time that the begin is sent until the end, and otherwise 0.
        self._handle = 0

    def annotate(self, /, **values: Value) -> None:
        """Attaches numbers, text, bytes or arrays of numbers."""
        self._attach(_values.all_checked(values))

    def end(self) -> None:
        """Ends it. Later calls do nothing."""
        self._finish(None)

    def _start(self, domain: DomainName) -> int:
        """Returns the domain's handle if the begin is to be sent, or else 0."""
        handle = _handles.live(domain) if _binding.attached else 0
        if handle:
            self._native_id = _ids.native(self.id, handle, zero_is_none=False)
            if self._generated and not _binding.own:
                _binding.itt.id_create(handle, self._native_id)
        self._handle = handle
        return handle

    def _listed(self, domain: DomainName, id: AnyId | None) -> Self:
        """Lets `end_latest` find this span.

        One whose begin was not sent is listed too. Otherwise its end would close an earlier span.
        """
        if _binding.attached:
            self._key = (type(self), _handles.domain_name(domain), id)
            with _binding.lock():
                _open.setdefault(self._key, {})[self] = None
        return self

    def _attach(self, values: Mapping[str, Checked]) -> None:
        if handle := self._handle:
            for key, value in values.items():
                _values.send(handle, self._native_id, key, value)

    def _finish(self, when: When, error: BaseException | None = None) -> None:
        try:
            if error is not None and self._handle:
                self._attach(_values.of_exception(error))
        finally:
            if handle := self._withdraw():
                self._send_end(handle, when)
                if self._generated and not _binding.own:
                    _binding.itt.id_destroy(handle, self._native_id)

    def _withdraw(self) -> int:
        """Marks this as ended. Only the first caller gets the domain's handle; others get 0."""
        if self._key is None:
            handle, self._handle = self._handle, 0
            return handle
        with _binding.lock():
            alike = _open.get(self._key, {})
            alike.pop(self, None)
            if not alike:
                _open.pop(self._key, None)
            handle, self._handle = self._handle, 0
        return handle

    def _send_end(self, handle: int, when: When) -> None:
        raise NotImplementedError

    def __reduce__(self) -> tuple[Any, ...]:
        public = next(kind for kind in type(self).__mro__ if not kind.__name__.startswith("_"))
        return object.__new__, (public,), (None, {"id": self.id})

    def __setstate__(self, state: tuple[None, dict[str, Any]]) -> None:
        # A copy keeps the id, but is not open: only the original can be annotated or ended.
        Span.__init__(self, state[1]["id"])


def end_latest(kind: type[Span], domain: DomainName, id: AnyId | None, when: When = None) -> None:
    """Ends the latest open span of this kind, domain and id, if there is one."""
    if _binding.attached:
        with _binding.lock():
            if alike := _open.get((kind, _handles.domain_name(domain), id)):
                next(reversed(alike))._finish(when)


class SpanBlock(Block):
    """A block that begins a `Span` each time that it is entered."""

    __slots__ = ("_domain", "_id", "_parent")

    def __init__(
        self,
        name: str | None,
        domain: DomainName = None,
        id: AnyId | None = None,
        parent: AnyId | None = None,
    ) -> None:
        super().__init__(name)
        self._domain = _handles.checked_domain(domain)
        self._id = _ids.checked(id)
        self._parent = _ids.checked(parent, "parent")

    def annotate(self, /, **values: Value) -> None:
        """Attaches numbers, text, bytes or arrays of numbers to the open block."""
        checked = _values.all_checked(values)
        if self._open:
            for span in self._open.get(self._key(sys._getframe(1)), [])[-1:]:
                span._attach(checked)

    def _settings(self) -> tuple[Any, ...]:
        return self._domain, self._id, self._parent

    def _begin(self, frame: FrameType | None = None) -> Span | None:
        return self._begin_span(frame) if _binding.attached else None

    def _begin_span(self, frame: FrameType | None) -> Span:
        raise NotImplementedError

    def _end(self, token: Span, error: BaseException | None, /) -> None:
        token._finish(None, error)
