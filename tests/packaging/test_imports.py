"""Imports go one way: the commands use reading, and annotating uses neither."""

import ast

from harness import ROOT, run_python

PACKAGE = ROOT / "pyittbind"
MAY_IMPORT = {
    "annotating": set(),
    "omnitrace": {"annotating"},
    "trace": {"annotating"},
    "cli": {"annotating", "omnitrace", "trace"},
}


def layer(module):
    part = module.split(".")[1:2]
    return part[0] if part and part[0] in MAY_IMPORT else "annotating"


def imported_at_load(file):
    for node in ast.parse(file.read_text(encoding="utf-8")).body:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{file} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_no_module_imports_from_a_higher_layer():
    edges = {
        (layer(".".join(file.relative_to(ROOT).with_suffix("").parts)), layer(module))
        for file in PACKAGE.rglob("*.py")
        if file.name != "__main__.py"
        for module in imported_at_load(file)
        if module.startswith("pyittbind")
    }
    allowed = {(user, used) for user, layers in MAY_IMPORT.items() for used in {user, *layers}}
    assert ("cli", "trace") in edges
    assert edges <= allowed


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
    unwanted = {"pyittbind.trace", "pyittbind.cli", "numpy", "rich", "pyarrow"}
    assert "pyittbind._record._recording" in result.stdout.split()
    assert not unwanted & set(result.stdout.split())
