"""Works out where in the program's flow of work a call is made.

A *runner* is a generator or coroutine that is running. A block that can be suspended belongs to its
runner, and lies around a call whenever that runner is on the stack, whoever has resumed it. Work
that runs on another stack, such as a new asyncio task or a worker thread, finds the blocks around
it in its `contextvars` context. The shim decides which of these is the innermost.

native/speedups/context.c does the same for the accelerator.
"""

from __future__ import annotations

import os
import sys
from _weakref import ref

from pyittbind._attach import _accelerator, _binding
from pyittbind._core import _handles

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from functools import partial
    from types import FrameType
    from typing import Any, TypeAlias

    from pyittbind._lib import Place

    # What kind of code holds a block, how many runners lie before that code, and its frame.
    Holder: TypeAlias = "tuple[int, int, FrameType | None]"
    # A block's task, the context that entered it, its runner, and a weak reference to that.
    Entered: TypeAlias = "tuple[int, int, int, Callable[[], Any] | None]"
else:
    from _functools import partial

# The code that holds a block is an ordinary function, one that awaits, or a generator. Or it is a
# context manager's generator that the program has entered by a call, and may leave on any thread.
NESTS, AWAITS, YIELDS, BY_HAND = range(4)
NESTED: Holder = (NESTS, 0, None)

_GENERATOR, _COROUTINE, _ITERABLE_COROUTINE, _ASYNC_GENERATOR = 0x20, 0x80, 0x100, 0x200
_SUSPENDS = _GENERATOR | _COROUTINE | _ASYNC_GENERATOR
_ENTERING = frozenset(("__enter__", "enter_context", "__aenter__", "enter_async_context"))
_IN_WHOLE_CONTEXT = 1
# A context may hold any number of suspended blocks, which must not slow each call.
_MOST_SUSPENDED = 32

# Each greenlet that has made a call, by its address.
_greenlets: dict[int, Callable[[], Any]] = {}

if not _accelerator.available:
    from contextvars import ContextVar
    from gc import get_referents

    class _OpenBlocks(tuple["Entered", ...]):
        """Oldest first. They mean nothing in another process, so they are not pickled."""

        def __reduce__(self) -> tuple[Any, ...]:
            return tuple, ()

    _open_blocks: ContextVar[tuple[Entered, ...]] = ContextVar("pyittbind", default=())


def find_holder(frame: FrameType, in_generator: bool = False) -> Holder:
    """The code whose `with` statement this is, past any context manager that wraps ours."""
    start, skipped = frame, 0
    while (caller := frame.f_back) is not None:
        code = frame.f_code
        is_manager = bool(
            code.co_flags & (_GENERATOR | _ASYNC_GENERATOR)
            and caller.f_code.co_name in _ENTERING
            and caller.f_globals.get("__name__") == "contextlib"
        )
        if not (is_manager or code.co_name in _ENTERING):
            break
        in_generator |= is_manager
        if in_generator and _is_called_by_hand(frame, caller):
            return BY_HAND, 0, start
        # An `__aenter__` that the event loop runs as a task of its own has no `with` above it.
        if code.co_flags & _COROUTINE and not caller.f_code.co_flags & _SUSPENDS:
            break
        skipped += bool(code.co_flags & _SUSPENDS)
        frame = caller
    flags = frame.f_code.co_flags
    awaits = flags & (_COROUTINE | _ITERABLE_COROUTINE | _ASYNC_GENERATOR)
    return AWAITS if awaits else YIELDS if flags & _GENERATOR else NESTS, skipped, frame


def _is_called_by_hand(frame: FrameType, caller: FrameType) -> bool:
    code = caller.f_code
    if frame.f_code.co_name == "__aenter__":
        return not code.co_flags & _SUSPENDS
    if frame.f_code.co_name != "__enter__" or code.co_name in _ENTERING:
        return False
    from opcode import opname

    # From Python 3.14 on, `with` loads the method and then calls it with an ordinary instruction.
    offset = caller.f_lasti - 2 * (sys.version_info >= (3, 14))
    return opname[code.co_code[offset]] not in ("SETUP_WITH", "BEFORE_WITH", "LOAD_SPECIAL")


def call_site(frame: FrameType | None) -> str:
    """The name of a block that was given none."""
    if frame is None:
        return "(unknown)"
    code = frame.f_code
    return f"{code.co_name} ({code.co_filename.rpartition(os.sep)[2]}:{frame.f_lineno})"


def here() -> Place:
    """The caller's place, as the shim takes it."""
    _handles.leave_room()
    find = _accelerator.native.here if _accelerator.available else _here
    runners, greenlet, context, task = find()
    addresses = _binding.lib.addresses(runners)
    return _binding.lib.Place(addresses, len(runners), greenlet, context, task)


def _here() -> tuple[Sequence[int], int, int, int]:
    runners = []
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if frame.f_code.co_flags & _SUSPENDS:
            runners.append(id(frame))
        frame = frame.f_back
    greenlet, context = current_greenlet(), _current_context()
    chances = _MOST_SUSPENDED
    for task, entered_in, runner, coroutine in reversed(_open_blocks.get()):
        # A block of this very context may be suspended. A greenlet can share its caller's context,
        # and while an exception is thrown into a coroutine, those that await it are off the stack.
        if entered_in == context and not greenlet:
            chances -= 1
            if chances < 0 or not (
                runner in (_IN_WHOLE_CONTEXT, *runners) or _is_running_or_gone(coroutine)
            ):
                continue
        if _binding.shim.pyittbind_is_open(task):
            return runners, greenlet, context, task
    return runners, greenlet, context, 0


def current_greenlet() -> int:
    """The running greenlet's address, or 0 for a thread's main one."""
    module = sys.modules.get("greenlet._greenlet")
    current = module.getcurrent() if module and not sys.is_finalizing() else None
    if current is None or current.parent is None:
        return 0
    if not _accelerator.available and _greenlets.get(id(current)) is not ref(current):
        _binding.shim.pyittbind_forget_runner(id(current), None)
        _greenlets[id(current)] = ref(current)
    return id(current)


def _set_open_blocks(blocks: tuple[Entered, ...]) -> None:
    # A collection can start in the middle of setting a variable, and setting another from a
    # finalizer would then free the memory that is being read.
    if not _binding.collecting_garbage.value:
        _open_blocks.set(_OpenBlocks(blocks))


def _current_context() -> int:
    # Python has no function that returns the current context, but a token refers to it.
    token = not _binding.collecting_garbage.value and _open_blocks.set(_open_blocks.get())
    return id(get_referents(token)[0]) if token else 0


def _is_running_or_gone(coroutine: Callable[[], Any] | None) -> bool:
    """A coroutine that is gone has left its block to its caller, through an ExitStack perhaps."""
    if coroutine is None:
        return False
    runner = coroutine()
    return runner is None or any(getattr(runner, name, 0) for name in ("cr_running", "ag_running"))


def enter_context(task: int, holder: Holder, runner: int) -> None:
    """Lets the contexts that are copied from here on know of a task."""
    how, _, frame = holder
    # A generator shares its context with the code that reads it, which is not inside its blocks.
    if how == YIELDS or _accelerator.available:
        return
    forget = partial(_binding.shim.pyittbind_forget_runner, runner)
    coroutine = ref(_binding.lib.generator_of(frame), forget) if how == AWAITS and frame else None
    runner = {AWAITS: runner, BY_HAND: _IN_WHOLE_CONTEXT}.get(how, 0)
    blocks = _open_blocks.get()
    while blocks and not _binding.shim.pyittbind_is_open(blocks[-1][0]):
        blocks = blocks[:-1]
    _set_open_blocks((*blocks, (task, _current_context(), runner, coroutine)))


def leave_context(task: int) -> None:
    """Undoes that for a task which is still open."""
    if not _accelerator.available:
        _set_open_blocks(tuple(block for block in _open_blocks.get() if block[0] != task))
