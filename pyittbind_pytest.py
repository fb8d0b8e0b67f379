"""Adds the option `--pyittbind` to pytest, which loads this module at every start.

It lies outside the package, so that nothing of the package is imported without the option.
"""

from __future__ import annotations

import pytest


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    parser.getgroup("pyittbind").addoption(
        "--pyittbind",
        metavar="DIR",
        help="record each test as a task into this folder, replacing pytest's last recording there",
    )
    # pytest has marked the package beside this plugin to have its assertions rewritten, which would
    # slow every suite that imports it. There is no public way to take that back.
    getattr(pluginmanager.rewrite_hook, "_must_rewrite", set()).discard("pyittbind")


# This comes before any conftest.py, since PyTorch looks for a collector only as it is imported.
@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    if early_config.known_args_namespace.pyittbind is not None:
        from pyittbind._pytest import _session

        _session.start(early_config)
