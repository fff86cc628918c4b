"""A result as the annotations of GitHub Actions, and text that its runner cannot take for a command."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path
from urllib.parse import quote

from my_agent.git.change import GitChange
from my_agent.git.run import Git, GitError
from my_agent.i18n import tr
from my_agent.models.evidence import Finding
from my_agent.models.results import RunResult
from my_agent.proof import test_paths
from my_agent.proof.compare.four_runs import short_name
from my_agent.proof.versions import Version
from my_agent.view import wording
from my_agent.view.text import printable
from my_agent.workspace.walk import project_top

MOST = 10
"""GitHub shows no more annotations of one level for a step."""


def inert(text: str) -> str:
    """Lines for the log. The runner obeys `::` at the start of one and `##[` anywhere, also across invisible marks."""
    return re.sub(r"#(?=[^ -~\n]*\[)", "# ", re.sub(r"(?m)^(?=[^!-~\n]*:)", "| ", text))


class InertLog(io.TextIOWrapper):
    """A stream on which nothing is a command, be it a test's output or the name of a file in a warning."""

    def write(self, text: str) -> int:
        return super().write(inert(text))


def annotations(result: RunResult, root: Path, change: GitChange) -> Iterator[str]:
    """One workflow command for each broken test, finding and gap."""
    proof, folder = result.proof, root.relative_to(project_top(root))

    def command(level: str, path: str | None, line: int, title: str, message: str) -> str:
        place = {"file": (folder / path).as_posix(), "line": str(line)} if path else {}
        named = (f"{name}={_escaped(value, also=':,')}" for name, value in (place | {"title": title}).items())
        return f"::{level} {','.join(named)}::{_escaped(message)}\n"

    for test in (*proof.broken, *proof.failing)[:MOST]:
        title = f"{tr('broken') if test in proof.broken else tr('failing')} {test}"
        yield command("error", *_definition(test, root), title, proof.messages.get(test) or title)
    for finding in [finding for finding in result.findings if not finding.accepted][:MOST]:
        words = f"{printable(finding.detail)}\n--accept {finding.key}"
        yield command("warning", finding.path, _line(finding, root, change), wording.finding_kind(finding), words)
    for gap in proof.gaps[:MOST]:
        yield command("notice", gap.path, gap.line, tr("Not tested"), gap.detail)


def _escaped(text: str, also: str = "") -> str:
    return re.sub(f"[%\n{also}]", lambda found: quote(found[0]), printable(text))


def _definition(test: str, root: Path) -> tuple[str | None, int]:
    """The line that spells a test's name, in the file whose path is most like its id. Few runners report one."""
    hits, words = [], set(re.findall(r"\w+", test))
    with suppress(GitError):
        found = Git(root, root).text("grep", "--untracked", "--no-color", "-InzwF", "-e", short_name(test))
        hits = [(path, int(line)) for path, line in re.findall(r"(?m)^([^\0\n]+)\0(\d+)\0", found)]

    def likeness(hit: tuple[str, int]) -> tuple[int, bool]:
        return len(words.intersection(re.findall(r"\w+", hit[0]))), test_paths.holds_tests(hit[0])

    return max((hit for hit in hits if test_paths.is_code(hit[0])), key=likeness, default=(None, 0))


def _line(finding: Finding, root: Path, change: GitChange) -> int:
    """The first new line that it quotes, or else where its file begins to differ."""
    path = finding.path or ""
    committed = change.old.get(path)
    old, new = (Version(root, files).text(path).split("\n") for files in ({path: committed and committed.data}, {}))
    start = next((n for n, (was, now) in enumerate(zip_longest(old, new)) if was != now), 0)
    quoted = (n for n in range(start, len(new)) if finding.new_lines and finding.new_lines[0] in new[n])
    return min(next(quoted, start) + 1, len(new))
