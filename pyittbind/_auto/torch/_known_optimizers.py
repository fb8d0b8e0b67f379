"""The optimizers that exist, and which weights each of them updates."""

import weakref
from collections.abc import Iterable
from typing import Any

from pyittbind._auto.torch._hooks import torch
from pyittbind._auto.torch._names import Layer


class Known:
    """What we know of one optimizer. It does not keep the optimizer alive."""

    def __init__(self, optimizer: Any) -> None:
        key = id(optimizer)
        self._optimizer = weakref.ref(optimizer, lambda _, known=known: known.pop(key, None))  # type: ignore[misc]
        # Its hooks have begun a phase. They do not if it is compiled, or runs inside `backward`.
        self.is_heard = False
        # A step has waited for it in vain, and it has not stepped since.
        self.is_idle = False
        self._weights: frozenset[int] = frozenset()
        self._group_count = 0

    @property
    def weights(self) -> frozenset[int]:
        """The ids of its parameters."""
        if len(groups := self._groups()) != self._group_count:
            self._weights = frozenset(id(one) for group in groups for one in group["params"])
            self._group_count = len(groups)
        return self._weights

    def version(self) -> int:
        """How often one of its weights has been changed."""
        weights = (one for group in self._groups() for one in group["params"])
        with torch._C.DisableTorchFunction():
            return next((one._version for one in weights if one.requires_grad), 0)

    def _groups(self) -> Any:
        return getattr(self._optimizer(), "param_groups", ())


# By the optimizer's id.
known: dict[int, Known] = {}


def of(optimizer: Any) -> Known:
    return known.get(id(optimizer)) or known.setdefault(id(optimizer), Known(optimizer))


def forget(optimizer: Any) -> None:
    known.pop(id(optimizer), None)


def of_models(models: Iterable[Layer]) -> list[Known]:
    held = [model.parameters for model in models]
    return [one for one in list(known.values()) if not all(map(one.weights.isdisjoint, held))]


def is_any_awaited(models: Iterable[Layer], stepped: set[Known], has_repeat: bool) -> bool:
    """Whether an optimizer of these models is yet to step. Once another has twice, it is idle."""
    awaited = [
        one
        for one in of_models(models)
        if not one.is_idle and all(one.weights.isdisjoint(other.weights) for other in stepped)
    ]
    for one in awaited:
        one.is_idle = bool(has_repeat)
    return bool(awaited) and not has_repeat


def unheard_versions(optimizers: Iterable[Known]) -> dict[Known, int]:
    return {one: one.version() for one in optimizers if not one.is_heard}


def changed_since(versions: dict[Known, int]) -> list[Known]:
    return [one for one, old in versions.items() if not one.is_heard and one.version() != old]
