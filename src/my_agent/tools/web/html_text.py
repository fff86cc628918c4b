"""HTML to Markdown: headings, lists, links, tables and code.

markdownify recurses, so it fails on deep pages and on a few hundred unclosed `<p>` or `<li>`. html2text is GPL.
"""

import re
import warnings
from contextlib import suppress
from urllib.parse import urljoin

from bs4 import BeautifulSoup, UnusualUsageWarning
from bs4.element import NavigableString, PageElement, Tag

_SKIPPED = {"head", "title", "script", "style", "noscript", "template", "svg", "iframe", "nav", "footer", "select"}
_PARAGRAPHS = ("p", "ul", "ol", "dl", "table", "blockquote", "section", "article", "figure", "hr")
_MARKS = {
    **dict.fromkeys(_PARAGRAPHS, ("\n\n", "\n\n")),
    **dict.fromkeys(("div", "header", "aside", "form", "dt", "dd", "summary", "figcaption"), ("\n", "\n")),
    **{f"h{level}": (f"\n\n{'#' * level} ", "\n\n") for level in range(1, 7)},
    **dict.fromkeys(("td", "th"), (" ", " |")),
    "tr": ("\n|", "\n"),
    "li": ("\n- ", "\n"),
    "br": ("\n", ""),
    "code": ("`", "`"),
}

# Pages that look like XML or a file name are parsed all the same, and the warning would land on the terminal.
warnings.filterwarnings("ignore", category=UnusualUsageWarning)


class _Page:
    """Markdown being written. White space waits for text, so nested blocks leave no run of blank lines."""

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self._gap = ""

    def add(self, text: str) -> None:
        core = text.strip()
        self._widen(text[: len(text) - len(text.lstrip())])
        if core:
            opens_item = self.pieces[-2:] in (["\n", "-"], ["\n\n", "-"]) and not text.startswith("\n")
            self.pieces += [" " if opens_item else self._gap, core]
            self._gap = text[len(text.rstrip()) :]

    def _widen(self, gap: str) -> None:
        self._gap = max(self._gap, gap, key=lambda space: (space.count("\n"), len(space)))


def to_markdown(html: str, url: str) -> str:
    soup = BeautifulSoup(html, "html.parser")
    page = _Page()
    if soup.title:
        page.add(f"Title: {' '.join(soup.title.get_text().split())}\n\n")
    # A stack, since real pages nest deeper than Python recurses. Plain strings on it are closing marks.
    stack: list[PageElement | str] = [soup.find("main") or soup.body or soup]
    while stack:
        node = stack.pop()
        if type(node) is str:
            page.add(node)
        elif type(node) is NavigableString:
            page.add(re.sub(r"\s+", " ", node))
        elif isinstance(node, Tag) and node.name not in _SKIPPED and not node.has_attr("hidden"):
            if node.name == "pre":
                code = node.get_text().replace("\r\n", "\n").strip("\n")
                page.add(f"\n\n```\n{code}\n```\n\n")
            else:
                opening, closing = _marks(node, url)
                stack += [closing, *reversed(node.contents), opening]
    return "".join(page.pieces).strip()


def _marks(tag: Tag, url: str) -> tuple[str, str]:
    if tag.name == "img":
        return f" {tag.get('alt', '')} ", ""
    if tag.name == "p" and tag.parent and tag.parent.name in ("td", "th"):  # A row stays one line.
        return " ", " "
    target = str(tag.get("href", "#"))
    if tag.name == "a" and not target.startswith("#"):
        with suppress(ValueError):
            if (address := urljoin(url, target)).startswith(("http://", "https://")):
                return "[", f"]({address})"
    return _MARKS.get(tag.name, ("", ""))
