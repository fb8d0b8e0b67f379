import os
import signal

import pytest

from cli.support import PYITTBIND, script, started
from harness import run, run_cli
from pyittbind import trace

# Prints each signal as it comes, and ends at SIGTERM.
LISTENER = """
import signal
awaited = {signal.SIGINT, signal.SIGHUP, signal.SIGUSR1, signal.SIGTERM, signal.SIGRTMIN}
signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
print("ready", flush=True)
while (number := signal.sigwait(awaited)) != signal.SIGTERM:
    print(int(number), flush=True)
sys.exit(42)
"""


def test_signals_reach_the_program_once(tmp_path):
    with started("run", script(tmp_path, LISTENER), cwd=tmp_path) as process:
        assert process.stdout.readline() == "ready\n"
        for send in (os.kill, os.killpg, os.kill):
            for number in (signal.SIGINT, signal.SIGHUP, signal.SIGRTMIN):
                send(process.pid, number)
                assert process.stdout.readline() == f"{int(number)}\n"
            # Anything delivered twice would come before the answer to this.
            os.kill(process.pid, signal.SIGUSR1)
            assert process.stdout.readline() == f"{int(signal.SIGUSR1)}\n"
        process.terminate()
        assert process.communicate()[0] == ""
        assert process.returncode == 42


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGSEGV])
def test_death_by_signal_is_passed_on_after_the_summary(tmp_path, number):
    name = script(tmp_path, f"with itt.task('doomed'): os.kill(os.getpid(), {int(number)})")
    result = run_cli("run", "-o", "out", name, cwd=tmp_path, status=-number)
    assert "doomed" in result.stderr
    assert "unfinished" in result.stderr.lower()
    assert (tmp_path / "out" / "timeline.pftrace").exists()


def test_ctrl_c_leaves_a_trace_and_only_the_programs_traceback(tmp_path):
    # Short sleeps: CPython misses a signal that comes just before one long blocking call.
    waiting = "print(flush=True); [time.sleep(0.01) for _ in range(6000)]"
    name = script(tmp_path, f"import time\nwith itt.task('wait'): {waiting}")
    with started("run", "-o", "out", name, cwd=tmp_path) as process:
        process.stdout.readline()
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(timeout=120) == -signal.SIGINT
        assert process.stderr.read().count("Traceback") == 1
    [task] = trace.open(tmp_path / "out").tasks()
    assert task.finished


def test_killing_run_kills_the_program(tmp_path):
    with started("run", script(tmp_path, LISTENER), cwd=tmp_path) as process:
        assert process.stdout.readline() == "ready\n"
        process.kill()
        # The pipe ends only when the program has gone too.
        assert process.communicate(timeout=30)[0] == ""


def test_the_program_starts_with_the_signal_settings_we_got(tmp_path):
    def like_nohup():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])

    show = ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]
    plain = run(show, cwd=tmp_path, preexec_fn=like_nohup)
    recorded = run([*PYITTBIND, "run", "--", *show], cwd=tmp_path, preexec_fn=like_nohup)
    assert recorded.stdout == plain.stdout
