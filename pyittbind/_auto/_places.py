"""Where the code lies that is not the program's own. native/include/own_code.h has the rule."""

import os
import sys

# multiprocessing starts its children with `-c` and one of these.
_STARTERS = ("multiprocessing.spawn import", "multiprocessing.forkserver import")


def code_places() -> tuple[bytes, bytes, bool]:
    """The folders of the standard library and of this package, and whether `-c` has the program."""
    package = os.path.dirname(os.path.dirname(__file__))
    library = os.path.dirname(os.__file__)
    is_child = any(starter in word for word in sys.orig_argv for starter in _STARTERS)
    runs_a_string = sys.argv[:1] == ["-c"] and not is_child
    return os.fsencode(f"{library}/"), os.fsencode(f"{package}/"), runs_a_string
