"""A pytest plugin that notes which tests failed, and which expect an accidental error."""

import dis
from collections.abc import Iterator
from typing import Any

import pytest

# What Python raises when code is fed nonsense. Expecting one buys coverage and shows nothing.
ACCIDENTS = (TypeError, AttributeError, NameError)


def is_accident(error: BaseException | None) -> bool:
    """Is this one of ACCIDENTS, and did it start anywhere but at a `raise` statement?"""
    if not isinstance(error, ACCIDENTS) or (entry := error.__traceback__) is None:
        return False
    while entry.tb_next:
        entry = entry.tb_next
    return dis.opname[entry.tb_frame.f_code.co_code[entry.tb_lasti]] != "RAISE_VARARGS"


class Outcomes:
    def __init__(self) -> None:
        self.tests: set[str] = set()
        self.failed: set[str] = set()
        self.xfailed: set[str] = set()
        self.accidental: set[str] = set()

    def counts(self) -> dict[str, int]:
        return {name: len(tests) for name, tests in vars(self).items()}

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Iterator[None]:
        leave = pytest.RaisesExc.__exit__

        def leave_watched(context: Any, kind: Any, error: Any, traceback: Any) -> bool:
            __tracebackhide__ = True
            expected = leave(context, kind, error, traceback)
            if expected and is_accident(error):
                self.accidental.add(item.nodeid)
            return expected

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(pytest.RaisesExc, "__exit__", leave_watched)
            return (yield)

    # Outermost, so that the report already says whether the failure was expected.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: Any) -> Any:
        report = yield
        self.tests.add(item.nodeid)
        if report.failed:
            self.failed.add(item.nodeid)
        elif hasattr(report, "wasxfail") and call.excinfo:
            self.xfailed.add(item.nodeid)
            if is_accident(call.excinfo.value):
                self.accidental.add(item.nodeid)
        return report

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.failed.add(report.nodeid)
