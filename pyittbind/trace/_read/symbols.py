"""Finds the function at a code address, with binutils' addr2line.

A module here is a program or shared library that the traced process had loaded. Its file is only
read, never run.
"""

import bisect
import os
import re
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from pyittbind.trace._read.layouts import GENERATION_SHIFT
from pyittbind.trace._read.values import text

_COLLECTOR = "libpyittbind-collector.so"
_TIMEOUT_SECONDS = 120
NO_BUILD_ID = bytes(16)


class Module(NamedTuple):
    path: str
    bias: int  # What the loader added to the addresses in the file.
    end: int = 1 << 64
    # The first 16 bytes of the id that the linker gave this build, padded with zeros.
    build_id: bytes = NO_BUILD_ID


class _Location(NamedTuple):
    module: str
    offset: int
    symbol: str


class Symbols:
    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._modules: dict[int, Module] = {}
        self._located: dict[int, _Location] = {}

    def add_module(self, lowest: int, module: Module) -> None:
        self._modules[lowest] = module

    def look_up(self, addresses: Iterable[int]) -> None:
        """Call this before `function`. Pass many addresses, since each call runs addr2line."""
        unknown = set(addresses).difference(self._located)
        if not unknown:
            return
        starts = sorted(self._modules)
        by_module = defaultdict(list)
        for address in unknown:
            below = bisect.bisect_right(starts, address)
            module = self._modules[starts[below - 1]] if below else None
            if module and module.bias <= address < module.end:
                by_module[module].append(address)
            else:
                self._located[address] = _Location("", address % (1 << GENERATION_SHIFT), "")
        for module, inside in by_module.items():
            offsets = [address - module.bias for address in inside]
            symbols = self._symbols(module, offsets)
            name = text(os.fsencode(os.path.basename(module.path)))
            for address, offset in zip(inside, offsets, strict=True):
                self._located[address] = _Location(name, offset, symbols.get(offset, ""))

    def look_up_stacks(self, stacks: Iterable[Iterable[int]]) -> None:
        """Call this before `stack`."""
        self.look_up(_call(address) for stack in stacks for address in stack)

    def function(self, address: int) -> str:
        module, offset, symbol = self._located[address]
        return symbol or (f"{module}+{offset:#x}" if module else f"{offset:#x}")

    def stack(self, return_addresses: Iterable[int]) -> tuple[str, ...]:
        frames = []
        for address in map(_call, return_addresses):
            module, _, symbol = self._located[address]
            if module != _COLLECTOR:
                frames.append(f"{module}!{symbol}" if symbol else self.function(address))
        return tuple(frames)

    def _symbols(self, module: Module, offsets: list[int]) -> dict[int, str]:
        path = module.path
        if not os.path.isfile(path):
            # Do not warn of linux-vdso.so.1, which the kernel supplies and which has no file.
            if os.path.isabs(path):
                self._warn(f"{path} is not here, so its functions are shown as offsets")
            return {}
        if not (shutil.which("addr2line") and shutil.which("readelf")):
            self._warn("functions are shown as offsets; install binutils (addr2line) to name them")
            return {}
        exact = os.path.abspath(path)
        try:
            if module.build_id != NO_BUILD_ID and module.build_id != _build_id(exact):
                self._warn(
                    f"{path} is not the traced build, so its functions are shown as offsets"
                )
                return {}
            addresses = "".join(f"{offset:#x}\n" for offset in offsets)
            found = _output(["addr2line", "--functions", "--demangle", f"--exe={exact}"], addresses)
        except subprocess.SubprocessError:
            self._warn(f"addr2line cannot read {path}, so its functions are shown as offsets")
            return {}
        names = found.split("\n")[::2]
        return {offset: name for offset, name in zip(offsets, names, strict=False) if name != "??"}


def _build_id(path: str) -> bytes:
    found = re.search(r"Build ID: ((?:[0-9a-f]{2}){1,16})", _output(["readelf", "--notes", path]))
    return bytes.fromhex(found[1]).ljust(len(NO_BUILD_ID), b"\0") if found else NO_BUILD_ID


def _output(command: list[str], given: str = "") -> str:
    return subprocess.run(
        command,
        input=given,
        env=os.environ | {"LC_ALL": "C"},
        capture_output=True,
        encoding="utf-8",
        errors="backslashreplace",
        timeout=_TIMEOUT_SECONDS,
        check=True,
    ).stdout


def _call(return_address: int) -> int:
    """Steps back into the call instruction, since a return address may be in the next function."""
    return max(return_address - 1, 0)
