"""Calls made from Python."""

import os
import pickle

import pytest

import harness
from api.support import by_name, covered, outline
from omnitrace.libraries import AMD
from pyittbind import omnitrace, trace
from pyittbind.omnitrace import _files


@pytest.mark.parametrize("generation", AMD)
def test_amds_runtime_gets_every_call_that_its_generation_has(python, generation):
    result = python(
        """
        client.bind_runtime()
        omnitrace.start_trace(), omnitrace.stop_trace()
        omnitrace.start_thread_trace(), omnitrace.stop_thread_trace()
        with omnitrace.region("plain"):
            assert omnitrace.push_annotated_region("rich", {"n": -1, "s": "é"}) == 0
            assert omnitrace.pop_annotated_region("rich", {"x": 0.5, "big": 2**63}) == 0
        print(omnitrace.progress("p").name, omnitrace.annotated_progress("q", {"n": 2}).name)
        play("+c")
        """,
        kind=generation,
    )
    rich = ["push rich n=-1 s=é", f"pop rich x=0.5 big={2**63}u"]
    progress = ["progress p", "progress q n=2", "SUCCESS SUCCESS"]
    assert result.stdout.splitlines() == [
        *("start", "stop", "start-thread", "stop-thread", "push plain"),
        *(rich if generation >= "C" else ["push rich", "pop rich"]),
        "pop plain",
        *(progress if generation >= "D" else ["NO_BINDING NO_BINDING"]),
        "push c",
    ]


def test_a_runtime_that_loads_later_is_found_and_may_keep_names(python, libraries):
    result = python(f"""
        assert omnitrace.push_region("early") == omnitrace.Result.NO_BINDING
        amd = ctypes.CDLL({libraries.user("B")!r})
        amd.bind_runtime()
        omnitrace.push_region("".join(["la", "te"]))
        litter = [b"%04d" % number for number in range(10000)]
        amd.kept_name.restype = ctypes.c_char_p
        print(amd.kept_name())
    """)
    assert result.stdout.splitlines() == ["push late", "b'late'"]


def test_regions_are_recorded_with_the_machinery_of_task(python, tmp_path):
    python(
        """
        import asyncio

        @omnitrace.region
        def bare():
            play("+c -c")

        @omnitrace.region("fetch")
        async def fetch(name, turns):
            for _ in range(turns):
                await asyncio.sleep(0)
            itt.marker(name)

        async def main():
            await asyncio.gather(fetch("short", 1), fetch("long", 3))

        with omnitrace.region("outer", size=3):
            bare()
        try:
            with omnitrace.region("failing"):
                raise KeyError("k")
        except KeyError:
            asyncio.run(main())
        """,
        env=harness.recording_to(tmp_path / "trace"),
    )
    recorded = trace.open(tmp_path / "trace")
    assert outline(recorded) == ["outer", " bare", "  c", "failing", "~fetch", "~fetch"]
    outer, _, _, failing, short, long = recorded.tasks()
    assert (outer.args, failing.args) == ({"size": 3}, {"exception": "KeyError: 'k'"})
    assert (covered(short, recorded), covered(long, recorded)) == (["short"], ["short", "long"])


def test_a_generators_region_ends_on_any_thread_and_under_new_callbacks(python, tmp_path):
    result = python(
        """
        @omnitrace.region("items", count=1)
        def items():
            yield 1

        started = items()
        next(started)
        with omnitrace.configure(pop_region=print):
            thread = threading.Thread(target=started.close)
            thread.start(), thread.join()
        """,
        env=harness.recording_to(tmp_path / "trace"),
    )
    items = by_name(trace.open(tmp_path / "trace"))["items"]
    assert (items.finished, items.args, result.stdout) == (True, {"count": 1}, "items\n")


def test_odd_names_arrive_recognisably(python):
    python(r"""
        seen = []
        omnitrace.configure(push_region=seen.append)
        for name in ("", "a\0b", "\ud800", "日本"):
            omnitrace.push_region(name)
        client.play(b"+\xff 0")
        assert seen == ["", r"a\x00b", r"\ud800", "日本", r"\xff", ""], seen
    """)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: omnitrace.push_region(b"x"), "name must be a str"),
        (lambda: omnitrace.region(3), "name must be a str"),
        (lambda: omnitrace.region("x", shape=[1]), "'shape' must be a number or a str"),
        (lambda: omnitrace.annotated_progress("x", [1]), "annotations must be a mapping"),
        (lambda: omnitrace.push_annotated_region("x", {1: 1}), "name must be a str"),
        (lambda: omnitrace.configure(push_region="print"), "push_region must be callable"),
        (lambda: omnitrace.configure(queued=True, capacity=1.5), "capacity must be an integer"),
    ],
)
def test_wrong_types(mistake, message):
    with pytest.raises(TypeError, match=message):
        mistake()


def test_error_strings_and_pickling():
    texts = [omnitrace.error_string(result) for result in (*omnitrace.Result, 2**32)]
    assert len(set(texts)) == 6 and texts[0] == "Success"
    copy = pickle.loads(pickle.dumps(omnitrace.region("x", n=1)))
    assert (copy._name, copy._annotations) == ("x", {"n": 1})


def test_amds_libraries_are_listed_and_ours_are_not(python, libraries):
    roctx, amd = libraries.roctx(), libraries.user("D")
    ours = os.path.dirname(_files.user_libraries()["omnitrace-user"])
    python(
        f"""
        omnitrace.configure()
        found = [tuple(library) for library in omnitrace._files.amd_libraries()]
        assert found[0] == ("omnitrace user library", {amd!r}, True), found
        assert ("ROCTx", {roctx!r}, False) in found
        assert not any(path.startswith({ours!r}) for _, path, _ in found)
        """,
        kind="D",
        env={"ROCM_PATH": os.path.dirname(os.path.dirname(roctx))},
    )
