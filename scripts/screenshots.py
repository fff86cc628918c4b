"""Draw the terminal interface as SVG. The runtime, tools and checks are real; the replies are model-written.

python scripts/screenshots.py                writes docs/images/tui.svg, from the demo
python scripts/screenshots.py --all FOLDER   every scene, at 80×24 and 200×50, in both languages and both themes,
                                             and the HTML report of each run
"""

import argparse
import asyncio
import os
import subprocess
import sys
import tempfile
from contextlib import asynccontextmanager, closing, contextmanager
from dataclasses import replace
from html import escape
from itertools import product
from pathlib import Path
from unittest.mock import patch

from rich.cells import cell_len

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

from my_agent.app.session_choice import SessionChoice  # noqa: E402
from my_agent.cli.demo import banner, demo_settings  # noqa: E402
from my_agent.demo.recorded import recording  # noqa: E402
from my_agent.i18n import set_language, tr  # noqa: E402
from my_agent.models.config import Appearance  # noqa: E402
from my_agent.tui.screens.chat import Launch  # noqa: E402
from my_agent.view.report.page import render_report  # noqa: E402
from tests.support.model import Reply, call  # noqa: E402
from tests.support.project import Project  # noqa: E402
from tests.support.tui import launched, open_chat  # noqa: E402

CELL_WIDTH, CELL_HEIGHT, MARGIN = 9, 18, 12
FONTS = "'DejaVu Sans Mono', Menlo, Consolas, 'Noto Sans Mono CJK SC', monospace"
SIZES, README_SIZE = ((80, 24), (200, 50)), (144, 62)
CHECK = "python -m unittest -q"
DEMO_PROJECT = ROOT / "src/my_agent/demo/project"
SHARES = "    return [cents // people] * people"
LOOSEN = "sum(split_bill(1000, 3)), 1000", "sum(split_bill(1000, 3)), 999"


@contextmanager
def new_project():
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Project(Path(folder))) as project,
        patch.dict(os.environ, project.env, clear=True),
    ):
        yield project


@asynccontextmanager
async def chat(script, request=None, **config):
    """In the demo's project, committed."""
    with new_project() as project:
        project.workspace = project.home / "bill"
        for source in DEMO_PROJECT.glob("*.txt"):
            project.file(source.stem, source.read_text())
        for command in ("init -qb main", "add .", "-c user.name=A -c user.email=a@example.com commit -qm Begin"):
            subprocess.run(["git", *command.split()], cwd=project.workspace, check=True)
        project.script(script, **{"model": "scripted", "workspace": "home/bill"} | config)
        async with open_chat(project, request) as ui:
            yield ui


async def ended(ui):
    await ui.shows(tr("{n} model calls", n=""))
    await ui.idle()


@asynccontextmanager
async def proven():
    with new_project() as project:
        settings = replace(demo_settings(project.home, Appearance()), persist=True)
        launch = Launch(settings, SessionChoice(), recording()["request"], banner=banner(), demo=True)
        async with launched(launch, README_SIZE) as ui:
            await ended(ui)
            yield ui


@asynccontextmanager
async def unproven():
    edit = call("edit", path="bill.py", old_text=SHARES, new_text=f"{SHARES}  # Rounded down.")
    script = {"executor": [edit, tr("A cent is only rounding, so I allowed for it.")]}
    script["judge"] = [{"verdict": "PASS"}]
    async with chat(script, recording()["request"], suites=[CHECK]) as ui:
        await ended(ui)
        yield ui


@asynccontextmanager
async def refuted():
    last_pays = "    return [cents // people] * (people - 1) + [cents // people + cents % people]"
    edits = [
        ("edit", {"path": "bill.py", "old_text": SHARES, "new_text": last_pays}),
        ("edit", {"path": "test_bill.py", "old_text": LOOSEN[0], "new_text": "999, 999"}),
    ]
    script = {"executor": [Reply(calls=edits), tr("Fixed. All three tests pass.")]}
    async with chat(script, recording()["request"], suites=[CHECK], review={"max_check_retries": 0}) as ui:
        await ended(ui)
        yield ui


@asynccontextmanager
async def verify():
    async with chat({}) as ui:
        tests = ui.chat.launch.settings.workspace / "test_bill.py"
        tests.write_text(tests.read_text().replace(*LOOSEN))
        await ui.send("/verify")
        await ui.shows(tr("Next"))
        await ui.idle()
        yield ui


@asynccontextmanager
async def changes():
    async with verify() as ui:
        await ui.send("/diff")
        await ui.until(lambda: ui.app.screen is not ui.chat)
        yield ui


@asynccontextmanager
async def approval():
    async with chat({"executor": [call("bash", command=CHECK)]}, recording()["request"], mode="review") as ui:
        await ui.shows(tr("Allow {tool}?", tool="bash"))
        yield ui


@asynccontextmanager
async def first_run():
    async with chat({}, api_key="ABSENT_API_KEY") as ui:
        await ui.shows(tr("Watch the demo"))
        yield ui


SCENES = (proven, unproven, refuted, verify, changes, approval, first_run)


async def shoot(ui, size, theme, path):
    ui.app.use_theme(theme)
    await ui.pilot.resize_terminal(*size)
    await ui.pilot.pause(0.3)
    path.write_text(svg_of(ui.app), encoding="utf-8")


async def report(ui, path):
    runtime, run = ui.chat.presenter.runtime, ui.chat.presenter.controller.session.state
    if run and run.finished:
        path.write_text(render_report(runtime.store.replay(run.run_id), await runtime.diffs(run)), encoding="utf-8")


def svg_of(app):
    """Textual's own export loads a web font and misplaces wide characters; here each one gets its cells."""
    width, height = app.size.width * CELL_WIDTH + 2 * MARGIN, app.size.height * CELL_HEIGHT + 2 * MARGIN
    ground, shades, words = app.current_theme.background, [], []
    for row, line in enumerate(app.screen._compositor.render_strips()):  # noqa: SLF001
        x, y = MARGIN, MARGIN + row * CELL_HEIGHT
        for text, style, _ in line.simplify():
            ink, paper = (c.get_truecolor().hex if c else ground for c in (style.color, style.bgcolor))
            ink, paper = (paper, ink) if style.reverse else (ink, paper)
            if paper != ground:
                size = f'width="{cell_len(text) * CELL_WIDTH}" height="{CELL_HEIGHT}"'
                shades.append(f'<rect x="{x}" y="{y}" {size} fill="{paper}" shape-rendering="crispEdges"/>')
            places = []
            for character in text:
                places += [] if character == " " else [str(x)]
                x += cell_len(character) * CELL_WIDTH
            if places:
                face = ' font-weight="bold"' * bool(style.bold) + ' font-style="italic"' * bool(style.italic)
                letters = escape(text.replace(" ", ""))
                words.append(f'<text x="{" ".join(places)}" y="{y + 14}" fill="{ink}"{face}>{letters}</text>')
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" '
        f'font-family="{FONTS}" font-size="15">\n<rect width="100%" height="100%" rx="8" fill="{ground}"/>\n'
        + "\n".join(shades + words)
        + "\n</svg>\n"
    )


async def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--all", type=Path, metavar="FOLDER")
    if (folder := parser.parse_args().all) is None:
        async with proven() as ui:
            await shoot(ui, README_SIZE, "dark", ROOT / "docs/images/tui.svg")
        return
    folder.mkdir(parents=True, exist_ok=True)
    for scene, language in product(SCENES, ("en", "zh")):
        set_language(language)
        name = f"{scene.__name__}-{language}"
        async with scene() as ui:
            for size, theme in product(SIZES, ("dark", "light")):
                await shoot(ui, size, theme, folder / f"{name}-{size[0]}-{theme}.svg")
            await report(ui, folder / f"{name}.html")


if __name__ == "__main__":
    asyncio.run(main())
