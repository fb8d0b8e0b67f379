import os
import signal

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("harness")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A job that a script starts in the background ignores Ctrl-C, and so would the programs under test.
if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)

# Some containers set this. print() then writes each word and the line's end separately, and the
# lines of two processes that share an output get mixed.
os.environ.pop("PYTHONUNBUFFERED", None)
