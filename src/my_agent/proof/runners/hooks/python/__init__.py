"""Hooks for pytest and unittest. They run in the project's interpreter: Python 3.6 or later, and no dependencies."""

import atexit
import sys

# Importing `typing` at start-up would load modules that a project may mean to shadow.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class _AfterImport:
    """An import finder that lets a runner load as usual and then attaches its hook."""

    def __init__(self) -> None:
        self._waiting = {"_pytest.config": "for_pytest", "unittest": "for_unittest"}

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if name not in self._waiting:
            return None
        # An earlier finder may be asking this one in the same way.
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (finder.find_spec(name, path, target) for finder in later if hasattr(finder, "find_spec"))
        spec: Any = next(filter(None, specs), None)
        # A loader from a file serves this module alone, so it can be changed.
        if spec and getattr(spec.loader, "name", None) == name:
            execute = spec.loader.exec_module

            def execute_and_attach(module: "Any") -> None:
                del spec.loader.exec_module
                execute(module)
                hook = self._waiting.pop(name, None)
                if hook:
                    __import__(hook, globals(), level=1).attach(module)

            spec.loader.exec_module = execute_and_attach
        return spec


def _at_exit() -> None:
    error = getattr(sys, "last_value", None)
    if error:
        from .for_unittest import record_failed_script

        record_failed_script(error)


def install() -> None:
    sys.meta_path.insert(0, _AfterImport())
    atexit.register(_at_exit)
