"""Runs CMake. Everything else about the package is in pyproject.toml."""

import os
import shlex
import subprocess
import sys
import sysconfig
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

SOURCE = Path(__file__).resolve().parent


class CMakeBuild(build_ext):
    def run(self) -> None:
        package = Path(self.get_ext_fullpath(self.extensions[0].name)).resolve().parent
        configure = [
            f"-S{SOURCE}",
            f"-B{self.build_temp}",
            "-GNinja",
            # A kept cache would name the tools of an isolated build environment that is gone.
            "--fresh",
            f"-DPython_EXECUTABLE={sys.executable}",
            f"-DPYITTBIND_EXTENSION_SUFFIX={sysconfig.get_config_var('EXT_SUFFIX')}",
            *shlex.split(os.environ.get("CMAKE_ARGS", "")),
        ]
        subprocess.run(["cmake", *configure], check=True)
        subprocess.run(["cmake", "--build", self.build_temp], check=True)
        subprocess.run(["cmake", "--install", self.build_temp, "--prefix", package], check=True)


setup(
    ext_modules=[Extension("pyittbind._speedups", sources=[], optional=True)],
    cmdclass={"build_ext": CMakeBuild},
)
