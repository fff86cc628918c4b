"""Finding extensions, in files and in installed packages, and running their `setup`."""

import hashlib
import inspect
import os
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import redirect_stdout
from functools import partial
from importlib.metadata import entry_points
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from my_agent.hooks.extension import Extension
from my_agent.i18n import msg
from my_agent.models.errors import UsageError
from my_agent.ports import Warn

ENTRY_POINT_GROUP = "my_agent.extensions"

_PACKAGE = str(Path(__file__).parents[1])


def load_extensions(places: Iterable[Path], warn: Warn) -> Iterator[Extension]:
    """Load each extension. One that fails adds nothing, not even what it added before failing."""
    files = dict.fromkeys(file.resolve() for place in places for file in _files(place))
    installed = sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda point: point.name)
    sources: list[tuple[str, Callable[[], Any]]] = [(point.name, point.load) for point in installed]
    sources += [(str(file), partial(_import, file)) for file in files]
    for name, load in sources:
        try:
            yield _set_up(load)
        except (Exception, SystemExit) as error:
            warn(msg("Extension {name} was not loaded: {problem}", name=name, problem=_cause(error)))


def _set_up(load: Callable[[], Any]) -> Extension:
    extension = Extension()
    with redirect_stdout(sys.stderr):  # Standard output may be carrying JSON.
        loaded = load()
        setup = getattr(loaded, "setup", None) if isinstance(loaded, ModuleType) else loaded
        if not callable(setup) or inspect.iscoroutinefunction(setup):
            raise UsageError("it needs a plain function `setup(extension)`.")
        setup(extension)
    return extension


def _files(place: Path) -> list[Path]:
    """The extensions at a place, which is a file, a package, or a folder of either."""
    if not place.is_dir():
        return [place]
    if (place / "__init__.py").is_file():
        return [place / "__init__.py"]
    found = [*place.glob("*.py"), *place.glob("*/__init__.py")]
    return sorted(file for file in found if not file.relative_to(place).parts[0].startswith(("_", ".")))


def _import(file: Path) -> ModuleType:
    name = f"my_agent_extension_{hashlib.sha256(os.fsencode(file)).hexdigest()[:12]}"
    spec = spec_from_file_location(name, file)
    if spec is None or not file.is_file():
        raise UsageError("it is not a .py file." if file.exists() else "there is no such file.")
    # Dataclasses, type hints and relative imports all look the module up by name.
    module = sys.modules[name] = module_from_spec(spec)
    # Compiled afresh: cached bytecode would litter the user's folder, and miss an edit made within the second.
    exec(compile(file.read_bytes(), file, "exec"), vars(module))
    return module


def _cause(error: BaseException) -> str:
    message = str(error) if isinstance(error, UsageError) else f"{type(error).__name__}: {error}"
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(_PACKAGE)]
    if not frames:
        return message
    return msg("{why} ({file}, line {n})", why=message, file=Path(frames[-1].filename).name, n=frames[-1].lineno)
