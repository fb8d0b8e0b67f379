"""The omnitrace libraries on this machine: ours, and AMD's."""

import glob
import os
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pyittbind import _paths
from pyittbind._errors import Error

_USER_LIBRARIES = {
    "omnitrace-user": "libomnitrace-user.so.1.12",
    "omnitrace-user-0": "libomnitrace-user.so.0",
    "rocprof-sys-user": "librocprof-sys-user.so.1",
}
_AMD_LIBRARIES = {
    "libomnitrace-user": "omnitrace user library",
    "libomnitrace-dl": "omnitrace runtime",
    "librocprof-sys-user": "rocprof-sys user library",
    "librocprof-sys-dl": "rocprof-sys runtime",
    "librocprofiler-sdk-roctx": "ROCTx",
    "libroctx64": "legacy ROCTx",
}


class AmdLibrary(NamedTuple):
    name: str
    path: str
    loaded: bool


def user_libraries() -> dict[str, str]:
    """The paths of our user libraries, by their names in `pyittbind path`."""
    return {name: _paths.built("lib", file) for name, file in _USER_LIBRARIES.items()}


def bridge_variables(environ: Mapping[str, str]) -> dict[str, str]:
    """What to add to `environ` so that AMD's own user libraries are bridged to ITT as well."""
    preload = _paths.built("lib", "preload", "libpyittbind-omnitrace-preload.so")
    if ":" in preload:
        raise Error(f"cannot preload {preload}: install pyittbind under a path without a colon")
    additions = {"LD_PRELOAD": preload}
    if " " in preload:
        # LD_PRELOAD splits a path at spaces, so the folder goes into the search path instead.
        additions = dict(
            zip(("LD_LIBRARY_PATH", "LD_PRELOAD"), os.path.split(preload), strict=True)
        )
    # A program built with AddressSanitizer would otherwise refuse to start after our library.
    additions["ASAN_OPTIONS"] = "verify_asan_link_order=0"
    return {
        variable: f"{environ[variable]}:{value}" if environ.get(variable) else value
        for variable, value in additions.items()
    }


def amd_libraries() -> list[AmdLibrary]:
    """AMD's libraries that are loaded in this process, then those that are only installed."""
    ours = {os.path.realpath(path) for path in _our_files()}
    found: dict[str, AmdLibrary] = {}
    for loaded, paths in ((True, _mapped_files()), (False, _installed_files())):
        for path in paths:
            file, real = os.path.basename(path), os.path.realpath(path)
            for prefix, name in _AMD_LIBRARIES.items():
                if file.startswith(prefix) and real not in ours:
                    found.setdefault(real, AmdLibrary(name, real, loaded))
    return list(found.values())


def _our_files() -> list[str]:
    return glob.glob(f"{glob.escape(_paths.built('lib'))}/*-user.so*")


def _mapped_files() -> Iterator[str]:
    with open("/proc/self/maps", "rb") as maps:
        yield from re.findall(r" (/.*)", os.fsdecode(maps.read()))


def _installed_files() -> Iterator[str]:
    folders = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    roots = (os.environ.get("ROCM_PATH") or "/opt/rocm", "/opt/omnitrace", "/usr/local", "/usr")
    for root in roots:
        folders += [
            f"{root}/lib",
            f"{root}/lib64",
            *glob.glob(f"{glob.escape(root)}/lib/*-linux-*"),
        ]
    for folder in filter(None, folders):
        yield from sorted(glob.glob(f"{glob.escape(folder)}/libroc*.so*"))
        yield from sorted(glob.glob(f"{glob.escape(folder)}/libomnitrace*.so*"))
