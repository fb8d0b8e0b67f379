"""The sampler, the watchers and PyTorch's steps and layers, from native/probes/."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

def attach(collector: int, places: tuple[bytes, bytes, bool], /) -> bool:
    """Takes dlopen's handle of our collector. Returns False if that is too old. Call it first."""

def configure(*, period_ns: int, gc: bool, gil: bool, asyncio: bool, resources: bool) -> None:
    """Starts and stops each source. A forked child must call it again. A period of 0 is none."""

def name_thread(tid: int, name: bytes | None, /) -> None:
    """With None, the thread is left out of the trace."""

def park_for_forks(fork: object, forkpty: object, /) -> None:
    """Has these two built-in functions stop our thread while they run."""

def follow_loops(set_running_loop: object, find_descriptor: Callable[[Any], int], /) -> bool:
    """Has that built-in function tell us of each event loop. Returns False if it cannot.

    `find_descriptor` gets the function's argument, and returns the loop's epoll descriptor or -1.
    """

def watch_polls_of(module: ModuleType, /) -> bool:
    """Times the calls of epoll that an extension module makes. Returns False if it makes none."""

def adopt_loop(descriptor: int, /) -> None:
    """Watches a loop that is running already."""

# These take handles. See native/include/collector_probes.h and collector_steps.h.
def begin_task(domain: int, name: int, /) -> None: ...
def end_task(domain: int, /) -> None: ...
def describe_task(domain: int, key: int, number: int, /) -> None: ...
def withdraw_task(domain: int, /) -> None: ...
def expect_end(domain: int, /) -> None: ...
def innermost_task(domain: int, prefix: bytes, /) -> int: ...

class _Loop:
    """One thread's steps. See native/probes/steps.h."""

    @property
    def phase(self) -> str | None: ...
    def begin_data(self, loader: int, is_first: bool, /) -> None: ...
    def end_data(self, loader: int, /) -> None: ...
    def run_out_of_data(self) -> None: ...
    def begin_forward(self, model: object, is_training: bool, has_gradients: bool, /) -> None: ...
    def begin_backward(self, accumulates: bool, /) -> None: ...
    def begin_optimizer(self, optimizer: object, /) -> None: ...
    def end_optimizer(self, optimizer: object, /) -> None: ...
    def note_skipped_update(self) -> None: ...
    def pause_phase(self, has_run: bool, /) -> None: ...
    def resume_optimizer(self) -> None: ...
    def end_phase(self, *ignored: object) -> None: ...
    def abandon_step(self) -> None: ...
    def finish(self) -> None: ...
    def start_anew(self) -> None: ...

def prepare_steps(links: object, /) -> type[_Loop]:
    """Takes what native/probes/steps.h lists."""

def prepare_layers(links: object, /) -> None:
    """Takes what native/probes/layers.h lists. Call it before any of the functions below."""

def want_layers(steps: bool, layers: bool, edges: bool, /) -> None:
    """With `edges`, it notes where it would have begun an operator again."""

def add_layer(module: object, inner: object, name: bytes, kind: bytes, /) -> None:
    """`inner` is the module itself, or the one that it wraps."""

def forget_layer(module_id: int, /) -> None: ...
def is_inside_module() -> bool: ...
def call_module(*args: Any, **keywords: Any) -> Any:
    """As `Module.__call__`. The outermost call on a thread goes through `links.outermost_call`."""

def call_layer(*args: Any, **keywords: Any) -> Any:
    """As `Module.__call__`, inside a task if layers are wanted."""

def call_engine(*args: Any, **keywords: Any) -> Any:
    """As `torch.autograd._engine_run_backward`, with tasks for the layers if they are wanted."""

def register_hook(hooks: Any, hook: Any, /) -> Any:
    """As `torch.autograd.Function._register_hook`, which it calls for any hook but ours."""
