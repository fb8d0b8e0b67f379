"""`python -m pyittbind`."""

import sys

from pyittbind.cli import main

if __name__ == "__main__":
    sys.exit(main())
