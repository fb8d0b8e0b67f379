"""Begins and ends our tasks. They go straight to the collector, since they fit no `with` block."""

from collections.abc import Callable
from types import MethodType

from pyittbind import _lib
from pyittbind._attach import _binding
from pyittbind._auto import _probes
from pyittbind._auto.torch._hooks import Wanted
from pyittbind._core import _handles, _threads

# The d1 of an id that is unique in the whole job, so that another process may refer to it.
SHARED_ID = 0x626F6A7474697970
_DEPENDENT_ON = 1


class Tasks:
    """The calling thread's tasks of one domain. Each method but `begin` means the innermost."""

    def __init__(self, domain: str) -> None:
        self.handle = _handles.domain_state(domain)[0]
        # After a pass has emptied the processor's caches, each Python function costs several
        # microseconds. So these go straight to C, and take the handles of names.
        self.begin: Callable[[int], None] = MethodType(_probes.begin_task, self.handle)
        self.describe: Callable[[int, int], None] = MethodType(_probes.describe_task, self.handle)
        self.end: Callable[[], None] = MethodType(_probes.end_task, self.handle)
        self.withdraw: Callable[[], None] = MethodType(_probes.withdraw_task, self.handle)

    def begin_shared(self, name: str, number: int) -> None:
        shared = _lib.IttId(SHARED_ID, number)
        _binding.itt.task_begin(self.handle, shared, _lib.IttId(), _handles.string(name))

    def depend_on(self, number: int) -> None:
        shared = _lib.IttId(SHARED_ID, number)
        _binding.itt.relation_add_to_current(self.handle, _DEPENDENT_ON, shared)


# PyTorch calls our hooks inside these operators, though our tasks belong around them. So a hook
# takes the operator off the thread's stack, changes our tasks, and puts it back.
ENCLOSING = ("Optimizer.step#", "autograd::engine::evaluate_function")
_OPERATORS, _OPTIMIZER_STEP = Tasks("PyTorch"), ENCLOSING[0].encode()
# While PyTorch's own profiler has the operators, this is noted instead: the thread, the time, and
# whether the operator is to start or to end there.
edges: list[tuple[int, int, bool]] = []


def take_off_operator(*, has_run: bool) -> int | None:
    """Returns the optimizer's operator, if any. One that has not run is withdrawn."""
    if has_run:
        _note_edge(is_start=False)
    if not Wanted.layers:
        return None
    name = _probes.innermost_task(_OPERATORS.handle, _OPTIMIZER_STEP)
    if name:
        _OPERATORS.end() if has_run else _OPERATORS.withdraw()
    return name


def put_back_operator(name: int | None) -> None:
    _note_edge(is_start=True)
    if name:
        _OPERATORS.begin(name)


def leave_off_operator() -> None:
    _probes.expect_end(_OPERATORS.handle)


def _note_edge(*, is_start: bool) -> None:
    if Wanted.edges:
        edges.append((_threads.unpatched.get_native_id(), _binding.itt.get_timestamp(), is_start))
