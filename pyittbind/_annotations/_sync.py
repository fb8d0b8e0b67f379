"""Sync objects: the time spent waiting for locks and barriers, and holding them."""

from __future__ import annotations

from pyittbind import _arguments
from pyittbind._attach import _binding
from pyittbind._attach._accelerator import shortcut
from pyittbind._core import _blocks, _handles

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator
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

    def holding(self, lock: AbstractContextManager[Any]) -> Holding:
        """`with sync.holding(lock):` is `with lock:`, with the waiting and holding reported."""
        return Holding(self, lock)

    def _create(self) -> int:
        """Tells the collector of this object and thread, if need be, and returns the address."""
        address = self._address or id(self)
        _handles.introduce_thread()
        if not self._created:
            kind, name = _arguments.encode(self._type), _arguments.encode(self._name)
            self._created = True
            _binding.itt.sync_create(address, kind, name, self._attribute)
        return address

    def __getstate__(self) -> dict[str, Any]:
        return {"name": self._name, "type": self._type, "barrier": self._attribute == _BARRIER}

    def __setstate__(self, state: dict[str, Any]) -> None:
        SyncObject.__init__(self, **state)


class Holding:
    """The result of `SyncObject.holding`."""

    __slots__ = ("_address", "_held", "_lock", "_sync")

    def __init__(self, sync: SyncObject, lock: AbstractContextManager[Any]) -> None:
        self._sync = sync
        self._lock = lock
        self._address = 0  # Where the accelerator keeps the sync object's address.
        self._held: list[Generator[Any, Any, None]] = []

    @shortcut
    def __enter__(self) -> Any:
        holder = _hold(self._sync, self._lock)
        try:
            result = next(holder)
            # This takes one more step, which releases the lock unless `__exit__` has done so.
            _blocks.when_left(self, next, holder)
            self._held.append(holder)
        except BaseException:
            holder.close()
            raise
        return result

    @_blocks.exit_method
    def __exit__(self, kind: Any, error: Any, traceback: Any, /) -> bool | None:
        try:
            self._held.pop().send(error)
        except StopIteration as stop:
            if error is not None:
                error.__traceback__ = traceback
            return bool(stop.value)
        return None

    def __reduce__(self) -> tuple[Any, ...]:
        return self._sync.holding, (self._lock,)

    def __setstate__(self, state: tuple[None, dict[str, Any]]) -> None:
        """For the pickles of release 0.1.0."""
        Holding.__init__(self, state[1]["_sync"], state[1]["_lock"])


def _hold(sync: SyncObject, lock: AbstractContextManager[Any]) -> Generator[Any, Any, Any]:
    """Holds the lock until it is sent an exception or None. Returns whether the lock handled that.

    Only a real `with` statement takes and releases a lock with no moment at which a signal's
    handler could raise and leave it held.
    """
    error, waits = None, True
    try:
        sync.prepare()
        with lock as result:
            waits = False
            try:
                sync.acquired()
                error = yield result
            finally:
                sync.releasing()
            if error is not None:
                raise error
    except BaseException as raised:
        if waits:
            sync.cancel()
        if raised is not error:
            raise
        return False
    return error is not None
