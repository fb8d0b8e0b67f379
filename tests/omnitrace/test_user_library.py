"""The three user libraries, from C and C++."""

import re
import shutil
from pathlib import Path

import pytest

import harness
from omnitrace.libraries import HERE, OURS, generation_flag, linking
from pyittbind import trace

STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]


@pytest.mark.parametrize("kind", OURS)
@pytest.mark.parametrize(("suffix", "standard"), [(".c", "c99"), (".cpp", "c++11")])
def test_callbacks_modes_and_results(libraries, tmp_path, kind, suffix, standard):
    source = shutil.copy(HERE / "interface.c", tmp_path / f"interface{suffix}")
    flags = [*STRICT, f"-std={standard}", generation_flag(kind), *linking(libraries.user(kind))]
    program = harness.compile_native(source, tmp_path / "interface", *flags)
    assert harness.run([program], cwd=tmp_path).stdout == "ok\n"


@pytest.mark.parametrize("kind", OURS)
def test_named_as_its_soname_and_exports_only_its_interface(libraries, tmp_path, kind):
    library = Path(libraries.user(kind))
    dynamic = harness.run(["readelf", "-d", library], cwd=tmp_path).stdout
    assert re.findall(r"SONAME.*\[(.*)\]", dynamic) == [library.name]
    symbols = harness.run(["nm", "-D", "--defined-only", library], cwd=tmp_path).stdout.split()[
        2::3
    ]
    prefix = "rocprofsys_user_" if OURS[kind] == "E" else "omnitrace_user_"
    public = [symbol for symbol in symbols if not symbol.startswith("pyittbind_omnitrace_user_")]
    assert all(symbol.startswith(prefix) for symbol in public)
    assert len(public) == (7 if OURS[kind] == "A" else 12)


def test_a_link_to_it_stands_in_for_amds_copy(libraries, tmp_path):
    (tmp_path / "libomnitrace-user.so.1.11").symlink_to(libraries.user("omnitrace-user"))
    program = harness.compile_native(
        HERE / "client.c",
        tmp_path / "client",
        generation_flag("D"),
        *linking(libraries.user("D"))[:2],
    )
    env = harness.recording_to(tmp_path / "trace") | {"LD_LIBRARY_PATH": tmp_path}
    harness.run([program, "+a -a"], cwd=tmp_path, env=env)
    assert [task.name for task in trace.open(tmp_path / "trace").tasks()] == ["a"]


@pytest.fixture(scope="module")
def sanitized(tmp_path_factory):
    """The user libraries, the hub, the shim and the collector, built with ThreadSanitizer."""
    installed = tmp_path_factory.mktemp("sanitized")
    others = ("pyittbind-omnitrace", "pyittbind-shim", "pyittbind-collector")
    build = harness.build_sanitized("thread", *OURS, *others)
    for library in build.glob("*/*/lib*.so*"):
        shutil.copy(library, installed)
    return installed


@pytest.mark.slow
@pytest.mark.parametrize("kind", OURS)
def test_reconfiguring_while_threads_call_under_thread_sanitizer(
    libraries, sanitized, tmp_path, kind
):
    library = sanitized / Path(libraries.user(kind)).name
    flags = ["-fsanitize=thread", generation_flag(kind), *linking(library)]
    program = harness.compile_native(HERE / "interface.c", tmp_path / "race", *flags)
    # With a collector, the calls that find no callback exercise the bridge.
    env = harness.recording_to(tmp_path / "trace") | {
        "INTEL_LIBITTNOTIFY64": sanitized / "libpyittbind-collector.so"
    }
    result = harness.run([program, "race"], cwd=tmp_path, env=env)
    assert result.stdout == "ok\n"
    assert "ThreadSanitizer" not in result.stderr
    assert trace.open(tmp_path / "trace").tasks()
