"""Markdown for editors, exports and comments, in which paths, commands and output stay text."""

import re
from collections.abc import Iterable

from my_agent.i18n import tr
from my_agent.models.results import RunResult
from my_agent.view import items as it
from my_agent.view import summary, wording
from my_agent.view.text import one_line, printable, spelled_out

MAX_LINE = 4000
_MARKUP = re.compile(r"[\\`*\[<&~]|(?<![^\W_])_|_(?![^\W_])|^[#>+-]")
# On GitHub these mention a person, link an issue or begin a formula, whatever backslash comes first.
_LIVE_WORD = re.compile(r"(?<![^\s`])([^\s`]*(?:@\w|#\d|GH-\d|\$)[^\s`]*)", re.I)


def plain(text: str) -> str:
    return _escaped(one_line(text, MAX_LINE))


def _escaped(text: str) -> str:
    parts = enumerate(_LIVE_WORD.split(text))
    return "".join(code(part) if n % 2 else _MARKUP.sub(r"\\\g<0>", part) for n, part in parts)


def code(text: str) -> str:
    line = spelled_out(text).replace("\n", "\\n")
    ticks = _ticks(line, 1)
    return f"{ticks} {line} {ticks}" if "`" in line else f"`{line}`"


def fenced(text: str, language: str = "") -> str:
    body = printable(text).rstrip("\n")
    ticks = _ticks(body, 3)
    return f"{ticks}{language}\n{body}\n{ticks}"


def bullets(lines: Iterable[str]) -> str:
    return "\n".join("- " + line.replace("\n", "\n  ") for line in lines)


def note(text: str) -> str:
    return f"> {plain(text)}"


def evidence(lines: Iterable[summary.Line]) -> str:
    return bullets(map(_line, lines))


def run_summary(result: RunResult) -> str:
    """The outcome, and then the evidence for it."""
    mark, _, title = wording.headline(result)
    why = f": {plain(wording.outcome(result).why)}" if wording.has_evidence(result) else ""
    paragraphs = [f"**{mark} {title}**{why}"]
    for label, lines in summary.sections(result).items():
        paragraphs += [f"**{label}**", evidence(lines)]
    if result.files_changed:
        paragraphs.append(tr("Changed: {files}", files=wording.listed(result.files_changed, code)))
    return "\n\n".join(paragraphs)


def judgement(item: it.Judgement) -> str:
    head = f"**{tr('Judge')}: {wording.verdict_status(item).words}** {plain(item.review.summary)}".rstrip()
    return "\n".join(filter(None, (head, bullets(map(plain, summary.review_points(item.review))))))


def _line(line: summary.Line) -> str:
    head = " ".join(filter(None, (line.mark, plain(line.words), line.name and code(line.name))))
    remark = f"({plain(line.remark)})" if line.name and line.remark else plain(line.remark)
    text = " ".join(filter(None, (head, remark)))
    if line.detail:
        text += (" " if text == line.mark else ": ") + _sentence(line.detail)
    changed = "\n".join([*(f"- {old}" for old in line.old), *(f"+ {new}" for new in line.new)])
    return f"{text}\n{fenced(spelled_out(changed), 'diff')}" if changed else text


def _sentence(text: str) -> str:
    """One of our sentences as Markdown, with its names in backticks kept as code."""
    parts = re.split(r"`([^`]+)`", one_line(text, MAX_LINE))
    return "".join(code(part) if n % 2 else _escaped(part) for n, part in enumerate(parts))


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
