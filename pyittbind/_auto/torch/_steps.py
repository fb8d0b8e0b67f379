"""Gives native/probes/steps.h, which divides a thread's work into steps, what it asks of Python."""

from types import SimpleNamespace

from pyittbind._auto import _probes
from pyittbind._auto.torch import _known_optimizers, _profiler
from pyittbind._core import _threads


def _before_step(number: int) -> None:
    _threads.introduce()
    _profiler.before_step(number)


_links = SimpleNamespace(
    known=_known_optimizers.known,
    of_models=_known_optimizers.of_models,
    awaits=_known_optimizers.is_any_awaited,
    versions=_known_optimizers.unheard_versions,
    changed=_known_optimizers.changed_since,
    before_step=_before_step,
    after_step=_profiler.after_step,
    finish=_profiler.finish,
)
Loop = _probes.prepare_steps(_links)
