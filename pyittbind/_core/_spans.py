"""`Span`: an overlapped task, region or frame that a call has begun, and any thread may end."""

from __future__ import annotations

from pyittbind._attach import _binding
from pyittbind._attach._accelerator import shortcut
from pyittbind._core import _clocks, _flow, _handles, _ids, _table, _values

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from typing_extensions import Self

    from pyittbind._core._clocks import When
    from pyittbind._core._handles import DomainName
    from pyittbind._core._ids import AnyId
    from pyittbind._core._values import Value


class Span:
    """Something that has begun, and that any thread may annotate or end."""

    __slots__ = ("_task", "id")

    def __init__(self, id: AnyId | None) -> None:
        self.id: AnyId = _generated_id() if id is None else id
        self._task = 0

    @shortcut
    def annotate(self, /, **values: Value) -> None:
        """Attaches numbers, text, bytes or arrays of numbers."""
        checked = _values.all_checked(values)
        if self._task:
            _table.annotate(self._task, checked)

    @shortcut
    def end(self) -> None:
        """Ends it. Later calls do nothing."""
        if self._task:
            _table.end(self._task)

    def _begin(
        self,
        kind: int,
        name: str | None,
        domain: DomainName,
        parent: AnyId | None = None,
        when: When = None,
    ) -> Self:
        if _binding.attached:
            beginning = _binding.lib.Beginning(kind, _table.BY_ID)
            _table.fill(beginning, name, domain, self.id, parent, when)
            _binding.shim.pyittbind_begin(_flow.here(), beginning)
            self._task = beginning.task
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return object.__new__, (type(self),), (None, {"id": self.id})

    def __setstate__(self, state: tuple[None, dict[str, Any]]) -> None:
        # A copy keeps the id, but is not open: only the original can be annotated or ended.
        Span.__init__(self, state[1]["id"])


def _generated_id() -> _ids.Id:
    if not _binding.attached:
        return _ids.Id.unique()
    return _ids.Id(_table.GENERATED_ID, _binding.shim.pyittbind_generate_id())


def end_latest(kind: int, domain: DomainName, id: AnyId | None, when: When = None) -> None:
    """Ends the latest open span of this kind, domain and id: this thread's, if it has one."""
    if _binding.attached:
        _handles.leave_room()
        handle = _handles.domain_state(domain)[0]
        native = _ids.native(id, handle, zero_is_none=False)
        _binding.shim.pyittbind_end_by_id(kind, handle, native, *_clocks.native(when))
