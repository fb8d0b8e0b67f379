"""Real ITT clients, unchanged: each exits cleanly, is recorded right, and loads in Perfetto."""

import sys
from collections import Counter
from pathlib import Path

import pytest

import browser
from harness import compile_native, need_modules, need_program, run, run_cli, unavailable
from pyittbind import trace

pytest.register_assert_rewrite("clients.results")
from clients import results  # noqa: E402

pytestmark = pytest.mark.extras

PROGRAMS = Path(__file__).with_name("programs")


def record(folder, *command):
    """Runs a program, and checks that Perfetto shows every task of its trace."""
    result = run_cli("run", "-q", "-o", "trace", *command, cwd=folder)
    assert "pyittbind" not in result.stderr
    recording = trace.open(folder / "trace")
    with browser.timeline(folder / "trace" / "timeline.pftrace") as ui:
        assert ui.import_errors() == {}
        shown = Counter(row["name"] for row in ui.query("select name from slice"))
    assert not Counter(task.name for task in recording.tasks() if task.name) - shown
    return recording


def from_wheel(library):
    """The options that link a library which one of Intel's wheels put into this environment."""
    path = Path(sys.prefix, "lib", library)
    if not path.exists():
        unavailable(f"needs {library}, from Intel's tbb-devel or intel-openmp package")
    return [f"-I{sys.prefix}/include", str(path), f"-Wl,-rpath,{path.parent}"]


def build_tbb(output, origin, *flags):
    if origin == "debian" and not Path("/usr/include/tbb").is_dir():
        unavailable("needs Debian's libtbb-dev")
    library = from_wheel("libtbb.so") if origin == "intel" else ["-ltbb"]
    return compile_native(PROGRAMS / "tbb.cpp", output, "-std=c++17", "-O0", *flags, *library)


def build_openmp(output, origin, *flags):
    # GCC's code calls these runtimes too, but gives them no source location to name a frame by.
    clang = [need_program("clang"), "-g", *flags]
    run([*clang, "-fopenmp", "-fPIC", "-c", PROGRAMS / "openmp.c"], cwd=output.parent)
    library = from_wheel("libiomp5.so") if origin == "intel" else ["-fopenmp=libomp"]
    run([*clang, "openmp.o", "-o", output, *library], cwd=output.parent)
    return output


def test_pytorch_and_onednn(tmp_path):
    need_modules("torch")
    results.convolution(record(tmp_path, PROGRAMS / "convolution.py"))


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_data_loader(tmp_path, method):
    need_modules("torch")
    results.data_loader(record(tmp_path, PROGRAMS / "data_loader.py", method))


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_openvino(tmp_path, mode):
    need_modules("openvino")
    results.inference(record(tmp_path, PROGRAMS / "inference.py", mode))


@pytest.mark.parametrize("origin", ["intel", "debian"])
def test_tbb(tmp_path, origin):
    groups = results.tbb(record(tmp_path, build_tbb(tmp_path / "tbb", origin)))
    assert groups.count("tbb_parallel_for") == 3


@pytest.mark.parametrize("origin", ["intel", "debian"])
def test_openmp(tmp_path, origin):
    results.openmp(record(tmp_path, build_openmp(tmp_path / "openmp", origin)))


@pytest.mark.parametrize("package", ["pyitt", "ittapi"])
def test_scripts_for_other_bindings(tmp_path, package):
    need_modules(package)
    results.peer(record(tmp_path, PROGRAMS / f"with_{package}.py"), package)


def test_all_in_one_process(tmp_path):
    need_modules("torch", "openvino", "pyitt", "ittapi")
    libraries = [
        # Against the older headers, since it gets the TBB that OpenVINO has loaded.
        build_tbb(tmp_path / "tbb.so", "debian", "-shared", "-fPIC"),
        build_openmp(tmp_path / "openmp.so", "intel", "-shared"),
    ]
    recording = record(tmp_path, PROGRAMS / "everything.py", *libraries)
    results.convolution(recording)
    results.data_loader(recording)
    results.inference(recording)
    results.tbb(recording)
    results.openmp(recording)
    results.peer(recording, "pyitt")
    results.peer(recording, "ittapi")
