"""Cuts and rings hold for all the processes of a job, and for no other job's."""

import sys

import pytest

from cli.support import script
from harness import recording_to, run, run_python
from in_process.test_folders import HELPERS, markers, warnings
from pyittbind import trace


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_a_worker_that_makes_no_cut_follows_its_parents(tmp_path, method):
    source = f"""{HELPERS}
        def independent():
            itt.cut("own"), itt.marker("independent")
        if __name__ == "__main__":
            context = multiprocessing.get_context({method!r})
            itt.cut("0")
            with context.Pool(1) as pool, context.Pool(1) as other:
                pool.apply(itt.marker, ["work 0"])
                other.apply(independent)
                for epoch in "12":
                    itt.cut(epoch), pool.apply(itt.marker, [f"work {{epoch}}"])
                other.apply(itt.marker, ["independent"])
    """
    run_python(source, cwd=tmp_path, env=recording_to("t"))
    trace.open(tmp_path / "t").pack(tmp_path / "t.ittz")
    for path in (tmp_path / "t", tmp_path / "t.ittz"):
        parts = trace.open(path).report()["cuts"]
        opened = trace.open(path)
        names = {cut: [one.name for one in opened.select(cut=cut).markers()] for cut in opened.cuts}
        assert names == {
            "(start)": [],
            **{epoch: [f"work {epoch}"] for epoch in "012"},
            "own": ["independent"] * 2,
        }
        worker = opened.select(name="work 0").markers()[0].pid
        assert [part["name"] for part in parts if part["pid"] == worker][-3:] == ["0", "1", "2"]
    opened.select(cut="1").pack(tmp_path / "part.ittz")
    assert markers(tmp_path / "part.ittz") == {"work 1": 1}


@pytest.mark.parametrize("launched", [True, False], ids=["launched", "record"])
def test_later_children_follow_set_ring(tmp_path, launched):
    source = f"""{HELPERS}
        import time
        {"itt.record('t')" * (not launched)}
        itt.set_ring(0.2)
        spawn("early"), time.sleep(0.3), spawn("late")
    """
    result = run_python(source, cwd=tmp_path, env=recording_to("t") if launched else {})
    assert (markers(tmp_path / "t"), result.stderr) == ({"late": 1}, "")


def test_set_ring_names_the_workers_that_it_cannot_reach(tmp_path):
    source = f"""{HELPERS}
        with multiprocessing.get_context("fork").Pool(1):
            itt.set_ring(5)
    """
    run_python(source, cwd=tmp_path, env=recording_to("t"))
    assert "set_ring() does not reach" in warnings(tmp_path / "t")[0]


def test_a_program_that_is_started_again_leaves_the_earlier_ring_alone(tmp_path):
    source = f"""{HELPERS}
        import time
        spawn("early"), time.sleep(0.3), spawn(sys.argv[1])
    """
    for name in ("crashed", "restarted"):
        run_python(source, name, cwd=tmp_path, env=recording_to("t") | {"INTEL_SEA_RING": 0.2})
    assert markers(tmp_path / "t") == {"crashed": 1, "restarted": 1}
    assert warnings(tmp_path / "t") == []


def test_a_run_that_starts_a_launcher_twice_is_one_job(tmp_path):
    name = script(tmp_path, "itt.marker(sys.argv[1])")
    launches = (f"PMIX_NAMESPACE={one} {sys.executable} {name} {one}" for one in "ab")
    command = ["run", "-q", "-o", "t", "--ring", "0.2", "--", "sh", "-c"]
    run([sys.executable, "-m", "pyittbind", *command, "; sleep 0.3; ".join(launches)], cwd=tmp_path)
    assert (markers(tmp_path / "t"), warnings(tmp_path / "t")) == ({"b": 1}, [])
