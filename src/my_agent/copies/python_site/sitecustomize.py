"""Makes Python import from a copy of the workspace whatever an editable install would take from the original.

In a Python with no virtual environment, it also gives pip a folder of the copy's own to install in.
`imports.redirect` puts this folder on PYTHONPATH. It runs in the project's own Python, which may be an old one.
"""

import importlib
import importlib.util
import os
import site
import sys

_COPY, *_ORIGINALS = os.environ.get("MY_AGENT_COPY", "").split("\n")
_PREFIX = os.environ.get("MY_AGENT_PREFIX", "") if sys.prefix == sys.base_prefix else ""


def _within(path: str, folder: str) -> bool:
    return (path + "/").startswith(folder.rstrip("/") + "/")


def _in_copy(path: str) -> str:
    real = os.path.realpath(path)
    for original in _ORIGINALS:
        kept = [_COPY, *(os.path.realpath(prefix) for prefix in (sys.prefix, sys.base_prefix))]
        if _within(real, original) and not any(_within(real, folder) and _within(folder, original) for folder in kept):
            rest = os.path.relpath(real, original)
            if "site-packages" not in rest.split("/"):
                return os.path.normpath(os.path.join(_COPY, rest))
    return path


class _Finder:
    """Many editable installs bring a finder of their own, which never looks at `sys.path`."""

    def find_spec(self, name, path=None, target=None):  # type: ignore[no-untyped-def]
        if name == "pip._internal" and _PREFIX:
            # pip takes this for a virtual environment, and neither installs nor removes anything outside it.
            sys.prefix = sys.exec_prefix = _PREFIX
            sys.modules.pop("sysconfig", None)
            sys.argv[:] = [word for word in sys.argv if word != "--user"]
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (finder.find_spec(name, path, target) for finder in later if hasattr(finder, "find_spec"))
        spec = next(filter(None, specs), None)
        if spec is None:
            return None
        folders = list(spec.submodule_search_locations or ())
        if folders != [*map(_in_copy, folders)]:
            spec.submodule_search_locations = [*map(_in_copy, folders)]
        if not (spec.has_location and spec.origin) or _in_copy(spec.origin) == spec.origin:
            return spec
        if not os.path.exists(_in_copy(spec.origin)):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        return importlib.util.spec_from_file_location(
            name, _in_copy(spec.origin), submodule_search_locations=spec.submodule_search_locations
        )


def _start() -> None:
    here = os.path.dirname(__file__)
    if _PREFIX:  # What pip put there comes before the Python's own packages.
        first = next((n for n, entry in enumerate(sys.path) if entry.endswith("-packages")), len(sys.path))
        sys.path[:], own = sys.path[:first], sys.path[first:]
        site.addsitedir(f"{_PREFIX}/lib/python{sys.version_info[0]}.{sys.version_info[1]}/site-packages")
        sys.path += own
    sys.path[:] = [entry and _in_copy(entry) for entry in sys.path if entry != here]
    sys.meta_path.insert(0, _Finder())
    # This file has taken the place of the system's or the project's own.
    this = sys.modules.pop("sitecustomize")
    try:
        importlib.import_module("sitecustomize")
    except ImportError:
        sys.modules["sitecustomize"] = this


if __name__ == "sitecustomize":
    _start()
