from functools import partial

import pytest

from collector.driving import OUTPUTS, SANITIZER, SANITIZER_FLAGS, Driver, dump_records
from harness import COLLECTOR, ROOT, build_sanitized, compile_native, need_itt_sdk

HERE = ROOT / "tests" / "collector"


@pytest.fixture(scope="session")
def collector():
    if not SANITIZER:
        return COLLECTOR
    build = build_sanitized(SANITIZER, "pyittbind-collector")
    return build / "native" / "collector" / "libpyittbind-collector.so"


@pytest.fixture(scope="session")
def programs(tmp_path_factory, collector):
    folder = tmp_path_factory.mktemp("collector")
    flags = ["-std=c++17", *SANITIZER_FLAGS]
    return compile_native(HERE / "driver.cpp", folder / "driver", *flags), collector


@pytest.fixture(scope="session")
def plugin(tmp_path_factory):
    sdk = need_itt_sdk()
    flags = ["-shared", "-fPIC", f"-I{sdk}/include", sdk / "lib" / "libittnotify.a"]
    return compile_native(HERE / "plugin.c", tmp_path_factory.mktemp("plugin") / "a.so", *flags)


@pytest.fixture(scope="session")
def records(tmp_path_factory):
    """Returns a function that lists the records of the one packed file in a folder."""
    reader = ROOT / "native" / "reader"
    flags = ["-std=c++17", f"-I{reader}", reader / "chunk.cpp", reader / "chunk_forms.cpp"]
    program = compile_native(HERE / "dump.cpp", tmp_path_factory.mktemp("dump") / "dump", *flags)
    return partial(dump_records, program)


@pytest.fixture(params=OUTPUTS)
def driver(request, programs, tmp_path):
    """Runs the test once with each format."""
    return Driver(*programs, tmp_path, request.param)


@pytest.fixture
def packed(programs, tmp_path):
    return Driver(*programs, tmp_path, "packed")


@pytest.fixture
def sea(programs, tmp_path):
    return Driver(*programs, tmp_path, "sea")
