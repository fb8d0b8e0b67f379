"""What the symbols of the built libraries show."""

from fnmatch import fnmatchcase
from pathlib import Path

from harness import COLLECTOR, need_program, run

PUBLIC = {
    "_probes": ["PyInit__probes"],
    "_speedups": ["PyInit__speedups"],
    "libpyittbind-collector": [
        "__itt_api_init",
        "__itt_api_fini",
        "InitializeInjectionNvtx2",
        "InitializeInjectionNvtxExtension",
        "itt_*",
        "pyittbind_collector_*",
    ],
    "libpyittbind-ittnotify": ["__itt_*"],
    "libpyittbind-omnitrace": ["pyittbind_omnitrace_*"],
    "libpyittbind-omnitrace-gate": ["pyittbind_gate_*"],
    "libpyittbind-omnitrace-preload": ["__gmon_start__"],
    "libpyittbind-reader": ["pyittbind_reader_*"],
    "libpyittbind-shim": ["itt_*", "pyittbind_*"],
    "libomnitrace-user": ["omnitrace_user_*", "pyittbind_omnitrace_user_*"],
    "librocprof-sys-user": ["rocprofsys_user_*", "pyittbind_omnitrace_user_*"],
}


def test_every_library_exports_only_its_public_symbols():
    # A symbol that leaks could replace the host's own.
    package = Path(COLLECTOR).parent.parent
    leaks = {}
    for library in package.rglob("*.so*"):
        listing = run([need_program("nm"), "-D", "--defined-only", "-P", library], cwd=package)
        symbols = [line.split()[0] for line in listing.stdout.splitlines()]
        assert symbols
        name = library.name.partition(".")[0]
        leaks[name] = leaks.get(name, []) + [
            symbol for symbol in symbols if not any(fnmatchcase(symbol, p) for p in PUBLIC[name])
        ]
    # Intel's static part is built only where its SDK is found.
    assert leaks.keys() | {"libpyittbind-ittnotify"} == PUBLIC.keys()
    assert {name: symbols for name, symbols in leaks.items() if symbols} == {}


def test_no_variable_of_the_collector_is_computed_as_it_loads(tmp_path):
    # ThreadSanitizer would report it, now and then, when two threads load the collector together.
    listing = run([need_program("nm"), "-P", COLLECTOR], cwd=tmp_path)
    symbols = [line.split()[0] for line in listing.stdout.splitlines()]
    assert any("before_fork" in symbol for symbol in symbols), "the library is stripped"
    assert [symbol for symbol in symbols if fnmatchcase(symbol, "_GLOBAL__sub_I_*.cpp")] == []
