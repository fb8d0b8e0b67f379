"""The hooks that make a task of each test, and of each fixture that tests share."""

import contextlib
from collections.abc import Generator
from typing import Any

import pytest

import pyittbind as itt

TEST_DOMAIN, FIXTURE_DOMAIN = "pytest", "pytest.fixture"
# A test has a report for each of its phases and subtests. The last of these among them counts.
_OUTCOMES = ("passed", "xpassed", "skipped", "xfailed", "error", "failed")


class TestTasks:
    def __init__(self) -> None:
        self._outcomes: set[str] = set()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        self._outcomes.clear()
        with contextlib.ExitStack() as stack:
            task = _enter(stack, item.nodeid, TEST_DOMAIN)
            result = yield
            worst = max(self._outcomes, key=_OUTCOMES.index, default="passed")
            task.annotate(outcome="interrupted" if result.excinfo else worst)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> Generator[None, Any, None]:
        if fixturedef.scope == "function":
            yield
            return
        # The first and the last test pay for a shared fixture. These tasks show how much.
        # Finalizers run in reverse order, so our two lie around the fixture's own.
        name, teardown = fixturedef.argname, contextlib.ExitStack()
        request.addfinalizer(teardown.close)
        with contextlib.ExitStack() as setup:
            _enter(setup, name, FIXTURE_DOMAIN)
            yield
        request.addfinalizer(lambda: _enter(teardown, f"{name} teardown", FIXTURE_DOMAIN))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        outcome: str = report.outcome
        if hasattr(report, "wasxfail") and not report.failed:
            outcome = "xfailed" if report.skipped else "xpassed"
        elif report.failed and report.when != "call":
            outcome = "error"
        elif report.skipped and type(report) is not pytest.TestReport:
            return  # One skipped subtest does not make the test a skipped one.
        if outcome in _OUTCOMES:  # A plugin may add others, such as "rerun".
            self._outcomes.add(outcome)


def _enter(stack: contextlib.ExitStack, name: str, domain: str) -> itt.Task:
    """Begins a task outside the hook's generator, whose blocks would not lie around the test."""
    return stack.enter_context(itt.task(name, domain=domain))
