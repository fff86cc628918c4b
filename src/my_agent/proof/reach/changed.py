"""What a change did to each source file: its functions and statements that are new, altered or gone."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath

from my_agent.proof import test_paths
from my_agent.proof.compare.four_runs import short_name
from my_agent.proof.compare.outcome import CheckOutcome
from my_agent.proof.files import as_text, is_installed
from my_agent.proof.generated import is_generated
from my_agent.proof.planting import entry
from my_agent.proof.runners.table import MANIFESTS
from my_agent.proof.settings import changes_only_dependencies
from my_agent.proof.split import Split
from my_agent.proof.syntax.outline import Outline, Unit, outline
from my_agent.proof.versions import ChangedFile
from my_agent.workspace.diff import CONTEXT, differences

MAX_FUNCTION_LINES = 300
_TOOL_SETTINGS = re.compile(r"setup\.py|conf\.py|noxfile\.py|build\.rs|.*\.config\.\w+")
_NEVER_THE_PROGRAM = re.compile(r"(^|/)\.[^/]*$|\.d\.[cm]?ts$|\.bench\.\w+$|^bench(es|marks?)?/")
_UNPARSED = re.compile(r"\.(vue|svelte|astro|pyx|mm?|hs|ml|clj[cs]?|erl|elm|fs|jl|[rR]|nim|cu|ps1|zsh|fish)$")
_IMPORT = re.compile(r"<\w*(import|package|use_decl)|.* require <arguments|use \w+$")
_ONLY_TYPES = re.compile(r"(<export_statement export )?<(interface|type_alias|ambient)_declaration|<\w+ import type ")


@dataclass(eq=False)
class Source:
    """A changed file that could be parsed."""

    path: str
    old: Outline
    new: Outline
    changed: list[Unit] = field(default_factory=list)
    gone: list[Unit] = field(default_factory=list)
    """Of the old file."""
    functions: list[Unit] = field(default_factory=list)
    """Those of the new file that gained, lost or altered something."""

    def __post_init__(self) -> None:
        before, after = _by_function(self.old.units), _by_function(self.new.units)
        shortened: list[Unit] = []
        for name in dict.fromkeys((*before, *after)):
            old, new = before[name], after[name]
            for was, now in differences([unit.key for unit in old], [unit.key for unit in new]):
                self.gone += old[was]
                self.changed += new[now]
                if new and now.start == now.stop and not old[was.start].name:
                    shortened.append(new[max(now.start - 1, 0)])
        self.changed.sort(key=lambda unit: unit.line)
        self.functions = list(dict.fromkeys(unit.owner for unit in (*self.changed, *shortened) if unit.owner))

    @cached_property
    def new_lines(self) -> set[int]:
        changes = differences(self.old.text.split("\n"), self.new.text.split("\n"))
        return {index + 1 for _, now in changes for index in range(now.start, now.stop)}

    def lines(self, unit: Unit) -> list[int]:
        return sorted(unit.lines & self.new_lines)

    @property
    def differs(self) -> bool:
        return bool(self.changed or self.gone) or self.old.annotations != self.new.annotations

    @property
    def top_level(self) -> list[Unit]:
        """The changed statements that run when the file loads."""
        return [unit for unit in self.changed if not unit.owner and not _ONLY_TYPES.match(" ".join(unit.form))]

    @property
    def new_names(self) -> set[str]:
        """By which other code reaches what is new: of functions, of their classes, and of the file if it is new."""
        had, has = (words(" ".join(f"{f.place} {f.name}" for f in side.functions)) for side in (self.old, self.new))
        return has - had | ({PurePosixPath(self.path).stem} if has and not self.old.text else set())

    def with_old_data(self, tests: str, new_names: set[str]) -> str:
        """The file without the changes that a test could depend on and enter no changed function.

        What only serves those functions stays: imports, exports and constants that are new with them."""
        had, has = ({function.name for function in side.functions} for side in (self.old, self.new))
        is_emptied = any(function.name in had and not entry(function) for function in self.functions)
        if is_emptied or had - has or Counter(self.old.annotations) - Counter(self.new.annotations):
            return self.old.text
        used = words(" ".join(unit.node.text() for unit in self.changed if not is_import(unit))) - words(self.old.text)
        constants = used & words(" ".join(function.node.text() for function in self.functions)) - words(tests)

        def is_data(unit: Unit) -> bool:
            names = [token for token in unit.form if token.isidentifier() and token not in ("const", "let", "var")]
            is_their_constant = unit.depth == 1 and constants.intersection(names[:1])
            theirs = new_names | used if self.functions and is_import(unit) else new_names
            return not (unit.owner or is_their_constant or (unit.depth and theirs & words(" ".join(unit.form))))

        data = {line for unit in self.changed if is_data(unit) for line in unit.span}
        gone = {line for unit in self.gone if not unit.owner for line in unit.span}
        if not self.functions and all(map(is_data, self.changed)):
            return self.old.text
        old, new = self.old.text.split("\n"), self.new.text.split("\n")
        for was, now in reversed(differences(old, new)):
            kept = [line for n, line in enumerate(new[now], now.start + 1) if n not in data]
            if not kept or kept != new[now]:
                new[now] = [line for n, line in enumerate(old[was], was.start + 1) if n in gone] + kept
        return "\n".join(new)


class ChangedCode:
    """The files of a change, sorted by what can be measured of them."""

    def __init__(self, split: Split) -> None:
        self.split = split
        self.sources: list[Source] = []
        """Code that differs in more than comments and spacing."""
        self.unread: list[str] = []
        """Code that cannot be parsed or traced."""
        self.others: list[str] = []
        """Data, templates, settings and prose, and code that is generated or deleted."""
        self.unparsed: list[str] = []
        """Those of `others` that are code all the same, such as a component or a script with no suffix."""
        self.has_code = False
        self.files = [file for file in split.diff.changes if file.path not in split.tests]
        for file in self.files:
            self._sort(file)

    def _sort(self, file: ChangedFile) -> None:
        path = file.path
        is_own = not (is_generated(file) or is_installed(path) or self._is_for_tools(path))
        only_exists = file.old is None and not as_text(file.new).strip()
        if not (test_paths.is_code(path) and is_own) or file.new is None or only_exists:
            self.others.append(path)
            if is_own and file.new and (_UNPARSED.search(path) or file.new.startswith(b"#!/")):
                self.unparsed.append(path)
            return
        self.has_code = True
        source = source_of(file)
        if source and not source.differs:
            return
        if source and source.new.language.probe and not any("<ERROR" in unit.form for unit in source.changed):
            self.sources.append(source)
        else:
            self.unread.append(path)

    def _is_for_tools(self, path: str) -> bool:
        """Tools look for their settings at the top of a package. Elsewhere, `conf.py` is the program's own."""
        file, has = PurePosixPath(path), self.split.diff.new.has
        is_on_top = "/" not in path or re.match(r"docs?/|\.", path) or any(has(f"{file.parent}/{m}") for m in MANIFESTS)
        return bool(_NEVER_THE_PROGRAM.search(path) or (is_on_top and _TOOL_SETTINGS.fullmatch(file.name)))

    @cached_property
    def tests(self) -> list[Source]:
        """The test files that were added or edited."""
        files = (file for file in self.split.diff.changes if file.path in self.split.tests and file.new is not None)
        return list(filter(None, map(source_of, files)))

    def new_tests(self, run: CheckOutcome) -> list[str]:
        """Its passing tests that were added or edited. Where a table of cases changed, that is all of the file's."""
        edited, files = {source.path: source for source in self.tests}, run.results.files if run.results else {}
        inline = self.split.touched - self.split.tests

        def is_new(test: str, path: str) -> bool:
            if (source := edited.get(path)) is None:
                return path in inline
            name, has_new_cases = short_name(test), any(not is_import(unit) for unit in source.top_level if unit.lines)
            is_spelt_out = any(function.name == name for function in source.new.functions)
            is_call = source.new.language.grammar in ("javascript", "typescript", "tsx")
            return any(f.name == name for f in source.functions) or not is_spelt_out or (has_new_cases and not is_call)

        return [test for test in run.tests("passed") if is_new(test, files.get(test, ""))]

    @property
    def only_dependencies(self) -> bool:
        paths = (path for path in self.others if not test_paths.is_prose(path))
        return all(changes_only_dependencies(self.split.diff, path) for path in paths)


def source_of(file: ChangedFile) -> Source | None:
    old, new = (outline(file.path, as_text(data)) for data in (file.old, file.new))
    return Source(file.path, old, new) if old and new else None


def whole_functions(file: ChangedFile) -> str:
    """As they are now, the changed functions that are longer than a diff shows. Of nested ones, the outermost."""
    if file.old is None or file.new is None or not (source := source_of(file)):
        return ""
    lines, spans = source.new.text.split("\n"), dict[range, None]()
    for function in source.functions:
        span = max((f.span for f in function.nesting if len(f.span) <= MAX_FUNCTION_LINES), key=len, default=range(0))
        if any(source.new_lines.isdisjoint(range(line - CONTEXT, line + CONTEXT + 1)) for line in span):
            spans[span] = None
    return "\n\n".join("\n".join([f"{file.path}:{span[0]}", *lines[span[0] - 1 : span[-1]]]) for span in spans)


def is_import(unit: Unit) -> bool:
    return bool(_IMPORT.match(" ".join(unit.form)))


def words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))


def _by_function(units: Iterable[Unit]) -> dict[str, list[Unit]]:
    """So that a function which only moved has not changed."""
    groups = defaultdict(list)
    for unit in units:
        groups[f"{unit.owner.place} {unit.owner.name}" if unit.owner else ""].append(unit)
    return groups
