"""Every layout and number that the reader's Python copies from a C header agrees with it.

Each check is a C++ expression that must be true. One program, compiled against the real headers,
prints those that are not.
"""

import ast
import enum
import inspect
import re
import struct
from typing import get_args, get_type_hints

import numpy as np

import harness
from pyittbind.trace import events
from pyittbind.trace._kinds.registry import KINDS
from pyittbind.trace._read import layouts, packed

PROGRAM = """
#include <cstdio>
#include <cstring>
#include <type_traits>
#include "collector_tasks.h"
#include "rows.h"
#include "timeline.h"
#include "waits.h"
using namespace packed;
using namespace reader;
// NumPy's letter for a type.
template <class T> constexpr char letter() {
  if constexpr (std::is_array_v<T>) return 'S';
  else return std::is_floating_point_v<T> ? 'f' : std::is_signed_v<T> ? 'i' : 'u';
}
#define CHECK(...) if (!(__VA_ARGS__)) puts(#__VA_ARGS__);
int main() { CHECKS }
"""
# The C type behind each of ITT's number types.
NUMBER_TYPES = {
    "Q": ("U64", "uint64_t"),
    "q": ("S64", "int64_t"),
    "I": ("U32", "uint32_t"),
    "i": ("S32", "int32_t"),
    "H": ("U16", "uint16_t"),
    "h": ("S16", "int16_t"),
    "f": ("FLOAT", "float"),
    "d": ("DOUBLE", "double"),
}


def c_name(name):
    """THREAD_NAME and thread_name both give kThreadName."""
    return "k" + name.title().replace("_", "")


def equals(expression):
    return lambda value: [f"uint64_t({expression}) == {int(value)}u"]


def numbered(spell):
    """Checks an enum, a dict of names by number, or a tuple of names, by the C name of each."""

    def checks(value):
        if isinstance(value, enum.EnumMeta):
            value = {member.value: member.name for member in value}
        pairs = value.items() if isinstance(value, dict) else enumerate(value)
        return [check for number, name in pairs for check in equals(spell(name))(number)]

    return checks


def layout_of(c_struct, member=lambda name: name):
    def checks(dtype):
        yield f"sizeof({c_struct}) == {dtype.itemsize}"
        for name, (field, offset) in dtype.fields.items():
            c_field = f"{c_struct}().{member(name)}"
            yield f"offsetof({c_struct}, {member(name)}) == {offset}"
            yield f"sizeof({c_field}) == {field.itemsize}"
            yield f"letter<decltype({c_field})>() == '{field.kind}'"

    return checks


def record_member(name):
    own = ("time", "shown", "kind", "stream", "tid", "order", "data")
    return name if name in own else f"fields.{name}"


def magic(value):
    yield f"sizeof kMagic == {len(value)}"
    yield from (f"uint8_t(kMagic[{index}]) == {byte}" for index, byte in enumerate(value))


def number_codes(codes):
    for number, code in codes.items():
        name, c_type = NUMBER_TYPES[code]
        yield f"ITT_TYPE_{name} == {number} && sizeof({c_type}) == {struct.calcsize(f'<{code}')}"


# These are spelled alike on both sides: MAX_DATA is kMaxData.
SAME_NAME = """
    VERSION GENERATION_SHIFT MAX_DATA MAX_DEPTH TEXT FORMATTED TEXT_OR_BYTES TIME_LIMIT NEVER_ENDS
    UNFINISHED BEGAN_BEFORE IRREGULAR CLIPPED OUTSIDE_WINDOW BY_ADDRESS NAME_LOST
    OUTLIVES_PARENT CONTINUED ON_FLOW_LANE FROM_PARENT TO_CHILD ON_TASK ON_SPAN
    IN_FLOW HIDDEN_TASK HIDDEN LOST_KIND BEGIN_LOST HASHED_INDEX SAMPLE_START_KIND
"""
CHECKS = {name: equals(c_name(name)) for name in SAME_NAME.split()} | {
    "MAGIC": magic,
    "FILE_HEADER": layout_of("FileHeader"),
    "RECORD": layout_of("Record", record_member),
    "TASK": layout_of("Task"),
    "SITE": layout_of("Site"),
    "PATH": layout_of("Path"),
    "KINSHIP": layout_of("Kinship"),
    "SLICE": layout_of("Slice"),
    "ARGUMENT": layout_of("Argument"),
    "TRACK": layout_of("Track"),
    "STEP": layout_of("Step"),
    "PERIOD": layout_of("Period"),
    "Shape": numbered(lambda name: f"Shape::{c_name(name)}"),
    "ArgumentType": numbered(lambda name: f"ArgumentType::{c_name(name)}"),
    "TrackKind": numbered(lambda name: f"TrackKind::{c_name(name)}"),
    "Encoding": numbered(lambda name: f"Encoding::{c_name(name)}"),
    "U64": equals("ITT_TYPE_U64"),
    "ON_TASK_OR_SPAN": equals("kOnTask | kOnSpan"),
    "HEAP_ALLOCATE": equals("kAllocate"),
    "GENERATED_ID": equals("PYITTBIND_GENERATED_ID"),
    "U32": equals("ITT_TYPE_U32"),
    "S64": equals("ITT_TYPE_S64"),
    "FLOAT": equals("ITT_TYPE_FLOAT"),
    "DOUBLE": equals("ITT_TYPE_DOUBLE"),
    "NUMBER_CODES": number_codes,
    "TASK_KINDS": numbered(lambda name: "kTrackTask" if name == "task" else c_name(name)),
    "THREAD_STATES": numbered(c_name),
    "SYNC_ACTIONS": numbered(c_name),
    "SCOPES": numbered(lambda name: f"ITT_SCOPE_{name.upper()}"),
    "RELATIONS": numbered(lambda name: f"ITT_RELATION_{name.upper()}"),
    "RecordKind": numbered(lambda name: f"Kind::{c_name(name)}"),
    "Depth": numbered(lambda name: f"Depth::{c_name(name)}"),
}
# Only Intel's header has this one.
CHECKED_AGAINST_INTEL = {"BARRIER"}
# Python code writes this one, and no header has it.
NOT_FROM_C = {"SHARED_ID"}


def false_among(checks, tmp_path):
    source = tmp_path / "layouts.cpp"
    source.write_text(PROGRAM.replace("CHECKS", "\n".join(f"CHECK({one})" for one in checks)))
    flags = ("-std=c++17", "-O0", f"-I{harness.ROOT / 'native' / 'reader'}")
    program = harness.compile_native(source, tmp_path / "layouts", *flags)
    return harness.run([program], cwd=tmp_path).stdout.splitlines()


def assigned_in(module):
    """The names that the module's own top-level assignments define."""
    statements = ast.parse(inspect.getsource(module)).body
    return {
        node.id
        for statement in statements
        if isinstance(statement, ast.Assign | ast.AnnAssign)
        for node in ast.walk(statement)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    }


def test_every_name_in_layouts_has_a_check():
    classes = inspect.getmembers(layouts, inspect.isclass)
    own_classes = {name for name, one in classes if one.__module__ == layouts.__name__}
    assert assigned_in(layouts) | own_classes == CHECKS.keys() | CHECKED_AGAINST_INTEL | NOT_FROM_C
    assert assigned_in(packed) == set(), "define the format's constants in layouts.py"


def test_layouts_and_numbers_agree_with_the_headers(tmp_path):
    checks = [one for name, make in CHECKS.items() for one in make(getattr(layouts, name))]
    for module, kind in KINDS.items():
        checks += equals(f"Kind::{c_name(module)}")(kind.record)
    assert false_among(checks, tmp_path) == []


def test_a_wrong_layout_is_noticed(tmp_path):
    wrong = np.dtype([("site", "u4"), ("parent", "i4")])
    assert false_among(layout_of("Path")(wrong), tmp_path) == [
        "offsetof(Path, site) == 0",
        "offsetof(Path, parent) == 4",
        "letter<decltype(Path().parent)>() == 'i'",
    ]


def test_the_barrier_attribute_is_intels():
    header = (harness.need_itt_sdk() / "include" / "ittnotify.h").read_text()
    assert re.findall(r"#define __itt_attr_barrier\s+(\d+)", header) == [str(layouts.BARRIER)]


def test_the_event_types_allow_the_names_that_the_reader_gives():
    assert get_args(events.TaskKind) == layouts.TASK_KINDS
    assert get_args(events.ThreadState) == layouts.THREAD_STATES[1:]
    assert get_args(events.Scope) == tuple(layouts.SCOPES.values())
    assert get_args(get_type_hints(events.Sync)["action"]) == layouts.SYNC_ACTIONS
