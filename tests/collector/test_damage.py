"""A file or a binary that has changed since the recording never gives a wrong figure in silence."""

import random

import pytest

from collector.driving import finished
from harness import compile_native
from pyittbind import Error, trace

pytestmark = pytest.mark.slow

SCRIPT = """
    repeat 20; thread; task B short; done; done
    repeat 2500; begin A step; number A size 1 {i}; task A inner; end A; add A steps 1; done
    control __sea_cut last; spawn; task A still_running; open ready; await go; done; await ready
"""


def contents(folder):
    """Returns None if the reader noticed damage."""
    try:
        recorded = trace.open(folder)
        report = recorded.report()
    except Error:
        return None
    return None if report["warnings"] else report


def damage_noticed(path, versions):
    intact, noticed = contents(path.parent), 0
    assert intact
    for version in versions:
        path.write_bytes(version)
        found = contents(path.parent)
        assert found in (None, intact)
        noticed += found is None
    return noticed


@pytest.fixture(params=["plain", "ring"])
def file(request, packed):
    if request.param == "ring":
        packed.run(f"repeat 100000; task A filler; done; {SCRIPT}", PYITTBIND_RING_SIZE="1M")
    else:
        packed.run(SCRIPT)
    (path,) = packed.out.iterdir()
    return path


def test_a_flipped_bit_is_noticed_or_harmless(file):
    data, chance = file.read_bytes(), random.Random(1)
    chunks = [at for at in range(4096, len(data), 256) if data[at : at + 4] == b"CHNK"]
    places = chance.sample(range(256), 40) + chance.sample(range(len(data)), 50)
    places += [chance.choice(chunks) + chance.randrange(100) for _ in range(80)]
    flipped = (
        data[:at] + bytes([data[at] ^ 1 << chance.randrange(8)]) + data[at + 1 :] for at in places
    )
    assert damage_noticed(file, flipped) > 120


def test_a_zeroed_page_is_noticed_or_harmless(file):
    data = file.read_bytes()
    pages = range(4096, len(data), 4096)[:60]
    zeroed = (data[:at] + bytes(4096) + data[at + 4096 :] for at in pages)
    assert damage_noticed(file, zeroed) > len(pages) / 2


def test_a_thread_whose_only_chunk_is_gone_is_noticed(packed):
    packed.run("task A main; thread; task A other; done")
    (path,) = packed.out.iterdir()
    data = path.read_bytes()
    assert damage_noticed(path, [data[: data.rindex(b"CHNK")].ljust(len(data), b"\0")]) == 1


def test_only_the_damaged_chunk_is_left_out(packed):
    packed.run("repeat 30000; task A work; done")
    (path,) = packed.out.iterdir()
    data = bytearray(path.read_bytes())
    data[100_001] ^= 16
    path.write_bytes(data)
    assert 30000 - 65536 // 12 - 2 <= finished(trace.open(path))["work"] < 30000 - 5000


def test_a_name_from_a_damaged_chunk_is_called_doubtful(packed):
    packed.run("repeat 30000; task A work; done")
    (path,) = packed.out.iterdir()
    data = path.read_bytes()
    path.write_bytes(data[:4096] + data[4096:].replace(b"work", b"fork"))
    assert any("may be wrong" in warning for warning in trace.open(path).warnings)


def library_with(folder, name, function):
    source = folder / f"{name}.c"
    source.write_text(f"void {function}(void) {{}}")
    return compile_native(source, folder / f"{name}.so", "-shared", "-fPIC", "-Wl,--build-id")


@pytest.mark.unsanitized
def test_libraries_at_one_address_keep_their_own_functions(driver):
    one, two = (library_with(driver.folder, name, f"in_{name}") for name in ("one", "two"))
    turns = f"named_after {one} in_one; named_after {two} in_two"
    recorded = driver.record(f"{turns}; {turns}")
    assert len(set(driver.numbers())) == 1
    assert [task.name for task in recorded.tasks()] == ["in_one", "in_two"] * 2


def test_a_rebuilt_binary_does_not_name_an_old_trace(packed):
    packed.run(f"named_after {library_with(packed.folder, 'lib', 'before')} before")
    assert finished(trace.open(packed.out)) == {"before": 1}
    library_with(packed.folder, "lib", "behind")
    report = trace.open(packed.out).report()
    assert report["tasks"][0]["name"].startswith("lib.so+0x")
    assert "lib.so is not the traced build" in report["warnings"][0]
