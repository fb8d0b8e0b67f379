"""The native libraries build for Arm and for musl, and what they record there is read here."""

import importlib.util
import shlex
import time
from collections import Counter
from pathlib import Path

import pytest

from harness import ROOT, need_modules, need_program, run
from pyittbind import trace

pytestmark = [pytest.mark.slow, pytest.mark.extras]


def arm(folder):
    """Returns the C and C++ compilers, and the words that run a program which they made."""
    compilers = [need_program(f"aarch64-linux-gnu-{name}") for name in ("gcc", "g++")]
    return *compilers, [need_program("qemu-aarch64"), "-L", "/usr/aarch64-linux-gnu"]


def musl(folder):
    # Debian has musl itself, but no C++ library for it. Zig's compilers bring one.
    need_modules("ziglang")
    need_program("/lib/ld-musl-x86_64.so.1")
    zig = shlex.quote(str(Path(importlib.util.find_spec("ziglang").origin).with_name("zig")))
    # Zig compiles that library for each set of options, so CMake's trials get the build's own.
    options = "-target x86_64-linux-musl -dynamic -O0 -g0 -fno-sanitize=undefined -fPIC"
    # Its linker knows only the wider of these two flags.
    arguments = '"${@/-Bsymbolic-functions/-Bsymbolic}"'
    for name in ("cc", "c++"):
        (folder / name).write_text(f"#!/bin/bash\nexec {zig} {name} {options} {arguments}\n")
        (folder / name).chmod(0o755)
    return folder / "cc", folder / "c++", []


@pytest.fixture(scope="module", params=[arm, musl])
def client(request, tmp_path_factory):
    """The command that runs portable_client.c, and the path of the collector for it."""
    folder = tmp_path_factory.mktemp(request.param.__name__)
    c, cxx, runner = request.param(folder)
    cmake = need_program("cmake")
    settings = [f"-DCMAKE_C_COMPILER={c}", f"-DCMAKE_CXX_COMPILER={cxx}", "-DPYITTBIND_STRICT=ON"]
    settings.append("-DCMAKE_BUILD_TYPE=None")  # Unoptimised, since that compiles much faster.
    run([cmake, f"-S{ROOT}", "-Bbuild", "-GNinja", *settings], cwd=folder, timeout=900)
    run([cmake, "--build", "build"], cwd=folder, timeout=1800)
    run([cmake, "--install", "build", "--prefix", folder], cwd=folder)
    source = Path(__file__).with_name("portable_client.c")
    linking = ["lib/librocprof-sys-user.so.1", f"-Wl,-rpath,{folder}/lib", "-pthread", "-ldl"]
    run([c, "-Iinclude", source, "-o", "client", *linking], cwd=folder, timeout=900)
    return [*runner, folder / "client"], folder / "lib/libpyittbind-collector.so"


@pytest.mark.parametrize(
    "output", [{"PYITTBIND_OUTPUT": "out"}, {"INTEL_SEA_SAVE_TO": "out/pid"}], ids=["packed", "sea"]
)
def test_a_c_client_records(client, tmp_path, output):
    command, collector = client
    started = time.monotonic_ns()
    result = run(command, cwd=tmp_path, env={"INTEL_LIBITTNOTIFY64": collector, **output})
    elapsed = time.monotonic_ns() - started
    recorded = trace.open(tmp_path / "out")
    assert (result.stderr, list(recorded.warnings)) == ("", [])
    tasks = recorded.tasks()
    assert Counter((task.name, task.depth, task.finished) for task in tasks) == {
        ("outer", 0, True): 15000,
        ("inner", 1, True): 15000,
        ("größe", 0, True): 1,
        ("region", 0, True): 1,
    }
    [sleeping] = [task for task in tasks if task.name == "größe"]
    assert sleeping.args == {"number": -2.5, "text": "words"}
    assert 19e6 < sleeping.duration_ns < elapsed
    assert [(sample.name, sample.value) for sample in recorded.counters()] == [("loss", 0.25)]
