"""Print the path of a library, or of the headers.

collector          for INTEL_LIBITTNOTIFY64 and NVTX_INJECTION64_PATH; also exports itt_*
include            the folder of the C headers
omnitrace-user     the omnitrace user library, with its last released ABI
omnitrace-user-0   the same, with the six-callback ABI
rocprof-sys-user   its successor, with the prefix rocprofsys_user_
"""

import argparse
import os
import sys

from pyittbind import _paths
from pyittbind._errors import Error
from pyittbind.omnitrace import _files


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", choices=list(_files_by_name()), metavar="NAME", help="one of these")


def execute(args: argparse.Namespace) -> int:
    path = _files_by_name()[args.name]
    if not os.path.exists(path):
        raise Error(f"{path} has not been built; install the package with pip")
    sys.stdout.buffer.write(os.fsencode(path) + b"\n")
    return 0


def _files_by_name() -> dict[str, str]:
    ours = {"collector": _paths.collector(), "include": _paths.built("include")}
    return ours | _files.user_libraries()
