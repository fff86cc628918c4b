"""What files import, as far as their text tells."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable

from my_agent.proof.files import Files

STATEMENT = re.compile(
    r"^[ \t]*(?:import *\([^)]*\)|import\b[^;\"'(]*?[\"'][^\"'\n]+[\"'];?|import +(?:static +)?[\w.*]+;?"
    r"|(?:pub +)?use +[^;]+;|using +[\w. ]+;|package +[\w.]+;?|#include *[<\"].*[>\"]"
    r"|(?:const|let|var) +(?:\w+|\{[^}]*\}) *= *require\([^)]*\)[\w.]*;?"
    r"|require(?:_relative|_once)?[ (]+[\"'](?!.*autorun).*)[ \t]*$",
    re.M,
)
_IN_PYTHON = re.compile(r"(?m)^[ \t]*(?:from +[\w.]+ +)?import +(?:\([^)]*\)|.*)")
_IMPORTED = re.compile(r"\b(?:import|require(?:_relative|_once)?|from)\b(.*)")


def imports_of(path: str, text: str) -> str:
    """Its statements that import."""
    return "\n".join((_IN_PYTHON if path.endswith(".py") else STATEMENT).findall(text))


def imported_words(project: Files, paths: Iterable[str]) -> set[str]:
    """The words of these files' imports, less the names that they give to what they import."""
    return {word for path in paths for word in re.findall(r"(?<! as )\b\w+", imports_of(path, project.text(path)))}


def may_import(texts: Iterable[str]) -> set[str]:
    """The words that follow any mention of importing, in any language and wherever it stands."""
    return {word for text in texts for names in _IMPORTED.findall(text) for word in re.findall(r"\w+", names)}


def module_names(paths: Iterable[str]) -> set[str]:
    """The words by which these files may be imported."""
    return {word for path in paths for word in re.findall(r"\w+", posixpath.splitext(path)[0])}


def loading(path: str, package: str) -> re.Pattern[str]:
    """A statement that plainly imports this file of a package."""
    module = posixpath.splitext(posixpath.relpath(path, package))[0]
    name = r"(?:[./\\]| import [\w, ]*?\b)".join(map(re.escape, module.split("/")))
    return re.compile(
        rf"(?m)^ *(?:(?:from|import) [\w., ]*|use [\w\\]*)\b{name}\b(?!.*[\"'])"
        rf"|\b(?:from|import|require\w*)[ (]+[\"'][\w./@~-]*\b{name}(?:\.\w+)?[\"']"
    )


def users_of(path: str, project: Files, paths: Iterable[str]) -> list[str]:
    """Those of these files that import this one, or reach into it by its name, which may be its folder's."""
    module = re.sub(r"/(__init__|index|mod|lib|[^/]*(?=\.go$))\.\w+$", "", path)
    name = "_?".join(map(re.escape, posixpath.basename(module).partition(".")[0].split("_")))
    loads = re.compile(
        rf"(?i)\b(import|require\w*|from|use|include|extends|new)\b.{{0,200}}\b{name}\b|\b{name}(\.|::)\w"
    )
    folder = posixpath.dirname(path) if module != path or path.endswith(".go") else None
    users = (other for other in paths if posixpath.dirname(other) == folder or loads.search(project.text(other)))
    return [other for other in users if other != path]


class Imports:
    """What some files import."""

    def __init__(self, project: Files, paths: Iterable[str]) -> None:
        self._by_word: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for path in paths:
            for names in _IMPORTED.findall(project.text(path)):
                for word in set(re.findall(r"\w+", names)):
                    self._by_word[word].append((path, names))

    def include(self, path: str) -> bool:
        """Going by the file's name alone, and in doubt they do."""
        stem = re.sub(r"\.\w+$", "", posixpath.basename(path))
        lines = min((self._by_word[word] for word in re.findall(r"\w+", stem)), key=len, default=[])
        return any(other != path and re.search(rf"\b{re.escape(stem)}\b", names) for other, names in lines)
