"""scripts/test installs again after any change that the build would notice, and only then.

It runs in a copy without git, where small scripts stand in for pip and pytest.
"""

import shutil
import sys

import pytest

import harness

pytestmark = [pytest.mark.slow, pytest.mark.every_python]

PIP = """#!/bin/sh
echo install
mkdir -p pyittbind/lib && echo built > pyittbind/lib/libours.so
eval "$DURING_INSTALL"
"""
PYTEST = """#!/bin/sh
echo test
"""
SOURCES = [
    "pyproject.toml",
    "setup.py",
    "CMakeLists.txt",
    "cmake/Library.cmake",
    "native/shim/a file.c",
    "vendor/user/user.h.in",
]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


def steps(checkout, status=0, **variables):
    result = harness.run([checkout / "scripts/test"], cwd="/", env=variables, status=status)
    return result.stdout.split()


def installs_once(checkout, **variables):
    first, second = (steps(checkout, **variables) for _ in range(2))
    return (first, second) == (["install", "test"], ["test"])


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    root = tmp_path / "a checkout"
    for name in SOURCES:
        write(root / name, "first")
    (root / "scripts").mkdir()
    shutil.copy(harness.ROOT / "scripts/test", root / "scripts")
    for venv in (".venv-test", "other"):
        write(root / venv / "bin/pip", PIP)
        write(root / venv / "bin/pytest", PYTEST)
        (root / venv / "bin/python").symlink_to(sys.executable)
    monkeypatch.delenv("VENV", raising=False)
    assert installs_once(root)
    return root


def test_changes_to_python_code_need_no_install(checkout):
    write(checkout / "pyittbind/module.py", "new")
    assert steps(checkout) == ["test"]


def test_changed_added_and_removed_sources(checkout):
    for name in [*SOURCES, "native/new.c"]:
        write(checkout / name, "second")
        assert installs_once(checkout), name
    (checkout / "native/new.c").unlink()
    assert installs_once(checkout)


@pytest.mark.parametrize("variable", ["CMAKE_ARGS", "CMAKE_PREFIX_PATH", "CXXFLAGS"])
def test_changed_variables(checkout, variable):
    assert installs_once(checkout, **{variable: "changed"})
    assert installs_once(checkout)


@pytest.mark.parametrize(
    ("variable", "name"),
    [
        ("ITTAPI_SOURCE_DIR", "src/ittnotify/ittnotify_static.c"),
        ("CMAKE_PREFIX_PATH", "lib/libittnotify.a"),
        ("VTUNE_PROFILER_DIR", "sdk/lib64/libittnotify.a"),
    ],
)
def test_a_change_to_intels_code(checkout, tmp_path, variable, name):
    for text in ("first", "second"):
        write(tmp_path / "from intel" / name, text)
        assert installs_once(checkout, **{variable: tmp_path / "from intel"})


def test_built_files_that_are_gone(checkout):
    shutil.rmtree(checkout / "pyittbind/lib")
    assert installs_once(checkout)


def test_a_failed_install_is_tried_again(checkout):
    assert steps(checkout, status=1, CMAKE_ARGS="-DBAD", DURING_INSTALL="false") == ["install"]
    assert installs_once(checkout, CMAKE_ARGS="-DBAD")


def test_a_source_edited_during_the_build(checkout):
    edit = "echo second > setup.py"
    assert steps(checkout, CMAKE_ARGS="-DNEW", DURING_INSTALL=edit) == ["install", "test"]
    assert installs_once(checkout, CMAKE_ARGS="-DNEW")


def test_what_another_environment_built_is_replaced(checkout):
    assert installs_once(checkout, VENV="other", DURING_INSTALL="touch pyittbind/lib/libextra.so")
    assert installs_once(checkout)
    assert not (checkout / "pyittbind/lib/libextra.so").exists()
