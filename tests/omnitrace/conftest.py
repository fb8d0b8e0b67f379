import functools

import pytest

from omnitrace.libraries import Libraries


@pytest.fixture(scope="session")
def libraries(tmp_path_factory):
    return Libraries(tmp_path_factory.mktemp("omnitrace"))


@pytest.fixture
def python(libraries, tmp_path):
    return functools.partial(libraries.python, cwd=tmp_path)
