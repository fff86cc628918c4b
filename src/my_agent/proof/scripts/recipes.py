"""Makefiles and justfiles, read far enough to tell what a target runs."""

import re
from dataclasses import dataclass, field

RECIPE_FILES = {"make": ("GNUmakefile", "makefile", "Makefile"), "just": ("justfile", "Justfile", ".justfile")}
_ASSIGNMENT = re.compile(r"(?:(export|override)\s+)?([\w.]+)\s*([:?+!]*=)\s*(.*)")
_RULE = re.compile(r"([^:=#]+?)\s*::?(?!=)([^;]*)(?:;(.*))?")
_REFERENCE = re.compile(r"(?<!\$)\$[({]([\w.]+)[)}]|\{\{\s*(\w+)\s*\}\}")
_CONDITION = re.compile(r"(ifn?eq|ifn?def|else)\b")
_GOVERNING = re.compile(r"SHELL|\.SHELLFLAGS|MAKEFLAGS|PATH|PYTEST_\w+|PYTHON[A-Z]+|NODE_OPTIONS|GOFLAGS")
_MAX_EXPANSIONS = 6
_MAX_LINE = 20_000


@dataclass
class MakeRule:
    needs: list[str] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)


class Recipes:
    def __init__(self, text: str) -> None:
        self.rules: dict[str, MakeRule] = {}
        self.settings: list[str] = []
        """Lines that bear on how every recipe runs."""
        self._variables = {"MAKE": "make"}
        self._current: list[MakeRule] = []
        self._conditions: list[str] = []
        self._defining: str | None = None
        for line in text.replace("\\\n", " ").split("\n"):
            if line.strip() and not line.strip().startswith("#"):
                self._read(line)

    def _read(self, line: str) -> None:
        bare = line.split(" #")[0].strip()
        if self._defining:
            self._variables[self._defining] += "" if bare == "endef" else bare + "\n"
            self._defining = None if bare == "endef" else self._defining
        elif line[0] in "\t " and self._current:
            self._add(line.strip())
        elif bare.startswith("define "):
            self._defining = bare.split()[1]
            self._variables[self._defining] = ""
        elif _CONDITION.match(bare):
            self._conditions.append(bare)
        elif bare == "endif":
            while self._conditions and self._conditions.pop().startswith("else"):
                pass
        elif assignment := _ASSIGNMENT.fullmatch(bare):
            self._assign(*assignment.groups())
        elif bare.startswith((".IGNORE", ".ONESHELL", "set ")):
            self.settings.append(bare)
        elif rule := _RULE.fullmatch(bare):
            self._current = [self.rules.setdefault(name, MakeRule()) for name in self.expand(rule[1]).split()]
            if "=" in rule[2]:
                self._add(rule[2].strip())
                return
            for target in self._current:
                target.needs += self.expand(rule[2]).split()
            if rule[3] is not None:
                self._add(rule[3].strip())

    def _add(self, line: str) -> None:
        for rule in self._current:
            rule.lines += [*self._conditions, line]

    def _assign(self, keyword: str | None, name: str, operator: str, value: str) -> None:
        self._current = []
        if _GOVERNING.fullmatch(name) or keyword == "export":
            self.settings.append(f"{name} = {value}")
        if name in self._variables and (operator == "+=" or self._conditions):
            self._variables[name] += " " + value
        elif operator != "?=" or name not in self._variables:
            self._variables[name] = value

    def expand(self, line: str) -> str:
        for _ in range(_MAX_EXPANSIONS):
            line = _REFERENCE.sub(lambda m: self._variables.get(m[1] or m[2], m[0]), line)[:_MAX_LINE]
        return line

    @property
    def default(self) -> list[str]:
        return self._variables.get(".DEFAULT_GOAL", "").split() or [n for n in self.rules if n[0] != "."][:1]

    def is_phony(self, target: str) -> bool:
        return target in self.rules.get(".PHONY", MakeRule()).needs
