"""What recording does once, when our collector has been attached."""

from pyittbind._attach import _binding
from pyittbind._record import _children, _ranks


def prepare() -> None:
    if collector := _binding.own_collector():
        with _binding.lock():
            _children.note_inherited()
        _ranks.watch(collector)
