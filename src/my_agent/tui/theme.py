"""The colours. Text is styled by the names given here, and never by a colour of its own."""

from dataclasses import dataclass, replace

from rich.theme import Theme as TextStyles
from textual.theme import BUILTIN_THEMES, Theme


@dataclass(frozen=True)
class Palette:
    background: str
    surface: str
    text: str
    muted: str
    faint: str
    accent: str
    violet: str
    teal: str
    good: str
    warn: str
    bad: str
    added: tuple[str, str]
    """The backgrounds of a line and of its changed words."""
    removed: tuple[str, str]


PALETTES = {
    "dark": Palette(
        background="#16181d",
        surface="#22262e",
        text="#d9dce3",
        muted="#9299a7",
        faint="#4d5462",
        accent="#7dacf8",
        violet="#c29df2",
        teal="#6cc9c5",
        good="#83cd8f",
        warn="#e5b967",
        bad="#f2868b",
        added=("#1a2c22", "#285c39"),
        removed=("#342024", "#743139"),
    ),
    "light": Palette(
        background="#fcfcfa",
        surface="#eceef1",
        text="#23272f",
        muted="#5d6573",
        faint="#b3b9c4",
        accent="#1d5fc8",
        violet="#7a3fc0",
        teal="#0c7370",
        good="#1c7433",
        warn="#8c5c00",
        bad="#bd2530",
        added=("#e3f6e7", "#a9e5b7"),
        removed=("#fdeaea", "#f8b9bc"),
    ),
}


_SHADES_OF_256 = {
    "dark": ("#1c1c1c", "#303030", ("#005f00", "#008700"), ("#5f0000", "#870000")),
    "light": ("#ffffff", "#eeeeee", ("#d7ffd7", "#87d787"), ("#ffd7d7", "#ffafaf")),
}


def _palette(name: str, true_colour: bool) -> Palette:
    """A theme's colours. With only 256, faint shades are picked by hand, or they would turn black or grey."""
    if true_colour:
        return PALETTES[name]
    background, surface, added, removed = _SHADES_OF_256[name]
    return replace(PALETTES[name], background=background, surface=surface, added=added, removed=removed)


def widget_theme(name: str, *, colour: bool, true_colour: bool = True) -> Theme:
    palette = _palette(name, true_colour)
    if not colour:
        return BUILTIN_THEMES[f"ansi-{name}"]
    return Theme(
        name=f"my-agent-{name}",
        dark=name == "dark",
        primary=palette.accent,
        secondary=palette.faint,
        warning=palette.warn,
        error=palette.bad,
        success=palette.good,
        foreground=palette.text,
        background=palette.background,
        surface=palette.surface,
        panel=palette.surface,
    )


def text_styles(name: str, *, colour: bool, true_colour: bool = True) -> TextStyles:
    p = _palette(name, true_colour)
    plain = ("text", "muted", "faint", "accent", "violet", "teal", "good", "warn", "bad")
    return TextStyles(
        {
            **{style: getattr(p, style) for style in plain},
            **{f"{style}.bold": f"bold {getattr(p, style)}" for style in plain},
            "thought": f"italic {p.muted}",
            "shaded": f"on {p.surface}",
            "chosen": f"bold {p.accent} on {p.surface}",
            "added": f"on {p.added[0]}",
            "added.word": f"bold on {p.added[1]}" if colour else "reverse",
            "removed": f"on {p.removed[0]}",
            "removed.word": f"bold on {p.removed[1]}" if colour else "reverse",
            **{f"markdown.h{level}": f"bold {p.accent}" for level in range(1, 7)},
            "markdown.code": p.teal,
            "markdown.code_block": "none",
            "markdown.block_quote": p.muted,
            "markdown.hr": p.faint,
            "markdown.item.bullet": p.accent,
            "markdown.item.number": p.accent,
            "markdown.link": p.accent,
            "markdown.link_url": f"underline {p.muted}",
            "markdown.table.border": p.faint,
            "markdown.table.header": "bold",
        }
    )
