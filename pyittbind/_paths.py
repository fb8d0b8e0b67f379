"""Where the files that CMake built are."""

import os
import sys


def built(*parts: str) -> str:
    """The absolute path of a built file, such as `built("lib", "libpyittbind-shim.so")`."""
    here = os.path.dirname(__file__)
    # Python that is started in a checkout imports the sources there, which may have no libraries.
    # Those of the installed package are then used.
    packages = [here, *(os.path.join(entry, "pyittbind") for entry in sys.path)]
    package = next((path for path in packages if os.path.isdir(os.path.join(path, "lib"))), here)
    return os.path.abspath(os.path.join(package, *parts))


def collector() -> str:
    return built("lib", "libpyittbind-collector.so")
