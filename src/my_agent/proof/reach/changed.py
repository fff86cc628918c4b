"""What a change did to each source file: its functions and statements that are new, altered or gone."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from my_agent.proof import test_paths
from my_agent.proof.files import as_text, is_installed
from my_agent.proof.generated import is_generated
from my_agent.proof.reach.outline import Outline, Unit, outline
from my_agent.proof.settings import changes_only_dependencies
from my_agent.proof.split import Split
from my_agent.proof.versions import ChangedFile
from my_agent.workspace.diff import CONTEXT, differences

MAX_FUNCTION_LINES = 300
_TOOL_SETTINGS = re.compile(r"(^|/)(setup\.py|conf\.py|noxfile\.py|build\.rs|\.[^/]*|[^/]*\.(config\.\w+|d\.[cm]?ts))$")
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

    def changes_data(self, tests: str) -> bool:
        """Whether a test could depend on the change and enter no changed function. `tests` is their text.

        What only serves the changed functions does not count: imports, exports and constants that are new with them."""
        if not self.functions or Counter(self.old.annotations) - Counter(self.new.annotations):
            return self.differs
        had, has = ({function.name for function in side.functions} for side in (self.old, self.new))
        known = words(self.old.text) | words(tests)
        used = words(" ".join(function.node.text() for function in self.functions)) - known
        top = [unit for unit in self.changed if not unit.owner]
        for unit in top:
            defined = [token for token in unit.form if token.isidentifier() and token not in ("const", "let", "var")]
            is_their_constant = unit.depth == 1 and not used.isdisjoint(defined[:1])
            if not (is_import(unit) or is_their_constant or (unit.depth and words(unit.node.text()) & (has - had))):
                return True
        return bool(had - has) or sum(not unit.owner for unit in self.gone) > len(top)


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
        self.has_code = False
        for file in split.diff.changes:
            if file.path not in split.tests:
                self._sort(file)

    def _sort(self, file: ChangedFile) -> None:
        path = file.path
        is_own = not (is_generated(file) or is_installed(path) or _TOOL_SETTINGS.search(path))
        only_exists = file.old is None and not as_text(file.new).strip()
        if not (test_paths.is_code(path) and is_own) or file.new is None or only_exists:
            self.others.append(path)
            return
        self.has_code = True
        source = source_of(file)
        if source and not source.differs:
            return
        if source and source.new.language.probe and not any("<ERROR" in unit.form for unit in source.changed):
            self.sources.append(source)
        else:
            self.unread.append(path)

    @cached_property
    def tests(self) -> list[Source]:
        """The test files that were added or edited."""
        files = (file for file in self.split.diff.changes if file.path in self.split.tests and file.new is not None)
        return list(filter(None, map(source_of, files)))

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
        around = (range(unit.line, unit.node.range().end.line + 2) for unit in function.nesting)
        span = max((span for span in around if len(span) <= MAX_FUNCTION_LINES), key=len, default=range(0))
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
