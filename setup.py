"""Runs CMake, and chooses the dependencies. Everything else is in pyproject.toml."""

import os
import platform
import shlex
import subprocess
import sys
import sysconfig
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

SOURCE = Path(__file__).resolve().parent


def dependencies() -> list[str]:
    # From 3.14 on, zstd is in the standard library.
    zstd = "backports.zstd>=1; python_version < '3.14'"
    needed = ["msgspec>=0.21", "numpy>=1.23", "rich>=13", zstd]
    # Intel's loader for VTune comes inside wheels that are only for glibc, and Intel's own is only
    # for a CPython with a GIL. No environment marker can ask about either. But a wheel of ours is
    # specific to both, so each can have its own list.
    if platform.libc_ver()[0] != "glibc":
        return needed
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        return [*needed, "pyitt>=1.7.6; platform_machine == 'x86_64' and python_version == '3.14'"]
    return [*needed, "ittapi>=1.1.0; platform_machine == 'x86_64' and python_version < '3.15'"]


class CMakeBuild(build_ext):
    def run(self) -> None:
        package = Path(self.get_ext_fullpath(self.extensions[0].name)).resolve().parent
        # An editable install would use a new temporary folder each time, which defeats ccache.
        folder = SOURCE / "build" / sysconfig.get_config_var("SOABI")
        configure = [
            f"-S{SOURCE}",
            f"-B{folder}",
            "-GNinja",
            # A kept cache would name the tools of an isolated build environment that is gone.
            "--fresh",
            f"-DPython_EXECUTABLE={sys.executable}",
            f"-DPYITTBIND_EXTENSION_SUFFIX={sysconfig.get_config_var('EXT_SUFFIX')}",
            *shlex.split(os.environ.get("CMAKE_ARGS", "")),
        ]
        subprocess.run(["cmake", *configure], check=True)
        subprocess.run(["cmake", "--build", folder], check=True)
        subprocess.run(["cmake", "--install", folder, "--prefix", package], check=True)


setup(
    install_requires=dependencies(),
    ext_modules=[Extension("pyittbind._speedups", sources=[], optional=True)],
    cmdclass={"build_ext": CMakeBuild},
)
