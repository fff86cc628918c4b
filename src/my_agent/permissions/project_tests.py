"""Which commands run the project's tests and nothing else, so that one approval can cover them all."""

import os
import re
from pathlib import Path

from my_agent.shell.paths import Located
from my_agent.workspace.programs import is_writable

_LAUNCHER = re.compile(r"(?:timeout \d+[sm]? )?(?:(?:uv|poetry|pdm|pipenv) run |npx |(?:pnpm|bundle) exec )?")
_PYTHON = r"python[\d.]* -m "
_NONE = "(?!)"
# npm takes any start of an option's name.
_NODE = (
    r"-\w*[nrep]|--(?i:scr|node-?o|userc|globalc|config|import|require|(?:experimental-)?loader|eval|print|preload"
    r"|inspect|env-file|api|typecheck.checker|test-global|test-reporter(?![= ](?:spec|tap|dot)\b)|\S*(?:argv|dir\w+y))"
)
# Each runner, and how the options start with which it would run other code, wipe a folder or publish its output.
_RUNNERS = {
    rf"(?:{_PYTHON})?pytest": r"-[dflqsvx]*(?:o|p(?! ?no:))|--(?:pyargs|override|basetemp|pdb|trace|past|[tp]x|rsync)",
    rf"{_PYTHON}unittest": _NONE,
    r"(?:npm|pnpm|yarn|bun) (?:run )?test|jest|vitest|mocha": _NODE,
    r"node --test": f"{_NODE}|--run",
    r"go test": r"--?(?:exec|toolexec|(?:ld|gc|gccgo|asm)flags|overlay|modfile)",
    r"cargo (?:test|nextest run)": r"-[qrv]*Z|--(?:(?:tool-|user-)?config|debugger|tracer)",
    r"rspec": r"-[bnwX]*r|--r",
    r"phpunit": r"-[hv]*d",
    # Any further word may be another target, or a variable that holds a command.
    r"(?:make|just|rake|mvnw?|gradlew?|dotnet)(?: -[qB])* tests?(?: -[qsv]| (?:-Dtest=|--tests )\S+)*$": _NONE,
}
_ENVIRONMENT = re.compile(r"(?:^|/)(?:(?:\.?venv[^/]*|env|vendor)/bin|node_modules/\.bin)$")
_VARIABLE = re.compile(
    r"(?:CI|NO_COLOR|NODE_ENV|RUST_BACKTRACE|PYTHON(?:DONTWRITEBYTECODE|HASHSEED|UNBUFFERED))=\w*"
    r"|PYTHONPATH=(?:\.|src)(?::\$PYTHONPATH)?|VIRTUAL_ENV=\$PWD/\.?venv|PATH=\$PWD/\.?venv/bin:\$PATH"
)


def runs_tests(located: Located, root: Path) -> bool:
    command = located.command
    is_plain = all(word.known for word in command.words) and all(map(_VARIABLE.fullmatch, command.assignments))
    stays_inside = all(path and path.is_relative_to(root) for path in (*located.folders, *located.named()))
    if not (command.words and is_plain and stays_inside):
        return False
    launcher = _LAUNCHER.match(_spelt([word.text for word in command.words]))
    words = [word.text for word in command.words[launcher[0].count(" ") if launcher else 0 :]]
    if not _is_installed(words[0], located, root):
        return False
    spelt = _spelt([os.path.basename(words[0]), *words[1:]])
    for runner, options in _RUNNERS.items():
        if found := re.match(rf"(?:{runner})(?= |$)", spelt):
            # `@FILE` holds more arguments, and a `data:` address holds code.
            if re.search(rf" (?:{options}|@)|[ =]data:", spelt[found.end() :]):
                return False
            return not found[0].endswith("unittest") or _names_own_modules(words[3:], located)
    return False


def activates(located: Located, root: Path) -> bool:
    """Whether it only activates the project's virtual environment, as is usual before its tests."""
    found = re.fullmatch(r"(?:source|\.) ([\w./-]+/bin/activate)", located.command.text)
    return found is not None and _is_installed(found[1], located, root)


def _spelt(words: list[str]) -> str:
    """With a space only between words, so that a quoted one is not taken for two."""
    return " ".join(re.sub(r"\s", "_", word) for word in words)


def _is_installed(program: str, located: Located, root: Path) -> bool:
    """Whether the path leads where a package manager puts programs, and not to any file of that name."""
    if "/" not in program or program in ("./mvnw", "./gradlew"):
        return True
    folder = located.resolve(os.path.dirname(program))
    if folder.is_relative_to(root):
        return bool(_ENVIRONMENT.search(folder.relative_to(root).as_posix()))
    is_known = str(folder) in map(os.path.realpath, os.get_exec_path()) or (folder.parent / "pyvenv.cfg").is_file()
    return is_known and not is_writable(str(folder), root)


def _names_own_modules(arguments: list[str], located: Located) -> bool:
    """unittest imports and calls whatever it is given, such as `os.abort`."""
    pairs = zip(["", *arguments], arguments, strict=False)
    names = (word for before, word in pairs if before not in ("-k", "-p") and word != "discover" and word[:1] != "-")
    tops = (name if "/" in name else name.partition(".")[0] for name in names)
    return all(located.resolve(top).exists() or located.resolve(f"{top}.py").exists() for top in tops)
