"""The ten operations of the user interface."""

import enum
from collections.abc import Callable, Sequence

# For each operation, the callables that get it.
Routes = Sequence[tuple[Callable[..., object], ...]]


class Operation(enum.IntEnum):
    """Numbered as in the C struct of callbacks."""

    START_TRACE = 0
    STOP_TRACE = 1
    START_THREAD_TRACE = 2
    STOP_THREAD_TRACE = 3
    PUSH_REGION = 4
    POP_REGION = 5
    PROGRESS = 6
    PUSH_ANNOTATED_REGION = 7
    POP_ANNOTATED_REGION = 8
    ANNOTATED_PROGRESS = 9


def mask(routes: Routes) -> int:
    """A bit for each operation that has a callable."""
    return sum(1 << operation for operation in Operation if routes[operation])
