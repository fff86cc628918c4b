"""A diff made fit for the judge: whole changed functions, and only a summary of generated files."""

import posixpath
import re

from my_agent.proof import test_paths
from my_agent.proof.edits import indent
from my_agent.proof.files import as_text
from my_agent.proof.versions import ChangedFile
from my_agent.workspace.diff import CONTEXT, differences

MAX_FUNCTION_LINES = 300
_GENERATED_NAME = re.compile(
    r".*(\.lock|\.lockb|\.lockfile|-lock\.(json|yaml)|\.lock\.json|\.min\.(js|css)|\.(js|css)\.map|_pb2\.pyi?|\.pb\.go)"
    r"|go\.sum|npm-shrinkwrap\.json|pylock\..*toml"
)
_GENERATED_MARK = re.compile(r"@generated|Code generated .* DO NOT EDIT|(?i:auto-?generated.*do not (edit|modify))")
_FUNCTION = re.compile(
    r"\s*(?!(?:if|for|while|switch|catch|else|elif|with|try|match|return|do)\b)"
    r"(?:.*\b(?:def|fn|func|function|sub)\b|.*=>\s*\{$|[\w<>\[\]*&:,. ]+\(.*(?:\)[^;=]*\{|[,(])$|\w[\w *]*\(.*\)$)"
)


def is_generated(change: ChangedFile) -> bool:
    """A header counts only if it was there before, since the change could add one to hide its work."""
    heading = as_text(change.old and change.old[:1000])
    return bool(_GENERATED_NAME.fullmatch(posixpath.basename(change.path)) or _GENERATED_MARK.search(heading))


def summary(change: ChangedFile) -> str:
    old, new = (set(as_text(data).split("\n")) for data in (change.old, change.new))
    return f"{change.path}: {len(new - old):,} distinct lines added and {len(old - new):,} removed"


def whole_functions(change: ChangedFile) -> str:
    """As they are now, each that holds a change and is longer than the diff shows."""
    if change.old is None or change.new is None or not test_paths.is_code(change.path):
        return ""
    lines = as_text(change.new).split("\n")
    spans: dict[tuple[int, int], None] = {}
    for gone, place in differences(as_text(change.old).split("\n"), lines):
        # A diff may start an insertion at the closing lines of the function before it.
        while gone.start == gone.stop and place.stop < len(lines) and lines[place.start] == lines[place.stop]:
            place = slice(place.start + 1, place.stop + 1)
        for index in (place.start, max(place.start, place.stop - 1)):
            span = _function_around(lines, min(index, len(lines) - 1))
            if span and (span[0] < place.start - CONTEXT or span[1] > place.stop + CONTEXT):
                spans[span] = None
    return "\n\n".join(f"{change.path}:{start + 1}\n" + "\n".join(lines[start:stop]) for start, stop in spans)


def _function_around(lines: list[str], index: int) -> tuple[int, int] | None:
    """By indentation, which serves every language. Of nested functions, the outermost that is not too long."""
    span, depth = None, float("inf")
    for start in range(index, max(-1, index - MAX_FUNCTION_LINES), -1):
        line = lines[start]
        if _is_continuation(line) or indent(line) >= depth:
            continue
        depth = indent(line)
        if _FUNCTION.match(line) and (stop := _end(lines, start)) - start <= MAX_FUNCTION_LINES and stop > index:
            span = start, stop
    return span


def _is_continuation(line: str) -> bool:
    return line.strip() in ("", "{") or line.lstrip().startswith((")", "#"))


def _end(lines: list[str], start: int) -> int:
    stop = start + 1
    for index in range(start + 1, min(len(lines), start + MAX_FUNCTION_LINES + 2)):
        line = lines[index]
        if indent(line) > indent(lines[start]) and line.strip():
            stop = index + 1
        elif not _is_continuation(line):
            return index + 1 if re.match(r"\s*(\}|end\b)", line) else stop
    return stop
