"""This process's rank, as far as the program and its libraries have made it known."""

from __future__ import annotations

from pyittbind import _arguments, _public
from pyittbind._attach import _binding

TYPE_CHECKING = False
if TYPE_CHECKING:
    import ctypes

    from pyittbind._record._rank_sources import RankSources

# A rank that the program names beats every other, as if it were of the largest possible group.
_LARGEST = 2**31 - 1

_named: int | None = None
_sources: RankSources | None = None


def set_rank(rank: int) -> None:
    """Names this process's rank in every recording, also for the events that it holds already.

    Processes that it starts afterwards have the same rank, until they learn their own.
    """
    global _named
    number = _arguments.unsigned(rank, "rank")
    if number >= _LARGEST:
        raise ValueError(f"rank must be below {_LARGEST}")
    _named = number
    if _sources:
        _sources.offer(number, _LARGEST)
    elif _binding.own:
        _binding.warn("set_rank() needs a later collector than that of pyittbind 0.1.0")


def learnt() -> tuple[int, int | None] | None:
    """The rank and the number of ranks, which `set_rank` does not give. Variables do not count."""
    if not (_sources and _sources.ranks):
        return None
    size = max(_sources.ranks)
    return _sources.ranks[size], None if size == _LARGEST else size


def watch(collector: ctypes.CDLL) -> None:
    """Follows the sources of a rank from now on. It imports none of the libraries."""
    global _sources
    if _sources or not hasattr(collector, "pyittbind_collector_rank"):
        return
    from pyittbind._record import _rank_sources

    # With the GIL kept, no other thread changes the environment while the collector reads it.
    library = _binding.lib.load(collector._name, _binding.lib.RANKS, keep_gil=True)
    _sources = _rank_sources.RankSources(library.pyittbind_collector_rank)
    _sources.watch_variables()
    _public.when_imported(_rank_sources.TORCH, _sources.watch_torch)
    _public.when_imported(_rank_sources.MPI, _sources.watch_mpi)
    if _named is not None:
        _sources.offer(_named, _LARGEST)
