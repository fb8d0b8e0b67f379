"""Finds objects that the program made before a recording started. Nothing lists them."""

import gc
from typing import Any


def of(kind: type) -> list[type]:
    children: list[type] = type.__subclasses__(kind)
    return [*children, *(below for child in children for below in of(child))]


def instances(kinds: list[type]) -> list[Any]:
    """The objects of exactly these classes, each of which refers to its class."""
    return [one for one in gc.get_referrers(*kinds) if type(one) in kinds]
