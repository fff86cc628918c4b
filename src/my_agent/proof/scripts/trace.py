"""What a set of checks executes, followed through make targets, package scripts and scripts that call scripts."""

import glob
import posixpath
import re
from collections.abc import Iterable
from itertools import dropwhile
from typing import NamedTuple

from my_agent.i18n import msg
from my_agent.permissions.readonly import HARMLESS
from my_agent.proof import test_paths
from my_agent.proof.files import is_installed, join
from my_agent.proof.runners.node import package_scripts
from my_agent.proof.runners.table import NAMES_A_RUNNER, PROGRAMS, runner_of
from my_agent.proof.scripts.commands import Invocation, Invocations
from my_agent.proof.scripts.recipes import RECIPE_FILES, Recipes
from my_agent.proof.versions import Version
from my_agent.shell.syntax import statements
from my_agent.shell.wrappers import SHELLS

_SHELLS = {*SHELLS, "source", ".", "bats"}
_INTERPRETERS = {"python", "node", "tsx", "ts-node", "deno", "ruby", "perl", "php", "java", "lua"}
_SCRIPT_ENDINGS = (".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".php", ".lua")
# These read, move or analyse the files that they name, or run them as tests.
_RUN_NO_SCRIPT = {
    *HARMLESS,
    *PROGRAMS,
    *("go", "cargo"),
    *("test", "printf", "diff", "sed", "awk", "sort", "rg", "find", "file", "git", "cp", "mv", "rm", "chmod", "touch"),
    *("shellcheck", "shfmt", "ruff", "mypy", "pyright", "flake8", "pylint", "black", "isort", "eslint", "prettier"),
    *("tsc", "py_compile", "compileall", "doctest", "coverage"),
}
_OPTIONS_WITH_VALUE = {"-C", "-f", "--file", "--directory", "--prefix", "--cwd", "--dir", "-cp", "-W", "-X", "-o"}
_BUILDS_A_FILE = re.compile(r"\$@|\s-o\s|\$[({](CC|CXX|AR)[)}]|\b(javac|gcc|cc|clang|tsc)\b")
_PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "bun", "npm-run-all", "run-s", "run-p")
_DO_NO_WORK = ("echo", "printf", "exit", "tail", "head", "tee", "cat", "rm", "cd")
_REPEATS = re.compile(r"\b(for|foreach|while|until|xargs|find|workspaces?|recursive|filter)\b|\bpnpm -r\b|\s-ws\b")
_MAX_DEPTH = 12


class Step(NamedTuple):
    """A shell script, make target or package script that has a say in whether a check passes."""

    path: str
    lines: tuple[str, ...]
    commands: tuple[Invocation, ...] = ()


class Trace:
    def __init__(self, checks: Iterable[str], version: Version, usual: bool = True) -> None:
        """`usual` adds how a project says what testing it means, whether or not a check names that."""
        self._version = version
        self._checks = tuple(checks)
        self.commands: list[Invocation] = []
        self.steps: dict[str, Step] = {}
        """By a title such as "the script ci.sh"."""
        self.scripts: set[str] = set()
        """Checking scripts in a language other than shell."""
        self.observed: set[str] = set()
        """Those of `scripts` whose output a check reads."""
        self.programs: set[str] = set()
        """Programs under test whose own exit status decides a check."""
        self.expected: set[str] = set()
        """Files that output is compared with."""
        self.sought: set[str] = set()
        """Every path that would be executed if it existed."""
        for check in self._checks:
            self._shell(check, ".", ".", 0)
        if usual:
            self._package_script("test", ".", 0)
            self._recipes(Invocation(("make", "test", "check"), ".", False), 0)

    @property
    def ends_with_its_runner(self) -> bool:
        """Whether a single run of a known runner is the last work done, so that its failure keeps nothing back."""
        return len(self._from_first_runner) == 1 and not self.may_hide_runners

    @property
    def has_later_steps(self) -> bool:
        return len(self._from_first_runner) > 1

    @property
    def may_hide_runners(self) -> bool:
        """Whether a step that fails once tests have run may keep more tests from running."""
        lines = [*self._checks, *(line for step in self.steps.values() for line in step.lines)]
        if any(map(_REPEATS.search, lines)):
            return True
        if work := self._from_first_runner:
            return any(map(is_runner, work[1:]))
        return sum(command.program not in (*_SHELLS, *RECIPE_FILES, *_PACKAGE_MANAGERS) for command in self._work) > 1

    @property
    def _work(self) -> list[Invocation]:
        return [command for command in self.commands if command.program not in _DO_NO_WORK]

    @property
    def _from_first_runner(self) -> list[Invocation]:
        return list(dropwhile(lambda command: not _runs_tests(command), self._work))

    def _shell(self, text: str, folder: str, home: str, depth: int, nested: bool = False) -> tuple[Invocation, ...]:
        if depth > _MAX_DEPTH:
            return ()
        script = Invocations(text, folder, home)
        for command in script.found:
            self.commands.append(command)
            if command.program in ("diff", "cmp"):
                self._comparison(command, script.written)
            self._follow(command, depth + 1, nested)
        return tuple(script.found)

    def _follow(self, command: Invocation, depth: int, nested: bool) -> None:
        program, operands = command.program, _operands(command)
        if program in RECIPE_FILES:
            self._recipes(command, depth)
        elif program in _PACKAGE_MANAGERS:
            folder = join(command.folder, command.option("--prefix", "--cwd", "--dir", "-C") or ".")
            for name in operands:
                self._package_script("test" if name == "t" else name, folder, depth)
        elif program == "task":
            self.sought.add(join(command.folder, "Taskfile.yml"))
        elif command.module and (module := self._module_file(command)):
            self._file(module, command, depth, nested)
        elif program in _SHELLS or program in _INTERPRETERS:
            if "--test" not in command.words and "-c" not in command.words:
                for name in [word for word in operands if word != "run"][:1]:
                    self._file(name, command, depth, nested)
        else:
            if "/" in command.words[0] and not command.module:
                self._file(command.words[0], command, depth, nested)
            if program not in _RUN_NO_SCRIPT:  # It may be a wrapper.
                for word in re.split(r"[\s=]+", " ".join(command.words)):
                    if word.endswith(_SCRIPT_ENDINGS) or self._has_shebang(join(command.folder, word)):
                        self._file(word, command, depth, nested)

    def _module_file(self, command: Invocation) -> str | None:
        names = (command.program.replace(".", "/") + ending for ending in (".py", "/__main__.py"))
        return next((name for name in names if self._version.has(join(command.folder, name))), None)

    def _has_shebang(self, path: str) -> bool:
        return not path.startswith(("/", "..")) and self._version.has(path) and self._version.text(path)[:2] == "#!"

    def _file(self, word: str, command: Invocation, depth: int, nested: bool) -> None:
        path = join(command.folder, re.sub(r"^\$\{?\w+\}?/", "", word).removeprefix(f"{self._version.root}/"))
        if path.startswith(("/", "..")):
            return
        if "*" in path:
            for match in sorted(glob.glob(path, root_dir=self._version.root)):
                self._file(posixpath.relpath("/" + match, "/" + command.folder), command, depth, nested)
            return
        self.sought.add(path)
        if not self._version.has(path) or is_installed(path):
            return
        text = self._version.text(path)
        if "\0" in text:
            return
        # `validate.py in.txt | grep ok` is a program being tried out, whatever it is called.
        named = test_paths.sounds_like_a_check(path) and (not command.observed or re.search("test|check", path))
        checking = named or test_paths.is_test_code(path)
        if command.program in _SHELLS or path.endswith(".sh") or re.match(r"#!.*\b(ba|z|da|k)?sh\b", text):
            # A library that a check sources is the work when the check only calls its functions.
            decides = not (command.observed or nested or command.program in ("source", "."))
            title = msg("the script {path}", path=path)
            if (checking or decides or _starts_a_runner(text) or _is_helper(command, text)) and (
                title not in self.steps
            ):
                self.steps[title] = Step(path, ())
                commands = self._shell(text, command.folder, posixpath.dirname(path), depth, nested=True)
                flags = re.findall(r"\A#!.* (-\w+)$", text, re.M)
                self.steps[title] = Step(path, (*(f"set {flag}" for flag in flags), *statements(text)), commands)
        elif checking or (_starts_a_runner(text) and not re.search(r"def test|TestCase", text)):
            self.scripts.add(path)
            if command.observed:
                self.observed.add(path)
        elif not command.observed:
            self.programs.add(path)

    def _comparison(self, command: Invocation, written: set[str]) -> None:
        files = [join(command.folder, word) for word in _operands(command) if not word.startswith(("<(", "/dev/"))]
        given = [path for path in files if path not in written]
        if len(given) == 1:
            self.expected.update(given)

    def _package_script(self, name: str, folder: str, depth: int) -> None:
        path = join(folder, "package.json")
        scripts = package_scripts(self._version, path)
        self.sought.add(path)
        title = msg("the `{name}` script of {path}", name=name, path=path)
        if name in scripts and title not in self.steps:
            texts = [scripts[key] for key in (f"pre{name}", name, f"post{name}") if key in scripts]
            self.steps[title] = Step(path, ())
            commands = self._shell("\n".join(texts), folder, folder, depth)
            self.steps[title] = Step(path, tuple(line for text in texts for line in statements(text)), commands)

    def _recipes(self, command: Invocation, depth: int) -> None:
        folder = join(command.folder, command.option("-C", "--directory") or ".")
        named = command.option("-f", "--file")
        candidates = [join(folder, name) for name in ([named] if named else RECIPE_FILES[command.program])]
        self.sought.update(candidates)
        path = next(filter(self._version.has, candidates), None)
        if path is None:
            return
        recipes = Recipes(
            re.sub(r"^-?include +(.+)$", lambda m: self._included(m[1], folder), self._version.text(path), flags=re.M)
        )
        pending = [word for word in _operands(command) if "=" not in word] or recipes.default
        asked, seen = set(pending), set()
        while pending:
            target = pending.pop()
            title = msg("the {program} target `{name}`", program=command.program, name=join(folder, target))
            if target in seen or target not in recipes.rules or title in self.steps:
                continue
            seen.add(target)
            rule = recipes.rules[target]
            pending += rule.needs
            if _builds(recipes, target):
                continue
            lines = [recipes.expand(line).lstrip("@+").replace("$$", "$") for line in rule.lines]
            needs = [f"needs {name}" for name in rule.needs if name in recipes.rules and not _builds(recipes, name)]
            if not recipes.is_phony(target) and (target in asked or not rule.needs):
                self.sought.add(join(folder, target))
                if command.program == "make" and self._version.has(join(folder, target)):
                    needs.append(f"a file named {target}, which make takes for the finished target")
            self.steps[title] = Step(path, ())
            commands = [c for line in lines for c in self._shell(line.lstrip("-"), folder, folder, depth)]
            said = [" ; ".join(statements(line)) for line in lines if not re.fullmatch(r"echo [^;&|>`$]*", line)]
            self.steps[title] = Step(path, (*recipes.settings, *needs, *said), tuple(commands))

    def _included(self, names: str, folder: str) -> str:
        paths = [join(folder, name) for name in names.split()]
        self.sought.update(paths)
        return "\n".join(map(self._version.text, paths))


def is_runner(command: Invocation) -> bool:
    """Also what only starts one, such as tox."""
    return bool(NAMES_A_RUNNER.search(" ".join(command.words)))


def _runs_tests(command: Invocation) -> bool:
    return runner_of(command.program, command.arguments) is not None


def _starts_a_runner(text: str) -> bool:
    return bool(NAMES_A_RUNNER.search(text)) or "make test" in text or "npm test" in text


def _builds(recipes: Recipes, target: str) -> bool:
    """How the program is compiled belongs to the work."""
    return not test_paths.sounds_like_a_check(target) and any(map(_BUILDS_A_FILE.search, recipes.rules[target].lines))


def _is_helper(command: Invocation, text: str) -> bool:
    """A sourced file of settings or of assertions, as opposed to a library under test."""
    functions = re.findall(r"^\s*(?:function\s+(\w+)|(\w+)\s*\(\))", text, re.M)
    asserts = any(re.match("assert|expect|fail", a or b) for a, b in functions)
    return command.program in ("source", ".") and (asserts or not functions)


def _operands(command: Invocation) -> list[str]:
    before = ("", *command.arguments)
    return [
        word
        for word, previous in zip(command.arguments, before, strict=False)
        if not word.startswith("-") and previous not in _OPTIONS_WITH_VALUE
    ]
