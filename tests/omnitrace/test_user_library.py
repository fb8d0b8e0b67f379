"""The three user libraries, from C and C++."""

import re
import shutil
from pathlib import Path

import pytest

import harness
from api.support import outline
from omnitrace.libraries import HERE, OURS, generation_flag, linking
from pyittbind import _paths, trace

STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]
# The SONAME of our library in pyittbind 0.1.0, and of AMD's in omnitrace 1.0 to 1.2.
FIRST_RELEASE = "libomnitrace-user.so.1"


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


def recorded_by(program, tmp_path, *arguments, env=None):
    env = harness.recording_to(tmp_path / "trace") | (env or {})
    assert not harness.run([program, *arguments], cwd=tmp_path, env=env).stderr
    return trace.open(tmp_path / "trace")


@pytest.mark.parametrize("version", ["1", "1.8", "1.9", "1.10", "1.11", "1.12"])
def test_a_program_that_asks_for_another_soname_runs_on_ours(libraries, tmp_path, version):
    program = libraries.linked_to_name(f"libomnitrace-user.so.{version}")
    env = {"LD_LIBRARY_PATH": Path(libraries.user("omnitrace-user")).parent}
    assert outline(recorded_by(program, tmp_path, "+a -a", env=env)) == ["a"]


def test_a_link_in_another_folder_finds_the_bridge(libraries, tmp_path):
    (tmp_path / "libomnitrace-user.so.1.11").symlink_to(_paths.built("lib", FIRST_RELEASE))
    program = libraries.linked_to_name("libomnitrace-user.so.1.11")
    recorded = recorded_by(program, tmp_path, "+a -a", env={"LD_LIBRARY_PATH": tmp_path})
    assert outline(recorded) == ["a"]


def test_libraries_under_other_names_share_the_callbacks(python, libraries):
    early = libraries.linked_to_name("libomnitrace-user.so.1.11", "-shared", "-fPIC")
    late = libraries.linked_to_name(FIRST_RELEASE, "-shared", "-fPIC")
    result = python(
        f"""
        early = ctypes.CDLL({early!r})
        with omnitrace.configure(push_region=print, chain=True), itt.record("trace") as recording:
            late = ctypes.CDLL({late!r})
            early.play(b"+a -a"), late.play(b"+b -b"), play("+c -c")
        late.play(b"+closed")
        print(*[task.name for task in recording.open().tasks()])
        """,
        env={"LD_LIBRARY_PATH": _paths.built("lib")},
    )
    assert result.stdout.split() == [*"abc", *"abc"]


def test_a_library_that_was_built_on_amds_1_2_gets_amds_copy(python, tmp_path):
    shared = ("-shared", "-fPIC")
    flags = (*shared, generation_flag("B"), f"-Wl,-soname,{FIRST_RELEASE}")
    amds = harness.compile_native(HERE / "stand_in.c", tmp_path / FIRST_RELEASE, *flags)
    source = tmp_path / "old.c"
    source.write_text("""
        #include <stdio.h>
        int omnitrace_user_configure(int, void*, void*), omnitrace_user_push_region(const char*);
        static int show(const char* name) { return dprintf(1, "its own %s", name) < 0; }
        void run(void) { omnitrace_user_configure(2, show, show), omnitrace_user_push_region("a"); }
    """)
    old = harness.compile_native(source, tmp_path / "old.so", *shared, *linking(amds))
    result = python(f"""
        omnitrace.configure(push_region=print), omnitrace.error_string(0)
        ctypes.CDLL({str(old)!r}).run()
    """)
    assert result.stdout == "its own a"


@pytest.mark.parametrize("kind", ["omnitrace-user", "rocprof-sys-user"])
def test_a_callback_chains_to_the_bridge_through_previous(libraries, tmp_path, kind):
    recorded = recorded_by(libraries.program(kind), tmp_path, "C +a +b -b !p -a")
    assert outline(recorded) == ["a", " b"]
    assert [marker.name for marker in recorded.markers()] == ["p"]


@pytest.mark.parametrize("kind", ["omnitrace-user", "rocprof-sys-user"])
@pytest.mark.parametrize("enabled", [True, False])
def test_the_causal_macros(libraries, tmp_path, kind, enabled):
    text = """#include <omnitrace/causal.h>
        int main(void) {
          OMNITRACE_CAUSAL_BEGIN("request")
          OMNITRACE_CAUSAL_PROGRESS
          OMNITRACE_CAUSAL_PROGRESS_NAMED("named");
          OMNITRACE_CAUSAL_END("request")
        }
    """
    flags = linking(libraries.user(kind))
    if not enabled:
        text, flags = f"#define OMNITRACE_CAUSAL_ENABLED 0\n{text}", flags[:1]
    if OURS[kind] == "E":
        text = text.replace("OMNITRACE", "ROCPROFSYS").replace("omnitrace", "rocprofiler-systems")
    source = tmp_path / "causal.c"
    source.write_text(text)
    program = harness.compile_native(source, tmp_path / "causal", *STRICT, *flags)
    if enabled:
        recorded = recorded_by(program, tmp_path)
        assert outline(recorded) == ["request"]
        assert [marker.name for marker in recorded.markers()] == [f"{source}:4", "named"]
    else:
        assert "_user_" not in harness.run(["nm", program], cwd=tmp_path).stdout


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
