"""The renames in a change, which a test may follow without being edited."""

import copy
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from my_agent.proof import test_paths
from my_agent.proof.imports import STATEMENT
from my_agent.proof.test_code import is_test_code
from my_agent.proof.versions import Diff, Version

_RENAMED = "\0"
TOKEN = re.compile(r"""\w+|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\S""")
_DEFINES = re.compile(
    r"^[ \t]*(?:(?:export|default|async|pub(?:\(\w+\))?|public|private|protected|static|final|abstract) +)*"
    r"(?:(?:def|class|fn|func|function|struct|type|enum|trait|interface|mod|module|package)\b[^{\n]*"
    r"|(?:const|let|var) +\w+|(?:self\.|this\.|exports\.)\w+(?= *=[^=])"
    r"|(?!if|for|while|switch|catch|else)[\w<>\[\]* ]+\([^;\n]*\)[\w ,:<>]*(?=\s*\{))"
    r"|^\w+(?=(?::[^=\n]+)? *=[^=])",
    re.M,
)
_SIGNATURE = re.compile(r"\b(?:def|function) (?:self\.)?(\w+)(\((?:[^()]|\([^()]*\))*)\)")
_PARAMETER = re.compile(r"[(,]\s*(?:[\w?\\]+ )?\$?(\w+)")
_LISTS_MEMBERS = re.compile(r"(?:\b(?:const|var) \(|\b(?:struct|enum|interface)\b[^{\n]*\{)\n(.*?)^[)}]", re.M | re.S)
_MEMBER = re.compile(r"^[ \t]+(?:(?:pub|readonly) +)?(\w+)", re.M)
_TITLE = re.compile(r"""\b(describe|context|suite|it|test)[( ](["'`]).*?\2""")
_ASSIGNED = re.compile(r"(?m)(?:^[ \t]*|\b(?:if|let|mut|const|var) +)(\w+) *:?=(?!=)")


class Renames:
    """The names that the code and the tests' helpers lost or gained. Pointing a test at another one is no rename."""

    def __init__(self, diff: Diff) -> None:
        self.gone, self.come = set[str](), set[str]()
        source = {path for path in diff.paths if test_paths.is_code(path) and not is_test_code(path, diff)}
        support = [path for path in diff.paths - source if test_paths.is_code(path) and not diff.new.holds_tests(path)]
        for paths in (list(source), support):
            gone, come = _names_only_in(diff.old, diff.new, paths), _names_only_in(diff.new, diff.old, paths)
            if gone and come:  # With nothing gone or nothing come, nothing was renamed.
                self.gone, self.come = self.gone | gone, self.come | come
        self._keywords = {now: was for path in source for was, now in _renamed_parameters(path, diff)}
        self._diff = diff
        self._scripts = [path for path in source if test_paths.language(path) == "javascript" and diff.new.has(path)]

    @property
    def either(self) -> set[str]:
        """The names that went or came, those of parameters too."""
        return self.gone | self.come | {name for (_, now), was in self._keywords.items() for name in (now, was)}

    def are_followed(self, old: str, new: str) -> bool:
        """Whether a test file gives up a name that is gone, or took one from a module that it has moved out of."""
        if not self.gone.isdisjoint(_words(old) - _words(new)):
            return True
        if _words(self.with_old_keywords(new)) - _words(new) & _words(old) - _words(new):
            return True
        # Only in JavaScript is it no error to import what is not there.
        words = {path: (_words(self._diff.old.text(path)), _words(self._diff.new.text(path))) for path in self._scripts}
        arrived = {word for was, has in words.values() for word in has - was}
        for statement in STATEMENT.findall(old):
            moved = arrived.intersection(_words(" ".join(re.findall(r"\{[^}]*", statement))))
            modules = (words[path] for path in words if posixpath.basename(path).partition(".")[0] in statement)
            if any(moved.intersection(was - has) for was, has in modules):
                return True
        return False

    def with_old_keywords(self, text: str) -> str:
        """With the old names of parameters, in the calls of their functions. Other functions may still have those."""
        for (function, now), was in self._keywords.items():
            text = re.sub(
                rf"(\b{function}\((?:[^()]|\([^()]*\))*?)(?<![\w.]){now}(?= *[=:](?!=))", rf"\g<1>{was}", text
            )
        return text

    def masked(self, text: str, names: set[str]) -> str:
        """With each of `names` made the same, also inside the name or title of a test."""

        def mask(found: re.Match[str]) -> str:
            word = found[0]
            inside = word.lower().startswith("test") and any(len(n) > 2 and n.lower() in word.lower() for n in names)
            return _RENAMED if word in names else f"test{_RENAMED}" if inside else word

        def mask_title(found: re.Match[str]) -> str:
            return f"{found[1]}({_RENAMED}" if _RENAMED in found[0] else found[0]

        return _TITLE.sub(mask_title, re.sub(r"\w+", mask, text)) if names else text

    def less_names(self, title: str) -> str:
        """What a test's name has besides the names that went or came."""
        for name in sorted(self.either, key=len, reverse=True):
            title = title.lower().replace(name.lower(), "")
        return title.replace("_", "")

    def with_variables(self, old: str, new: str) -> "Renames":
        """Also a test file's own variables, where as many went from it as came."""
        words = set(TOKEN.findall(old)), set(TOKEN.findall(new))
        gone, come = set(_ASSIGNED.findall(old)) - words[1], set(_ASSIGNED.findall(new)) - words[0]
        wider = copy.copy(self)
        if len(gone) == len(come):
            wider.gone, wider.come = self.gone | gone, self.come | come
        return wider

    def explain(self, old: str, new: str, became: dict[str, str]) -> bool:
        """For lines that are the same when masked. `became` holds the file's renames so far, which must not vary."""
        for was, now in zip(*(re.findall(r"\w+", _TITLE.sub("", line)) for line in (old, new)), strict=False):
            renamed = was in self.gone and now in self.come
            if was != now and not (became.setdefault(was, now) == now if renamed else was.lower().startswith("test")):
                return False
        return True


def _words(text: str) -> Counter[str]:
    return Counter(re.findall(r"\w+", text))


def _renamed_parameters(path: str, diff: Diff) -> Iterator[tuple[str, tuple[str, str]]]:
    """Each old name, with its function and the name that now stands in its place."""
    old, new = ({*_SIGNATURE.findall(side.text(path))} for side in (diff.old, diff.new))
    changed = dict(sorted(new - old))
    for function, before in sorted(old - new):
        was, now = (_PARAMETER.findall(re.sub(r"\[.*?\]+", "", each)) for each in (before, changed.get(function, "")))
        if len(was) == len(now):
            pairs = zip(was, now, strict=True)
            yield from ((one, (function, two)) for one, two in pairs if one not in now and two not in was)


def _names_only_in(one: Version, other: Version, paths: Sequence[str]) -> set[str]:
    """Modules count apart from definitions, since a function may share its name with its file."""
    here, there = (
        {name for path in paths if version.has(path) for name in _defined(path, version.text(path))}
        for version in (one, other)
    )
    return {name for _, name in here - there}


def _defined(path: str, text: str) -> set[tuple[str, str]]:
    module = posixpath.basename(re.sub(r"(/(__init__|index|mod))?\.\w+$", "", path))
    headings = " ".join([*_DEFINES.findall(text), *_MEMBER.findall("\n".join(_LISTS_MEMBERS.findall(text)))])
    return {("module", module), *(("name", word) for word in TOKEN.findall(headings) if word.isidentifier())}
