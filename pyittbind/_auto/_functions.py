"""Records each call of Python functions as a task. The work is in native/speedups/functions.h."""

from __future__ import annotations

import sys
from _functools import partial  # type: ignore[import-not-found, unused-ignore]

from pyittbind import _arguments, _public
from pyittbind._attach import _accelerator, _binding
from pyittbind._core import _blocks, _table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any, TypeAlias, overload

    from pyittbind._core._blocks import Decorated, Steps
    from pyittbind._core._handles import Name

    # Patterns for modules, and the shortest call to keep in nanoseconds.
    Request: TypeAlias = tuple[tuple[bytes, ...], int]

DOMAIN = "python.functions"
_LONGEST_NS = 2**62

_is_prepared = _awaits_collector = False


def request_for(patterns: Iterable[str], seconds: float) -> Request:
    return tuple(map(_arguments.encode, patterns)), round(min(seconds * 1e9, _LONGEST_NS))


def can_trace() -> bool:
    """Returns whether the accelerator takes requests. With a collector, it warns if not."""
    global _is_prepared, _awaits_collector
    if _is_prepared or not _binding.attached:
        _awaits_collector = not _is_prepared
        return _accelerator.available
    if not _accelerator.available:
        _binding.warn_once(
            "Python's functions are not recorded, since that needs the accelerator; "
            "`pyittbind doctor` says why it is off"
        )
        return False
    with _binding.lock():
        if not _is_prepared:
            from pyittbind._auto import _places

            qualified_name = None
            if sys.version_info < (3, 11):
                from pyittbind._auto._qualified_names import qualified_name
            collector = _binding.own_collector()
            handle = collector._handle if collector else 0
            places = _places.code_places()
            _accelerator.native.prepare_functions(
                handle, places, DOMAIN, qualified_name, _binding.warn
            )
            _is_prepared = True
    return True


def notice_collector() -> None:
    """A recording may start inside a block that was entered with no collector."""
    if _awaits_collector:
        can_trace()


class TracedFunctions(_blocks.Block):
    """The result of `trace_functions()`."""

    __slots__ = ("_request",)

    def __init__(self, request: Request) -> None:
        # The shim's table tells which request belongs to which `with` statement.
        _binding.load_shim()
        super().__init__(_table.OTHER, "trace_functions")
        self._request = request

    def _wanted(self) -> bool:
        return True

    def _steps(self, name: Name, suspends: bool) -> Steps:
        if not can_trace():
            return int, int
        native = _accelerator.native
        return partial(native.add_request, self._request), partial(
            native.remove_request, self._request
        )

    def _failed(self, steps: Steps, error: BaseException) -> Callable[[], object]:
        end: Callable[[], object] = steps[1]
        return end

    def __reduce__(self) -> tuple[Any, ...]:
        patterns, nanoseconds = self._request
        modules = [pattern.decode() for pattern in patterns] or None
        return _public.made_by(trace_functions, modules, nanoseconds / 1e9)


if TYPE_CHECKING:

    @overload
    def trace_functions(
        modules: str | Iterable[str] | None = None, min_duration: float = 0
    ) -> TracedFunctions: ...
    @overload
    def trace_functions(modules: Decorated, /) -> Decorated: ...


def trace_functions(modules: Any = None, min_duration: Any = 0) -> Any:
    """A context manager or decorator, during which every thread's calls are recorded as tasks.

    with pyittbind.trace_functions(["app", "pandas.io"], min_duration=50e-6): ...

    `modules` are names or patterns. The default is the program's own code, without the standard
    library and installed packages. Calls that take less than `min_duration` seconds are left out.
    """
    from pyittbind._auto import _options

    target = modules if callable(modules) or hasattr(type(modules), "__get__") else None
    patterns: tuple[str, ...] = ()
    if modules is not None and target is None:
        if not hasattr(modules, "__iter__"):
            raise _arguments.wrong_type("modules", "a str or several", modules)
        listed = [modules] if isinstance(modules, str) else modules
        patterns = _options.words(",".join(_arguments.text(one, "a module") for one in listed))
        if not patterns:
            raise ValueError("modules must name at least one; None means the program's own code")
    if not isinstance(min_duration, int | float):
        raise _arguments.wrong_type("min_duration", "a number of seconds", min_duration)
    if not min_duration >= 0:
        raise ValueError(f"min_duration must be 0 or more, not {min_duration}")
    return TracedFunctions(request_for(patterns, min_duration))._around(target)
