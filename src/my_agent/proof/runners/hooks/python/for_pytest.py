"""A pytest plugin that writes a journal. Under xdist it runs in the controller alone, which gets every report."""

import os
from typing import Any

from .journal import SETTINGS, Journal, describe, is_marked_skipped, is_wanted

_TESTS_FAILED, _INTERRUPTED, _INTERNAL_ERROR, _USAGE_ERROR, _NO_TESTS = range(1, 6)


class _Plugin:
    def __init__(self) -> None:
        self.journal = Journal("pytest")
        self._root = ""
        self._files: Any = {}
        self._open: Any = {}
        self._unloaded = self._failed = self._stopped = False
        self._reached_end = True
        self._set_up: Any = set()
        self._chose_to_skip = False

    def pytest_sessionstart(self, session: Any) -> None:
        self._root = str(getattr(session.config, "rootpath", None) or session.config.rootdir)
        self._reached_end = False

    def pytest_make_collect_report(self, collector: Any) -> Any:
        """A narrowed run imports no other test file, unless the command names a test, which must then be found."""
        import pytest
        from _pytest.reports import CollectReport

        if SETTINGS["lists_the_rest"] or not (SETTINGS["files"] and isinstance(collector, pytest.File)):
            return None
        file = str(getattr(collector, "path", None) or collector.fspath)
        is_named = any("::" in str(word) for word in collector.config.args)
        if is_named or is_wanted(file) or file.endswith("__init__.py"):  # Before pytest 8, a package is a file.
            return None
        return CollectReport(collector.nodeid, "passed", None, [])

    def pytest_itemcollected(self, item: Any) -> None:
        # A node id does not lead to a file that is outside the root folder.
        self._files[item.nodeid] = str(getattr(item, "path", None) or item.fspath)

    def pytest_collection_modifyitems(self, items: Any) -> None:
        if SETTINGS["files"]:
            wanted = []
            for item in items:
                if is_wanted(self._files.get(item.nodeid, ""), item.name):
                    wanted.append(item)
                elif SETTINGS["lists_the_rest"]:
                    self.journal.write("listed", **self._place(item.nodeid))
            items[:] = wanted

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self._unloaded = True
            self.journal.write("unloaded", message=_message(report), **self._place(report.nodeid))
        elif report.skipped:
            self._open["collected", report.nodeid] = {"status": "skipped"}

    def pytest_runtest_setup(self, item: Any) -> None:
        """A mark skips a test before this is called. unittest's decorators do so later, as does `xfail`."""
        parts = getattr(item, "cls", None), getattr(item, "function", None)
        if not (is_marked_skipped(*parts) or "xfail" in item.keywords):
            self._set_up.add(item.nodeid)

    def pytest_runtest_logreport(self, report: Any) -> None:
        self._chose_to_skip |= report.skipped and report.nodeid in self._set_up
        key = (id(getattr(report, "node", None)), report.nodeid)
        outcome = self._open.setdefault(key, {})
        self._failed |= report.failed
        if report.outcome == "rerun":
            del self._open[key]
        elif hasattr(report, "context"):
            self.journal.write("test", subtest=_subtest(report.context), **_told(report), **self._place(report.nodeid))
            if report.failed:
                outcome["status"] = "failed"
        else:
            if report.failed and not outcome.get("message"):
                outcome.update(_told(report))
            elif report.skipped or report.when == "call":
                outcome.setdefault("status", report.outcome)
            if report.when not in ("setup", "call"):
                self._finish(key)

    def pytest_keyboard_interrupt(self, excinfo: Any) -> None:
        self._stopped = True

    def pytest_sessionfinish(self, session: Any, exitstatus: int) -> None:
        for key in list(self._open):
            self._finish(key)
        chose_to = bool(session.shouldfail or session.shouldstop)
        chose_to |= self._unloaded and exitstatus in (_INTERRUPTED, _USAGE_ERROR)
        # Under xdist the session knows nothing of why the run stopped.
        chose_to |= 0 < (session.config.getoption("maxfail") or 0) <= session.testsfailed
        self._reached_end = chose_to or not (self._stopped or exitstatus in (_INTERRUPTED, _INTERNAL_ERROR))
        self._stopped |= chose_to or exitstatus == _USAGE_ERROR
        forgiven = SETTINGS["forgive"] and exitstatus == _TESTS_FAILED and (self._failed or self._unloaded)
        if forgiven or (SETTINGS["files"] and exitstatus == _NO_TESTS):
            session.exitstatus = 0

    def close(self) -> None:
        collects = bool(self._files)  # Under xdist, the workers do.
        self.journal.close(self._reached_end, self._stopped, can_list=collects and not self._chose_to_skip)

    def _finish(self, key: Any) -> None:
        outcome = self._open.pop(key)
        if outcome:
            self.journal.write("test", **outcome, **self._place(key[1]))

    def _place(self, node_id: str) -> Any:
        path, _, name = node_id.partition("::")
        return {"file": self._files.get(node_id) or os.path.join(self._root, path), "module": path, "name": name}


# It narrows after `-k` and `-m` have chosen. The decorator for that cannot be imported while pytest is still loading.
vars(_Plugin.pytest_collection_modifyitems)["pytest_impl"] = {"trylast": True}


def _subtest(context: Any) -> str:
    values = ", ".join(f"{name}={value}" for name, value in context.kwargs.items())
    return " ".join(str(part) for part in (context.msg, values) if part)[:300] or "subtest"


def _told(report: Any) -> Any:
    if not report.failed:
        return {"status": report.outcome}
    # pytest itself fails a test for its subtests, and counts them in the message.
    if isinstance(report.longrepr, str) and "failed subtest" in report.longrepr:
        return {"status": "failed"}
    trace = f"{getattr(report.longrepr, 'reprcrash', '')}\n{report.longrepr}"
    return {"status": "failed", "message": _message(report), "trace": trace[:20_000]}


def _message(report: Any) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash:
        return str(crash.message)[:2000]
    lines = str(report.longrepr).strip().splitlines() or [""]
    return ([line[1:] for line in lines if line.startswith("E  ")] or lines)[-1][:2000]


def attach(config: Any) -> None:
    """Every way to start pytest comes through this private function. A version without it gives no results."""
    prepare = getattr(config, "_prepareconfig", None)

    def prepare_with_plugin(args: Any = None, plugins: Any = None, *more: Any, **named: Any) -> Any:
        assert prepare
        if Journal.running:
            return prepare(args, plugins, *more, **named)
        if SETTINGS["keep_going"] and isinstance(args, list) and "--" not in args:
            args = [*args, "--maxfail=0"]  # The workers of xdist read the arguments for themselves.
        plugin = _Plugin()
        try:
            prepared = prepare(args, plugins, *more, **named)
        except BaseException as error:
            conftest = type(error).__name__ == "ConftestImportFailure"
            if conftest:
                folder = os.path.dirname(str(vars(error)["path"]))
                plugin.journal.write("unloaded", file=folder, message=describe(error.__cause__ or error))
            plugin.journal.close(reached_end=conftest, stopped_early=True)
            raise
        if SETTINGS["keep_going"]:
            vars(prepared.option).update(
                maxfail=0, stepwise=False, stepwise_skip=False, stepwise_reset=False, continue_on_collection_errors=True
            )
        if SETTINGS["one_failure"]:  # Writing a traceback takes longer than most tests.
            vars(prepared.option).update(maxfail=1, tbstyle="no")
        if getattr(prepared.option, "randomly_seed", None) == "default":  # pytest-randomly's.
            prepared.option.randomly_seed = SETTINGS["seed"]
        prepared.pluginmanager.register(plugin)
        prepared.add_cleanup(plugin.close)
        return prepared

    if prepare:
        config._prepareconfig = prepare_with_plugin  # noqa: SLF001
