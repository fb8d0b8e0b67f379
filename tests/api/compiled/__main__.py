"""Runs every check in the modules that the arguments name, and prints those that fail.

PyTorch takes seconds to import, so one process runs many checks.
"""

import importlib
import sys
import traceback
import warnings

warnings.filterwarnings("ignore", "PyTorch was imported before")
failed = False
for module in sys.argv[1:]:
    for name, check in vars(importlib.import_module(module)).copy().items():
        try:
            if name.startswith("check_"):
                check()
        except Exception:
            failed = True
            print(f"{name} failed:\n{traceback.format_exc()}")
sys.exit(failed)
