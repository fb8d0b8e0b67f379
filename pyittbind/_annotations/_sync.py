"""Sync objects: the time spent waiting for locks and barriers, and holding them."""

from __future__ import annotations

from pyittbind import _arguments
from pyittbind._attach import _binding
from pyittbind._core import _handles, _threads

TYPE_CHECKING = False
if TYPE_CHECKING:
    from contextlib import AbstractContextManager
    from typing import Any

    from pyittbind._core._handles import Name

_BARRIER, _MUTEX = 1, 2


class SyncObject:
    """Describes a lock, a barrier or the like. It does no locking itself.

    `type` is free text. `address` lets native code report on the same object.
    """

    __slots__ = ("_address", "_attribute", "_created", "_name", "_type")

    def __init__(
        self, name: Name, *, type: str = "lock", barrier: bool = False, address: int | None = None
    ) -> None:
        self._name = _handles.checked_name(name)
        self._type = _arguments.text(type, "type")
        self._attribute = _BARRIER if barrier else _MUTEX
        self._address = None if address is None else _arguments.unsigned(address, "address")
        self._created = False
        if _binding.attached:
            self._create()

    @property
    def name(self) -> str:
        return self._name

    def rename(self, name: Name) -> None:
        self._name = _handles.checked_name(name)
        if _binding.attached:
            _binding.itt.sync_rename(self._create(), _arguments.encode(self._name))

    def prepare(self) -> None:
        """This thread starts to wait."""
        if _binding.attached:
            _binding.itt.sync_prepare(self._create())

    def cancel(self) -> None:
        """This thread has given up waiting."""
        if _binding.attached:
            _binding.itt.sync_cancel(self._create())

    def acquired(self) -> None:
        """This thread now holds it."""
        if _binding.attached:
            _binding.itt.sync_acquired(self._create())

    def releasing(self) -> None:
        """This thread is about to let go."""
        if _binding.attached:
            _binding.itt.sync_releasing(self._create())

    def destroy(self) -> None:
        if self._created:
            _binding.itt.sync_destroy(self._create())
            self._created = False

    def holding(self, lock: AbstractContextManager[Any]) -> _Holding:
        """`with sync.holding(lock):` is `with lock:`, with the waiting and holding reported."""
        return _Holding(self, lock)

    def _create(self) -> int:
        """Tells the collector of this object and thread, if need be, and returns the address."""
        address = self._address or id(self)
        _threads.introduce()
        if not self._created:
            self._created = True
            texts = (_arguments.encode(self._type), _arguments.encode(self._name))
            _binding.itt.sync_create(address, *texts, self._attribute)
        return address

    def __getstate__(self) -> dict[str, Any]:
        return {"name": self._name, "type": self._type, "barrier": self._attribute == _BARRIER}

    def __setstate__(self, state: dict[str, Any]) -> None:
        SyncObject.__init__(self, **state)


class _Holding:
    __slots__ = ("_lock", "_sync")

    def __init__(self, sync: SyncObject, lock: AbstractContextManager[Any]) -> None:
        self._sync = sync
        self._lock = lock

    def __enter__(self) -> Any:
        self._sync.prepare()
        try:
            result = self._lock.__enter__()
        except BaseException:
            self._sync.cancel()
            raise
        self._sync.acquired()
        return result

    def __exit__(self, *exception: Any) -> bool | None:
        try:
            self._sync.releasing()
        finally:
            handled = self._lock.__exit__(*exception)
        return handled

    def __reduce__(self) -> tuple[Any, ...]:
        return self._sync.holding, (self._lock,)
