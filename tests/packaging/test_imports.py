"""Imports go one way, as docs/architecture.md lays the folders out."""

import ast

from harness import ROOT, run_python

PACKAGE = ROOT / "pyittbind"
# A layer may import those before it. "" is the modules at the top of the package.
LAYERS = [
    *("", "_attach", "_core", "_annotations", "omnitrace", "_auto", "_record", "_viewer"),
    *("trace.events", "trace._read", "trace._kinds", "trace._analysis", "trace._display"),
    *("trace._answers", "trace._export", "trace", "cli", "_notebook", "_pyinstaller", "_pytest"),
]
# The package's face gathers every layer's names, and `python -m pyittbind` runs a command.
FACES = {"pyittbind.__init__", "pyittbind.__main__"}
# These run only when `Recording.open()` or `subscribe()` is called. The last test checks that.
LATE_IMPORTS = {("pyittbind._record._recording", "trace"), ("pyittbind._record._delivery", "trace")}
# This runs only when `--torch-profiler` has a profile to merge.
LATE_IMPORTS |= {("pyittbind._auto.torch._merging", "trace")}


def layer(module):
    inner = f"{module}.".removeprefix("pyittbind.")
    return max((name for name in LAYERS if inner.startswith(f"{name}.")), key=len, default="")


def imported(node):
    """Each name that is imported at run time, inside functions too."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        assert not node.level, "imports are absolute"
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    only_for_types = isinstance(node, ast.If) and "TYPE_CHECKING" in ast.unparse(node.test)
    for child in node.orelse if only_for_types else ast.iter_child_nodes(node):
        yield from imported(child)


def imports():
    for file in PACKAGE.rglob("*.py"):
        user = ".".join(file.relative_to(ROOT).with_suffix("").parts)
        for used in imported(ast.parse(file.read_text(encoding="utf-8"))):
            if used.startswith("pyittbind.") and user not in FACES:
                yield user, used


def test_no_module_imports_from_a_later_layer():
    upward = {
        (user, layer(used).partition(".")[0])
        for user, used in imports()
        if LAYERS.index(layer(used)) > LAYERS.index(layer(user))
    }
    assert upward == LATE_IMPORTS


def test_every_folder_is_a_layer_and_says_its_job():
    for folder in (*PACKAGE.glob("*/__init__.py"), *PACKAGE.glob("trace/*/__init__.py")):
        assert ".".join(folder.parent.relative_to(PACKAGE).parts) in LAYERS
        assert ast.get_docstring(ast.parse(folder.read_text(encoding="utf-8")))


def test_the_commands_use_only_the_public_face_of_trace():
    used = {used for user, used in imports() if layer(user) == "cli"}
    assert any(layer(name) == "trace" for name in used)
    assert {name for name in used if name.startswith("pyittbind.trace._")} == set()


def test_few_modules_lie_at_the_top():
    assert len(list(PACKAGE.glob("_[!_]*.py*"))) <= 8
    assert len(list(PACKAGE.glob("trace/*.py"))) <= 6


def test_annotating_and_recording_load_no_reader_and_no_large_library(tmp_path):
    result = run_python(
        """
        import sys, pyittbind as itt
        with itt.record("t"), itt.task("x"), itt.omnitrace.region("y"):
            itt.Counter("n").set(1)
        print(*sys.modules)
        """,
        cwd=tmp_path,
    )
    unwanted = ("pyittbind.trace.", "pyittbind.cli", "numpy", "rich", "pyarrow", "msgspec")
    assert "pyittbind._record._settings" in result.stdout.split()
    assert [name for name in result.stdout.split() if name.startswith(unwanted)] == []
