"""The fault tests again, with the driver's tasks and counters going through NVTX."""

import pytest

from collector import test_faults as faults
from collector.driving import SANITIZER_FLAGS, Driver, finished
from harness import ROOT, compile_native, need_nvtx_headers
from pyittbind import trace

pytestmark = pytest.mark.extras


@pytest.fixture(scope="module")
def through_nvtx(tmp_path_factory, collector):
    flags = ["-shared", "-fPIC", f"-I{need_nvtx_headers('new')}", *SANITIZER_FLAGS]
    library = tmp_path_factory.mktemp("nvtx") / "through_nvtx.so"
    compile_native(ROOT / "tests" / "collector" / "through_nvtx.c", library, *flags)
    return {"NVTX_INJECTION64_PATH": collector, "DRIVER_REDIRECTION": library}


@pytest.fixture
def packed(programs, through_nvtx, tmp_path):
    driver = Driver(*programs, tmp_path, "packed")
    driver.variables |= through_nvtx
    return driver


@pytest.fixture
def driver(packed):
    """The formats differ only behind the point where NVTX's calls join ITT's, so one is enough."""
    return packed


def test_the_calls_do_go_through_nvtx(packed):
    script = "task A x; start A y 1; finish A 1; add A n 1; marker A itt; task A x; task A x"
    recorded = packed.record(script, PYITTBIND_NVTX=0)
    assert [event.name for event in recorded.events()] == ["itt"]


test_a_sudden_end = faults.test_every_returned_call_survives_a_sudden_end
test_exec = faults.test_exec_reuses_the_pid_and_keeps_both_traces
test_a_fork_inside_a_task = faults.test_a_fork_inside_a_task
test_forks_while_other_threads_record = faults.test_forks_while_other_threads_record
test_recordings_come_and_go = (
    faults.test_recordings_and_subscriptions_come_and_go_while_threads_record
)
test_calls_after_atexit = faults.test_calls_after_atexit
test_the_size_cap = faults.test_the_size_cap
test_the_limit_on_depth = faults.test_the_limit_on_depth


def test_exit_while_threads_record(packed):
    script = f"repeat 2; spawn; {faults.CHURN}; done; done; task A main; sleep 0.002; exit 7"
    for _ in range(10):
        packed.run(script, status=7)
    assert faults.count(trace.open(packed.out), "main") == 10


def test_threads_that_start_together_and_share_a_counter(packed):
    recorded = packed.record(
        "repeat 50; spawn; repeat 20; task D{i} x; start A y 1; add A n 1; finish A 1; done; done;"
        "done; join"
    )
    assert finished(recorded) == {"x": 1000, "y": 1000}
    assert sorted(sample.value for sample in recorded.counters()) == list(range(1, 1001))
