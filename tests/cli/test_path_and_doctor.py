import ctypes
import re
import resource
from pathlib import Path

import pytest

from harness import COLLECTOR, ITT_WHEEL, compile_native, run_cli
from pyittbind.cli import main


def path(name, capsys):
    assert main(["path", name]) == 0
    return capsys.readouterr().out.removesuffix("\n")


@pytest.mark.parametrize(
    ("name", "present", "absent"),
    [
        ("collector", "__itt_api_init", "omnitrace_user_push_region"),
        ("omnitrace-user", "omnitrace_user_progress", "rocprofsys_user_progress"),
        ("omnitrace-user-0", "omnitrace_user_push_region", "omnitrace_user_error_string"),
        ("rocprof-sys-user", "rocprofsys_user_progress", "omnitrace_user_progress"),
    ],
)
def test_path_names_the_right_library(capsys, name, present, absent):
    library = ctypes.CDLL(path(name, capsys))
    assert hasattr(library, present)
    assert not hasattr(library, absent)


def test_path_names_the_headers(capsys):
    folder = Path(path("include", capsys))
    assert folder.is_absolute()
    assert (folder / "omnitrace" / "user.h").is_file()


def doctor(folder, status=0, **env):
    """Its findings by title, each with its remedy."""
    printed = run_cli("doctor", cwd=folder, env=env, status=status).stdout
    return dict(re.findall(r"^(\S.*?)  +(.*(?:\n .*)?)", printed, re.MULTILINE))


def test_doctor_with_nothing_set(tmp_path):
    found = doctor(tmp_path, TMPDIR=tmp_path, PYITTBIND_PAUSED=1)
    assert found.keys() >= {"Static part", "Collector", "Accelerator", "Clock", "VTune", "ROCm"}
    assert "INTEL_LIBITTNOTIFY64 is not set" in found["Collector"]
    assert found["Clock"].startswith(("cycle counter", "clock_gettime"))
    assert found["Self-test"].startswith("passed")
    assert list(tmp_path.iterdir()) == []


def test_doctor_with_everything_set(tmp_path):
    for file in ("vtune/lib64/runtime/libittnotify_collector.so", "rocm/lib/libroctx64.so.4"):
        (tmp_path / file).parent.mkdir(parents=True)
        (tmp_path / file).touch()
    found = doctor(
        tmp_path,
        INTEL_LIBITTNOTIFY64=COLLECTOR,
        PYITTBIND_NO_SPEEDUPS=1,
        PYITTBIND_STATIC_PART="none",
        VTUNE_PROFILER_DIR=tmp_path / "vtune",
        ROCM_PATH=tmp_path / "rocm",
    )
    assert found["Collector"] == f"pyittbind's: {COLLECTOR}"
    assert f"pip install {ITT_WHEEL}" in found["Static part"]
    assert "unset PYITTBIND_NO_SPEEDUPS" in found["Accelerator"]
    assert found["VTune"].startswith(f"found in {tmp_path}/vtune")
    assert f"{tmp_path}/rocm/lib/libroctx64.so.4" in found["ROCm"]
    assert found["Self-test"].startswith("passed")


def test_doctor_names_a_bad_collector(tmp_path):
    assert "is missing" in doctor(tmp_path, 1, INTEL_LIBITTNOTIFY64="./gone.so")["Collector"]
    (tmp_path / "plain.c").write_text("int plain;")
    library = compile_native(tmp_path / "plain.c", tmp_path / "plain.so", "-shared")
    finding = doctor(tmp_path, 1, INTEL_LIBITTNOTIFY64=library)["Collector"]
    assert "not a collector" in finding
    assert "pyittbind path collector" in finding


def test_doctor_fails_when_nothing_can_be_recorded(tmp_path):
    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1024, 1024))

    result = run_cli("doctor", cwd=tmp_path, status=1, preexec_fn=no_room)
    assert "Self-test    failed: " in result.stdout
