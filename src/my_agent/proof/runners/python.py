"""Getting the hooks for pytest and unittest into the project's own interpreter."""

import os
import re
import shlex
import shutil

from my_agent.proof.runners.check_run import CheckRun
from my_agent.proof.runners.journals import HOOKS
from my_agent.proof.runners.variables import Variables

_PROGRAMS = ("python", "python3", "pytest", "py.test", "coverage", "uv", "poetry", "pdm", "pipenv", "hatch")
_RESTORE_PATH = """\
case ":$PYTHONPATH:" in *:{folder}:*) ;; *) export PYTHONPATH={folder}"${{PYTHONPATH:+:$PYTHONPATH}}" ;; esac"""
# Where tox.ini, tox.toml and pyproject.toml keep the defaults of every environment.
_TOX_SECTIONS = ("testenv", "env_run_base", "tool.tox.env_run_base")


def prepare(run: CheckRun, variables: Variables) -> None:
    # PYTEST_PLUGINS would be simpler, but pytest fails when a command sets a PYTHONPATH that lacks the plugin.
    folder = run.scratch / "python"
    package = folder / "my_agent_hooks"
    shutil.copytree(HOOKS / "python", package, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True)
    (package / "startup.py").replace(folder / "sitecustomize.py")
    variables.prepend("PYTHONPATH", str(folder), os.pathsep)
    if "PYTHONPATH" in run.scripts:
        programs = {*_PROGRAMS, *re.findall(r"\bpython3\.\d+\b", run.scripts)}
        variables.wrap(programs, run.scratch / "python-bin", _RESTORE_PATH.format(folder=shlex.quote(str(folder))))
    # A PYTHONPATH of the user's own must stay out of tox's environments, as it does without us.
    if re.search(r"\btox\b", run.scripts) and not variables.base.get("PYTHONPATH"):
        variables.prepend("TOX_OVERRIDE", ";".join(f"{name}.pass_env+=PYTHONPATH" for name in _TOX_SECTIONS), ";")
