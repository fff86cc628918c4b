"""The Python environment that belongs to a project. It is found from the real folder, since tools go by its path."""

import base64
import hashlib
import os
import re
import shlex
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from my_agent.proof.files import Files
from my_agent.workspace.programs import home_folder
from my_agent.workspace.walk import project_top

Ask = Callable[[Path, str], str]
"""The output of a command in a folder. Empty if it fails, or may not run."""

# For tools that keep environments elsewhere: a file, what it says if the project uses the tool, and the question.
_QUESTIONS = (
    ("poetry.lock", "", "poetry env info --path"),
    ("pyproject.toml", "[tool.poetry", "poetry env info --path"),
    ("Pipfile", "", "pipenv --venv"),
    ("pyproject.toml", "[tool.hatch.envs.test", "hatch env find test"),
    ("pyproject.toml", "hatch", "hatch env find hatch-test"),
    ("pyproject.toml", "hatch", "hatch env find"),
    ("hatch.toml", "", "hatch env find"),
)


def virtualenv(project: Files, ask: Ask = lambda folder, command: "") -> str | None:
    """Its folder, as a path from the project's or an absolute one."""
    return next((at for at in _places(project, ask) if at and os.path.isfile(project.root / at / "bin/python")), None)


def _places(project: Files, ask: Ask) -> Iterator[str]:
    # A package may share the one at the top of its repository.
    depth = len(project.root.relative_to(project_top(project.root)).parts)
    yield from (f"{'../' * up}{name}" for up in range(depth + 1) for name in (".venv", "venv"))
    yield from (name for name in ("env", ".env", ".conda", ".pixi/envs/default") if project.has_folder(name))
    if project.has("uv.lock"):
        yield os.environ.get("UV_PROJECT_ENVIRONMENT", "")
    if chosen := project.text(".pdm-python").strip():
        yield str(Path(chosen).parent.parent)
    for name, sign, question in _QUESTIONS:
        if project.has(name) and sign in project.text(name) and shutil.which(question.split()[0]):
            yield from ask(project.root, question).splitlines()
    conda = project.text("environment.yml") or project.text("environment.yaml")
    if named := re.search(r"^name: *[\"']?([\w.-]+)", conda, re.M):
        known = Files(home_folder(), {}).text(".conda/environments.txt").splitlines()
        yield from (prefix for prefix in known if Path(prefix).name == named[1])


def poetry_environment(folder: Path) -> Path | None:
    """The newest one in Poetry's cache, which names it by the folder's path. Asking Poetry could run plugins."""
    mark = base64.urlsafe_b64encode(hashlib.sha256(os.fsencode(folder.resolve())).digest()).decode()[:8]
    caches = os.environ.get("XDG_CACHE_HOME") or home_folder() / ".cache", home_folder() / "Library/Caches"
    places = [Path(os.environ.get("POETRY_CACHE_DIR") or Path(cache, "pypoetry"), "virtualenvs") for cache in caches]
    return max((found for place in places for found in place.glob(f"*-{mark}-py*")), key=os.path.getmtime, default=None)


def activated(environment: str) -> str:
    """Assignments that put a command, and all that it starts, in this environment."""
    folder = shlex.quote(environment) if os.path.isabs(environment) else f'"$PWD"/{shlex.quote(environment)}'
    return f'VIRTUAL_ENV={folder} PATH={folder}/bin:"$PATH"'


def interpreters(project: Files, environment: str | None) -> list[str]:
    """Ways to start a Python that imports this code, and not an older copy that is installed."""
    has_src = any(name.endswith(".py") or project.has(f"src/{name}/__init__.py") for name in project.names("src"))
    if environment:
        records = filter(Path.is_file, (project.root / environment).glob("lib/python*/site-packages/*.pth"))
        is_editable = any(os.fsencode(project.root / "src") in file.read_bytes() for file in records)
        path = "PYTHONPATH=src:$PYTHONPATH " if has_src and not is_editable else ""
        return [path + shlex.quote(f"{environment}/bin/python")]
    plain = ("PYTHONPATH=src " if has_src else "") + ("python" if shutil.which("python") else "python3")
    # With no environment yet, uv would have to install one.
    ways = {"poetry": "poetry run python", "pdm": "pdm run python", "": plain, "uv": "uv run python"}
    return [way for tool, way in ways.items() if not tool or (project.has(f"{tool}.lock") and shutil.which(tool))]
