"""Every way of installing, each into a new environment, from a copy of the checkout."""

import json
import os
import shutil
import sys
import venv
import zipfile
from pathlib import Path

import pytest

from harness import ITT_WHEEL, ROOT, compile_native, need_modules, need_program, run, unavailable
from pyittbind import trace

pytestmark = pytest.mark.slow

# Unoptimised, since that compiles faster. With CI's own settings, its ccache has it all already.
CMAKE_ARGS = os.environ.get("CMAKE_ARGS", "-DCMAKE_BUILD_TYPE=None")
BUILDING = {"env": {"CMAKE_ARGS": CMAKE_ARGS, "PYTHONPATH": ""}, "timeout": 900}
PIP = [sys.executable, "-m", "pip"]


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The checkout's files as they are now, committed to a new repository."""
    git = need_program("git")
    if not (ROOT / ".git").exists():
        unavailable("needs a git checkout")
    copy = tmp_path_factory.mktemp("repository")
    listed = run([git, "ls-files", "-z", "--cached", "--others", "--exclude-standard"], cwd=ROOT)
    for name in listed.stdout.split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init"], ["add", "."], [*author, "commit", "-m", "Copy"]):
        run([git, *words], cwd=copy)
    return copy


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    """Built by pip from the source archive, as installing that archive does."""
    need_modules("build")
    dist = tmp_path_factory.mktemp("dist")
    run([sys.executable, "-m", "build", "--sdist", "-o", dist, repository], cwd=dist, **BUILDING)
    [archive] = dist.glob("*.tar.gz")
    run([*PIP, "wheel", "--no-deps", "--no-cache-dir", archive], cwd=dist, **BUILDING)
    [built] = dist.glob("*.whl")
    return built


def install(folder, *requirement):
    """Installs into a new environment, and returns the folder of its commands."""
    venv.create(folder / "env", symlinks=True)
    command = [*PIP, "--python", "env/bin/python", "install", "--no-compile", *requirement]
    run(command, cwd=folder, **BUILDING)
    return folder / "env" / "bin"


def check_records(commands, folder):
    def pyittbind(*arguments):
        # With nothing else on PATH: no compiler, no CMake, no checkout.
        alone = {"PATH": commands, "PYTHONPATH": ""}
        return run([commands / "pyittbind", *arguments], cwd=folder, env=alone).stdout

    (folder / "app.py").write_text("import pyittbind\nwith pyittbind.task('installed'): pass")
    pyittbind("run", "-o", "trace", "app.py")
    report = json.loads(pyittbind("report", "trace", "--format", "json"))
    assert [(row["name"], row["count"]) for row in report["tasks"]] == [("installed", 1)]
    assert (folder / "trace" / "timeline.pftrace").stat().st_size > 0
    assert "Accelerator  in use" in pyittbind("doctor")
    for name in ("collector", "include", "omnitrace-user", "omnitrace-user-0", "rocprof-sys-user"):
        path = Path(pyittbind("path", name).strip())
        assert path.exists()
        assert not path.is_relative_to(ROOT)


def test_source_archive(wheel, repository, tmp_path):
    shipped = set(zipfile.ZipFile(wheel).namelist())
    sources = {str(file.relative_to(repository)) for file in repository.glob("pyittbind/**/*.*")}
    assert sources <= shipped
    assert any(name.endswith("/LICENSE") for name in shipped)
    assert all(name.startswith("pyittbind") for name in shipped)
    check_records(install(tmp_path, wheel), tmp_path)


def test_audited_wheel(wheel, tmp_path):
    need_modules("auditwheel")
    tools = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    run([sys.executable, "-m", "auditwheel", "repair", wheel], cwd=tmp_path, env=tools)
    [audited] = (tmp_path / "wheelhouse").glob("*manylinux*.whl")
    # auditwheel would put there any library of this machine that the wheel depends on.
    assert not [name for name in zipfile.ZipFile(audited).namelist() if ".libs/lib" in name]
    check_records(install(tmp_path, audited), tmp_path)


FROZEN = """
import sys
import pyittbind as itt

@itt.task("frozen")
def work():
    with itt.omnitrace.region("region"):
        itt.Counter("n").set(1)

if "by-itself" in sys.argv:
    with itt.record("own") as recording:
        work()
    recording.open().export("own.pftrace")
    print(*[task.name for task in recording.open().tasks()])
else:
    work()
    print(itt.status().route, itt.status().accelerator)
"""


def test_a_program_frozen_by_pyinstaller(wheel, tmp_path):
    commands = install(tmp_path, wheel, "pyinstaller")
    # A program that does not import PyTorch must not be given it.
    [packages] = commands.parent.glob("lib/*/site-packages")
    (packages / "torch.py").touch()
    (tmp_path / "app.py").write_text(FROZEN)
    variables = {"PYTHONPATH": "", "PYINSTALLER_CONFIG_DIR": tmp_path / "config"}
    run([commands / "pyinstaller", "app.py"], cwd=tmp_path, env=variables, timeout=900)
    assert "torch.py" not in (tmp_path / "build/app/Analysis-00.toc").read_text()
    app = tmp_path / "dist/app/app"

    run([commands / "pyittbind", "run", "-o", "trace", "--", app], cwd=tmp_path, env=variables)
    assert [task.name for task in trace.open(tmp_path / "trace").tasks()] == ["frozen", "region"]

    shutil.rmtree(commands.parent)
    result = run([app, "by-itself"], cwd=tmp_path)
    assert (result.stdout, result.stderr) == ("frozen region\n", "")

    source = ROOT / "tests/api/foreign_collector.c"
    foreign = compile_native(source, tmp_path / "libforeign.so", "-shared", "-fPIC")
    result = run([app], cwd=tmp_path, env={"INTEL_LIBITTNOTIFY64": foreign, "FOREIGN_LOG": "log"})
    assert result.stdout in (f"{ITT_WHEEL} True\n", "built True\n")
    assert "task_begin\tpython\tfrozen" in (tmp_path / "log").read_text()


def test_git_url(repository, tmp_path):
    check_records(install(tmp_path, f"git+{repository.as_uri()}"), tmp_path)


def test_editable(repository, tmp_path):
    run(["git", "clone", repository, "checkout"], cwd=tmp_path)
    commands = install(tmp_path, "--editable", "checkout")
    check_records(commands, tmp_path)
    (tmp_path / "checkout" / "pyittbind" / "edited.py").write_text("print('seen')")
    edited = run([commands / "python", "-I", "-m", "pyittbind.edited"], cwd=tmp_path)
    assert edited.stdout == "seen\n"
    assert run(["git", "status", "--short"], cwd=tmp_path / "checkout").stdout == (
        "?? pyittbind/edited.py\n"
    )
