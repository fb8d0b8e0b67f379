"""Heap functions: what an allocator of your own hands out and takes back."""

from __future__ import annotations

from pyittbind import _arguments
from pyittbind._attach import _binding
from pyittbind._core import _handles

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pyittbind._core._handles import DomainName, Name

_created: dict[tuple[str, str], int] = {}


class HeapFunction:
    """An allocator, whose bytes in use the trace shows. Address 0 means no block."""

    __slots__ = ("_domain", "_name")

    def __init__(self, name: Name, *, domain: DomainName = None) -> None:
        self._name = _handles.checked_name(name)
        self._domain = _handles.checked_domain(domain)

    def allocate(self, address: int, size: int, *, initialized: bool = False) -> None:
        address, size = _address(address), _arguments.unsigned(size, "size")
        if function := self._function():
            filled, result = bool(initialized), _binding.lib.Address(address)
            _binding.itt.heap_allocate_begin(function, size, filled)
            _binding.itt.heap_allocate_end(function, result, size, filled)

    def reallocate(
        self, address: int, new_address: int, size: int, *, initialized: bool = False
    ) -> None:
        address, new_address = _address(address), _address(new_address)
        size = _arguments.unsigned(size, "size")
        if function := self._function():
            filled, result = bool(initialized), _binding.lib.Address(new_address)
            _binding.itt.heap_reallocate_begin(function, address, size, filled)
            _binding.itt.heap_reallocate_end(function, address, result, size, filled)

    def free(self, address: int) -> None:
        address = _address(address)
        if function := self._function():
            _binding.itt.heap_free_begin(function, address)
            _binding.itt.heap_free_end(function, address)

    def _function(self) -> int:
        if not (_binding.attached and _handles.live(self._domain, stateful=True)):
            return 0
        key = (self._name, _handles.domain_name(self._domain))
        if key not in _created:
            _created.setdefault(
                key, _binding.itt.heap_function_create(*map(_arguments.encode, key))
            )
        return _created[key]


def _address(value: object) -> int:
    return _arguments.unsigned(value, "address")
