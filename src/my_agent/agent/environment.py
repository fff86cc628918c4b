"""What the executor is told of its surroundings, so that it spends no turn on finding them out."""

from collections import Counter
from collections.abc import Mapping
from itertools import islice

from my_agent.agent.run import Services
from my_agent.git.run import current_branch
from my_agent.process.browser import what_is_missing
from my_agent.proof.discovery.candidates import how_tests_run
from my_agent.proof.discovery.environment import virtualenv
from my_agent.proof.files import Files
from my_agent.proof.test_paths import is_code
from my_agent.workspace.layout import Layout
from my_agent.workspace.walk import list_files

OUTLINE_LINES = 40
MAX_OUTLINE_FILES = 3000
_PAGES = (".html", ".htm", ".css", ".jsx", ".tsx", ".vue", ".svelte", ".astro", ".erb", ".php")


def news(services: Services, known: Mapping[str, str]) -> dict[str, str]:
    """The facts that differ from `known`. Files change all the time, so they are listed once. It blocks."""
    root = services.layout.root
    environment = virtualenv(Files(root, {}))
    facts = {
        "Branch": current_branch(root),
        "Tests": "; ".join(how_tests_run(root)),
        "Virtualenv": f"not activated, so run {environment}/bin/python" if environment else "",
        "Sandbox": "on" if services.shell.sandboxed else "off",
        "Browser": known.get("Browser") or browser_note(services.layout),
        "User": "can be asked" if services.interactor else "away, so a question ends the run",
    }
    changed = {name: fact or "none" for name, fact in facts.items() if (fact or "none") != known.get(name, "none")}
    return changed if "Files" in known else changed | {"Files": outline(services.layout, OUTLINE_LINES)}


def browser_note(layout: Layout) -> str:
    """How to open a page, for a project that has pages, or no code yet. It blocks."""
    names = [] if (missing := what_is_missing()) else [p.name for p in islice(list_files(layout), MAX_OUTLINE_FILES)]
    if missing or (any(map(is_code, names)) and not any(name.endswith(_PAGES) for name in names)):
        return ""
    usage = "bash command or check `page[KEYS]: FILE|localhost URL` gives errors, text, screenshot."
    return f"{usage} KEYS: abc<up><left><enter><wait><click CSS><see TEXT>"


def outline(layout: Layout, lines: int) -> str:
    """Files by name, with folders folded to counts from the deepest level at which they fit in `lines`."""
    paths = [path.relative_to(layout.root).parts for path in islice(list_files(layout), MAX_OUTLINE_FILES)]
    if not paths:
        return "(empty)"
    for depth in (99, 4, 3, 2, 1):
        counts = Counter("/".join(parts[:depth]) + ("/" if len(parts) > depth else "") for parts in paths)
        if len(counts) <= lines:
            break
    listed = [f"{name} ({count} files)" if name.endswith("/") else name for name, count in sorted(counts.items())]
    more = len(listed) > lines or len(paths) == MAX_OUTLINE_FILES
    return "\n".join([*listed[:lines], "(and more)"] if more else listed)
