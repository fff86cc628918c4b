"""Writing a journal from unittest's text runner, which Django and most scripts use too."""

# unittest has no public way to watch the result of a runner that others make.
# ruff: noqa: SLF001

import contextlib
import functools
import os
import re
import sys
import traceback
import types
from typing import Any

from .journal import SETTINGS, Journal, describe, is_marked_skipped, is_wanted

_STATUSES = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addUnexpectedSuccess": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
}
_FIXTURE = re.compile(r"(setUp|tearDown)(Class|Module) \((.+)\)")


class _Run:
    def __init__(self, journal: Journal, suite: Any) -> None:
        self._journal = journal
        self._planned = [(type(test), _place(test)) for test in _flatten(suite)]
        self._current: Any = None
        self._outcome: Any = None
        self.chose_to_skip = False

    def watch(self, result: Any) -> Any:
        def follow(method: str, note: Any) -> None:
            original = getattr(result, method, None)

            def both(*args: Any, **named: Any) -> Any:
                assert original
                note(*args)
                return original(*args, **named)

            if original:
                setattr(result, method, both)

        for method, status in _STATUSES.items():
            follow(method, functools.partial(self._add, status))
        follow("addSkip", self._note_skip)
        follow("addSubTest", self._add_subtest)
        follow("startTest", self._start)
        follow("stopTest", self._stop)
        return result

    def _start(self, test: Any) -> None:
        self._current, self._outcome = test, {}

    def _stop(self, test: Any) -> None:
        if self._outcome:
            self._write(test, self._outcome)
        self._current = self._outcome = None

    def _add(self, status: str, test: Any, detail: Any = None) -> None:
        if self._current is None:
            self._write(test, _told(status, detail))
        elif status == "skipped" and type(test).__name__ == "_SubTest":
            self._write_subtest(self._current, test, {"status": status})
            self._outcome.setdefault("status", status)
        elif self._outcome.get("status") != "failed" or (status == "failed" and not self._outcome.get("message")):
            self._outcome = _told(status, detail)

    def _note_skip(self, test: Any, reason: str = "") -> None:
        self.chose_to_skip |= not is_marked_skipped(test, getattr(test, getattr(test, "_testMethodName", ""), None))

    def _add_subtest(self, test: Any, subtest: Any, error: Any = None) -> None:
        self._write_subtest(test, subtest, _told("failed" if error else "passed", error))
        # A test with a skipped subtest gets no verdict of its own.
        if self._current is not None and self._outcome.get("status") != "failed":
            self._outcome["status"] = "failed" if error else "passed"

    def _write_subtest(self, test: Any, subtest: Any, outcome: Any) -> None:
        name = re.sub(r"^[\[(]|[\])]$", "", subtest.id()[len(test.id()) :].strip())[:300]
        self._journal.write("test", subtest=name, **outcome, **_place(test))

    def _write(self, test: Any, outcome: Any) -> None:
        fixture = _FIXTURE.fullmatch(str(test)) if type(test).__name__ == "_ErrorHolder" else None
        if fixture:
            stage, scope, owner = fixture.groups()
            for kind, place in self._planned:
                if owner == (kind.__module__ if scope == "Module" else f"{kind.__module__}.{kind.__qualname__}"):
                    if stage == "tearDown":
                        # Its tests have been written as they ended, so this is a test of its own.
                        name = f"{kind.__qualname__}.tearDownClass" if scope == "Class" else "tearDownModule"
                        self._journal.write("test", **outcome, **dict(place, name=name))
                        break
                    self._journal.write("test", **outcome, **place)
        elif type(test).__module__ == "unittest.loader":
            self._write_stand_in(test._testMethodName, outcome["status"], outcome.get("message", ""))
        else:
            self._journal.write("test", **outcome, **_place(test))

    def _write_stand_in(self, name: str, status: str, message: str) -> None:
        """The loader puts a test in the place of a module that failed to import, or skipped itself."""
        # Given a module by name, it keeps only the last part of that name.
        given = [re.sub(r"\.py$", "", word).replace(os.sep, ".") for word in sys.argv[1:]]
        names = [word[: word.rindex(name) + len(name)] for word in given if name in word.split(".")]
        file = next(filter(None, map(_module_file, [*names, name])), "")
        if status == "failed":
            self._journal.write("unloaded", file=file, module=name, message=message.strip().splitlines()[-1])
        else:
            self._journal.write("test", file=file, module=name, status=status)


def _told(status: str, error: Any) -> Any:
    if status != "failed" or not isinstance(error, tuple):
        return {"status": status}
    frames = traceback.walk_tb(error[2]) if isinstance(error[2], types.TracebackType) else ()
    trace = " ".join(f"{frame.f_code.co_filename}:{line}" for frame, line in frames)
    return {"status": status, "message": describe(error[1]), "trace": trace[:20_000]}


def _is_wanted(test: Any) -> bool:
    """A module that did not load may be one that is wanted."""
    place = _place(test)
    return type(test).__module__ == "unittest.loader" or is_wanted(place["file"], place["name"])


def _narrow(suite: Any) -> None:
    tests = getattr(suite, "_tests", None)
    if isinstance(tests, list):
        tests[:] = [test for test in tests if not hasattr(test, "id") or _is_wanted(test)]
        for test in tests:
            _narrow(test)


def _flatten(suite: Any) -> Any:
    # Iterating a suite of another kind could use it up. Django's parallel suite keeps its tests in `subsuites`.
    tests = getattr(suite, "subsuites", None) or getattr(suite, "_tests", None)
    if isinstance(tests, list):
        for test in tests:
            yield from _flatten(test)
    elif hasattr(suite, "id"):
        yield suite


def _place(test: Any) -> Any:
    doctest = getattr(test, "_dt_test", None)
    if doctest:
        module = doctest.name
        while module and module not in sys.modules:
            module = module.rpartition(".")[0]
        file = os.path.abspath(doctest.filename) if doctest.filename else ""
        name = doctest.name[len(module) + 1 :] if module and file.endswith(".py") else ""
        return {"file": file, "module": module or doctest.name, "name": name or "__doc__"}
    function = getattr(test, "_testFunc", None)
    module = getattr(function or type(test), "__module__", "")
    file = getattr(sys.modules.get(module), "__file__", None)
    name = test.id()
    name = name[len(module) + 1 :] if name.startswith(module + ".") else name
    return {"file": os.path.abspath(file) if file else "", "module": module, "name": name}


def _module_file(name: str) -> str:
    for folder in sys.path:
        path = os.path.abspath(os.path.join(folder, *name.split(".")))
        if os.path.isfile(path + ".py"):
            return path + ".py"
        if os.path.isfile(os.path.join(path, "__init__.py")):
            return path
    return ""


def _record_failed_load(journal: Journal, error: BaseException) -> bool:
    """A module that is asked for by name and raises anything but ImportError ends the whole program."""
    frames = traceback.extract_tb(error.__traceback__)
    files = [frame.filename for frame in frames if frame.name == "<module>"]
    if isinstance(error, SyntaxError) and error.filename:
        files.append(error.filename)
    if files:
        journal.write("unloaded", file=os.path.abspath(files[0]), message=describe(error))
    return bool(files)


def record_failed_script(error: BaseException) -> None:
    """For `python test_a.py`, when it fails before it comes to `unittest.main()`."""
    with contextlib.suppress(OSError, IndexError), open(sys.argv[0], "rb") as script:
        if not Journal.used and b"unittest.main(" in script.read():
            journal = Journal("unittest")
            journal.write("unloaded", file=os.path.abspath(sys.argv[0]), message=describe(error))
            journal.close(reached_end=True, stopped_early=False)


def attach(unittest: Any) -> None:
    if not hasattr(unittest, "TextTestRunner"):
        return
    run, parse = unittest.TextTestRunner.run, unittest.TestProgram.parseArgs

    @functools.wraps(parse)
    def load_tests(program: Any, *args: Any, **named: Any) -> Any:
        if Journal.running:
            return parse(program, *args, **named)
        # Importing tests runs their code, which may end the process or keep a copy of the environment.
        journal = Journal("unittest")
        try:
            parsed = parse(program, *args, **named)
        except BaseException as error:
            journal.close(isinstance(error, Exception) and _record_failed_load(journal, error), stopped_early=True)
            raise
        journal.discard()
        return parsed

    @functools.wraps(run)
    def run_tests(runner: Any, test: Any, *args: Any, **named: Any) -> Any:
        if Journal.running:
            return run(runner, test, *args, **named)
        journal, make, result, can_list = Journal("unittest"), runner._makeResult, None, False
        try:
            # With no test left unittest would fail, and the rest of the command would not run.
            if SETTINGS["files"] and any(map(_is_wanted, _flatten(test))):
                every = list(_flatten(test)) if SETTINGS["lists_the_rest"] else []
                _narrow(test)
                left = set(map(id, _flatten(test)))
                for each in (each for each in every if id(each) not in left):
                    journal.write("listed", **_place(each))
            if SETTINGS["keep_going"]:
                runner.failfast = False
            watcher = _Run(journal, test)
            runner._makeResult = lambda: watcher.watch(make())
            result = run(runner, test, *args, **named)
            can_list = not watcher.chose_to_skip
            if SETTINGS["forgive"]:
                result.failures, result.errors, result.unexpectedSuccesses = [], [], []
            return result
        finally:
            vars(runner).pop("_makeResult", None)
            journal.close(result is not None, bool(getattr(result, "shouldStop", False)), can_list)

    unittest.TestProgram.parseArgs, unittest.TextTestRunner.run = load_tests, run_tests
