"""Where the code lies that is not the program's own. native/include/own_code.h has the rule."""

import os
import sys


def code_places() -> tuple[bytes, bytes, bool]:
    """The folders of the standard library and of this package, and whether Python runs `-c`."""
    package = os.path.dirname(os.path.dirname(__file__))
    library = os.path.dirname(os.__file__)
    return os.fsencode(f"{library}/"), os.fsencode(f"{package}/"), sys.argv[:1] == ["-c"]
