"""Intel's header, our headers, the ctypes prototypes and the docs' table all agree."""

import ctypes
import re
from pathlib import Path

import harness
from pyittbind import _lib, capi

SHIM = harness.ROOT / "native" / "shim"

# Prints each function's result and parameters as the calling convention sees them.
SHAPES = """
#include <cstdio>
#include <type_traits>
extern "C" {
#include "pyittbind_itt.h"
#include "shim.h"
}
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
int main() { ITT_ENTRY_POINTS(ENTRY) MORE }
"""


def shape(kind):
    if kind is None:
        return "void"
    return f"{'float' if kind is ctypes.c_double else 'bytes'}{ctypes.sizeof(kind)}"


def test_our_header_agrees_with_intels(tmp_path):
    source = Path(__file__).with_name("abi_against_intel.cpp")
    include = f"-I{harness.need_itt_sdk() / 'include'}"
    compiled = harness.compile_native(source, tmp_path / "abi.o", "-std=c++17", "-c", include)
    assert compiled.exists()


def test_the_prototypes_agree_with_our_headers(tmp_path):
    exports = {**_lib.SEA, **_lib.SHIM}
    structs = {name: (getattr(_lib, name),) for name in ("ClockReading", "TaskDetails", "OpenTask")}
    more = [f"EXPORT({name})" for name in exports] + [f"STRUCT({name})" for name in structs]
    source = tmp_path / "shapes.cpp"
    source.write_text(SHAPES.replace("MORE", " ".join(more)))
    printer = harness.compile_native(source, tmp_path / "shapes", "-std=c++17", f"-I{SHIM}")
    rows = {**_lib.ENTRY_POINTS, **exports, **structs}
    expected = [" ".join([name, *map(shape, kinds)]) for name, kinds in rows.items()]
    assert harness.run([printer], cwd=tmp_path).stdout.strip().splitlines() == expected


def test_capi_is_the_headers_sixteen_functions():
    declared = re.findall(r"^\w+\*? (itt_\w+)\(", (SHIM / "pyittbind_itt.h").read_text(), re.M)
    assert len(declared) == 16
    assert [name for name in vars(capi) if not name.startswith("_")] == declared


def test_the_docs_list_every_entry_point_of_intels_headers():
    include = harness.need_itt_sdk() / "include"
    headers = (include / "ittnotify.h").read_text() + (include / "legacy/ittnotify.h").read_text()
    declared = set(re.findall(r"ITT_STUBV?\((?:LIB)?ITTAPI,[^,]*,\s*(\w+)", headers))
    # Windows has a narrow and a wide form of some.
    declared -= {
        name for name in declared if re.sub("[AW](_v3)?$", r"\1", name) in declared - {name}
    }
    listed = set(re.findall(r"`(\w+)`", (harness.ROOT / "docs" / "itt-calls.md").read_text()))
    assert set(_lib.ENTRY_POINTS) <= declared
    assert declared - listed == set()
