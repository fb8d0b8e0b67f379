"""Intel's header, our headers, the ctypes prototypes and the docs' table all agree."""

import ctypes
import re
import zlib
from pathlib import Path

import harness
from pyittbind import _lib, _paths, capi
from pyittbind._annotations import _counters
from pyittbind._core import _handles, _table

NATIVE = harness.ROOT / "native"
SHIM = NATIVE / "shim"
HEADERS = [
    *(SHIM / name for name in ("pyittbind_itt.h", "shim.h")),
    *(NATIVE / name for name in ("include/collector_api.h", "omnitrace/hub.h", "reader/api.h")),
    NATIVE / "include/collector_steps.h",
    NATIVE / "omnitrace/gate/gate.h",
    Path(_paths.built("include", "omnitrace", "user.h")),
]
EXPORTS = {
    name: prototype
    for table, prototypes in vars(_lib).items()
    if table.isupper() and isinstance(prototypes, dict) and table not in ("ENTRY_POINTS", "LIBC")
    for name, prototype in prototypes.items()
}
STRUCTS = {
    name: kind
    for name, kind in vars(_lib).items()
    if isinstance(kind, type) and issubclass(kind, ctypes.Structure)
}
# The C names that differ from Python's.
C_NAMES = {"Annotation": "OmniAnnotation"}

# Prints each function's result and parameters as the calling convention sees them, and each
# struct's fields with their offsets.
SHAPES = """
#include <cstddef>
#include <cstdio>
#include <type_traits>
using namespace reader;
template <class T> void show() {
  if constexpr (std::is_void_v<T>) printf(" void");
  else printf(" %s%zu", std::is_floating_point_v<T> ? "float" : "bytes", sizeof(T));
}
template <class R, class... A> void row(const char* name, R (*)(A...)) {
  printf("\\n%s", name), show<R>(), (show<A>(), ...);
}
template <class R, class... A> void row(const char* name, R (*)(A..., ...)) {
  row(name, (R (*)(A..., const char*)) nullptr);
}
#define ENTRY(result, name, parameters) row(#name, decltype(IttTable::name)());
#define EXPORT(name) row(#name, (decltype(&name)) nullptr);
#define STRUCT(name) printf("\\n" #name), show<name>();
#define FIELD(name, field) \\
  printf("\\n" #name "." #field " at %zu", offsetof(name, field)), show<decltype(name::field)>();
int main() { STATEMENTS }
"""


def shape(kind):
    if kind is None:
        return "void"
    return f"{'float' if kind is ctypes.c_double else 'bytes'}{ctypes.sizeof(kind)}"


def printed_by(statements, folder):
    includes = [f'#include "{header}"' for header in HEADERS]
    program = SHAPES.replace("STATEMENTS", "\n".join(statements))
    source = folder / "shapes.cpp"
    source.write_text("\n".join(['extern "C" {', *includes[:2], "}", *includes[2:], program]))
    paths = [f"-I{NATIVE / 'omnitrace'}", f"-I{_paths.built('include')}"]
    printer = harness.compile_native(source, folder / "shapes", "-std=c++17", *paths)
    return harness.run([printer], cwd=folder).stdout.strip().splitlines()


def test_our_header_agrees_with_intels(tmp_path):
    source = Path(__file__).with_name("abi_against_intel.cpp")
    include = f"-I{harness.need_itt_sdk() / 'include'}"
    compiled = harness.compile_native(source, tmp_path / "abi.o", "-std=c++17", "-c", include)
    assert compiled.exists()


def test_the_prototypes_agree_with_our_headers(tmp_path):
    statements = ["ITT_ENTRY_POINTS(ENTRY)", *(f"EXPORT({name})" for name in EXPORTS)]
    rows = {**_lib.ENTRY_POINTS, **EXPORTS}
    expected = [" ".join([name, *map(shape, kinds)]) for name, kinds in rows.items()]
    assert {"pyittbind_collector_drain", "pyittbind_gate_evict"} < rows.keys()
    assert printed_by(statements, tmp_path) == expected


def test_the_structs_agree_with_our_headers(tmp_path):
    checks = {"STRUCT(OmniTable)": f"OmniTable {shape(_lib.Callbacks)}"}
    for python_name, struct in STRUCTS.items():
        name = C_NAMES.get(python_name, python_name)
        # Python declares only the start of a domain, which it never allocates for C.
        if struct is not _lib.IttDomain:
            checks[f"STRUCT({name})"] = f"{name} {shape(struct)}"
        for field, kind in struct._fields_:
            offset = getattr(struct, field).offset
            checks[f"FIELD({name}, {field})"] = f"{name}.{field} at {offset} {shape(kind)}"
    assert printed_by(checks, tmp_path) == list(checks.values())


def test_the_constants_agree_with_our_headers(tmp_path):
    kinds = ("NESTED", "OVERLAPPED", "REGION", "FRAME", "EVENT", "TRACK", "PAUSE", "OTHER")
    counting = ("ADDS", "IS_REAL", "V3", "ENABLED")
    constants = {
        **{f"TASK_{name}": getattr(_table, name) for name in kinds},
        **{f"BEGIN_{name}": getattr(_table, name) for name in ("SEND", "MAY_OVERLAP", "BY_ID")},
        **{f"COUNT_{name}": getattr(_counters, f"_{name}") for name in counting},
        "OWNED_BY_DECORATOR": _table.OWNED_BY_DECORATOR,
        "PYITTBIND_GENERATED_ID": _table.GENERATED_ID,
        "PYITTBIND_PASSING_NAME": _handles.PASSING_NAME,
    }
    statements = [f'printf("\\n%llu", (unsigned long long){name});' for name in constants]
    assert printed_by(statements, tmp_path) == list(map(str, constants.values()))


def test_the_shim_checks_for_every_export_that_python_needs_of_a_collector():
    needed = re.findall(r'"(pyittbind_collector_\w+)"', (SHIM / "own_collector.c").read_text())
    assert sorted(needed) == sorted(_lib.COLLECTOR)


def test_the_entry_points_of_the_first_release_keep_their_places():
    first = " ".join(list(_lib.ENTRY_POINTS)[:82])
    assert zlib.crc32(first.encode()) == 3157300522, "new entry points go at the end"


def test_capi_is_the_headers_sixteen_functions():
    declared = re.findall(r"^\w+\*? (itt_\w+)\(", (SHIM / "pyittbind_itt.h").read_text(), re.M)
    assert len(declared) == 16
    assert capi.__all__ == sorted(declared)
    assert [getattr(capi, name).__name__ for name in declared] == declared


def test_the_docs_list_every_entry_point_of_intels_headers():
    include = harness.need_itt_sdk() / "include"
    headers = (include / "ittnotify.h").read_text() + (include / "legacy/ittnotify.h").read_text()
    declared = set(re.findall(r"ITT_STUBV?\((?:LIB)?ITTAPI,[^,]*,\s*(\w+)", headers))
    # Windows has a narrow and a wide form of some.
    declared -= {
        name for name in declared if re.sub("[AW](_v3)?$", r"\1", name) in declared - {name}
    }
    listed = set(re.findall(r"`(\w+)`", (harness.ROOT / "docs" / "vtune.md").read_text()))
    assert set(_lib.ENTRY_POINTS) <= declared
    assert declared - listed == set()
