"""The web pages of a change: which of them a check loaded, and whether the others start without an error."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Collection, Sequence
from posixpath import basename
from typing import NamedTuple

from my_agent.i18n import msg
from my_agent.models.evidence import Gap
from my_agent.proof import test_paths
from my_agent.proof.compare.outcome import CheckOutcome
from my_agent.proof.reach.changed import ChangedCode
from my_agent.proof.words import one_line

Opener = Callable[[str], Awaitable[CheckOutcome]]
_MOST_OPENED = 5
_PAGES, _SCRIPTS = (".html", ".htm"), (".js", ".mjs")
_SCRIPT_NAME = re.compile(r"""(?:<script[^>]*\ssrc=|\b(?:from|import)[ (]*['"])[^\s>]*?([\w.-]+\.m?js)\b""")
_TEMPLATE = re.compile(r"\{%|<%|\{\{\s*[\w.#]+\s*(\}\}|[|(])")
_NEEDS_A_SERVER = re.compile(r"^Did not load: (http|.*\(script)|Failed to (resolve|load) module", re.MULTILINE)


class Page(NamedTuple):
    path: str
    gap: Gap | None
    """None if code names the page, so that a test may load it, or if only a script that it loads has changed."""
    may_crash: bool
    """It failed as it opened, or changed and was never opened. No test can prove such work, but for a template."""
    is_unseen: bool = False
    """No browser has been seen to load it, so it may crash for all that is known."""


def loaded_by(outcome: CheckOutcome, paths: Collection[str]) -> list[str]:
    """Those of the files that a `page:` check loaded. A server's folder is not known, so it goes by the path's end."""
    names = re.findall(r"^Loaded: /(.+)", _report(outcome), re.MULTILINE)
    return [p for name in names for p in ([name] if name in paths else paths) if f"/{p}".endswith(f"/{name}")]


async def unloaded(code: ChangedCode, checks: Sequence[CheckOutcome], open_page: Opener | None) -> list[Page]:
    """The pages with a changed script that none of these checks loaded. The first few are opened now."""
    project, found = code.split.diff.new, list[Page]()
    pages = await asyncio.to_thread(_with_changed_scripts, code)
    loaded = {path for outcome in checks for path in loaded_by(outcome, {*pages, *code.others})}
    for number, path in enumerate(path for path in pages if path not in loaded):
        text, is_fixture = project.text(path), test_paths.is_fixture(path)
        may_open = not is_fixture and not _TEMPLATE.search(text)
        outcome = await open_page(path) if open_page and may_open and number < _MOST_OPENED else CheckOutcome(None)
        is_known = bool(loaded_by(outcome, [path])) and not _NEEDS_A_SERVER.search(_report(outcome))
        line = text.count("\n", 0, text.lower().index("<script")) + 1
        if is_known and (error := re.search(r"^Uncaught (.*)", _report(outcome), re.MULTILINE)):
            words = msg("this page fails as it loads: {error}", error=one_line(error[1], 200))
            found.append(Page(path, Gap(path=path, line=line, kind="not_loaded", detail=words), may_crash=True))
        elif path in code.others or not (is_known or is_fixture):
            naming = (basename(path) in project.text(file) for file in project.files if test_paths.is_code(file))
            is_named = is_fixture or path not in code.others or await asyncio.to_thread(any, naming)
            gap = Gap(path=path, line=line, kind="not_loaded", detail=msg("no test loads this file"))
            is_unseen = is_named and not (is_known or is_fixture)
            may_crash = not is_known and (not is_named or (may_open and path in code.others))
            found.append(Page(path, None if is_named else gap, may_crash, is_unseen))
    return found


def _with_changed_scripts(code: ChangedCode) -> list[str]:
    project = code.split.diff.new
    changed = [path for path in code.others if path.endswith(_PAGES) and "<script" in project.text(path).lower()]
    reached = {basename(source.path) for source in code.sources if source.path.endswith(_SCRIPTS)}
    others = [path for path in project.files if reached and path.endswith(_PAGES) and path not in changed]
    modules = [path for path in project.files if others and path.endswith(_SCRIPTS)]
    loads = {path: set(_SCRIPT_NAME.findall(project.text(path))) for path in (*others, *modules)}
    while importers := {basename(path) for path in modules if loads[path] & reached} - reached:
        reached |= importers
    return changed + [path for path in others if loads[path] & reached]


def _report(outcome: CheckOutcome) -> str:
    return outcome.output.partition("\nText:")[0]
