"""The status bar: workspace, model, mode and usage."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rich.text import Text
from textual.widget import Widget

from my_agent.i18n import tr
from my_agent.models.messages import Usage
from my_agent.tui.cards.parts import spread
from my_agent.view.text import count, dollars, one_line

CROWDED_CONTEXT = 0.8


@dataclass(frozen=True)
class Facts:
    workspace: str
    mode: str
    model: str = ""
    thinking: str | None = None
    branch: str = ""
    title: str = ""
    usage: Usage | None = None
    context_used: float | None = None


class StatusBar(Widget):
    def __init__(self, facts: Facts) -> None:
        super().__init__()
        self._facts = facts

    def show(self, **changes: Any) -> None:
        if (facts := replace(self._facts, **changes)) != self._facts:
            self._facts = facts
            self.refresh()

    def render(self) -> Text:
        facts, width = self._facts, self.size.width
        model = Text(one_line(facts.model, width // 2), "text")
        if facts.thinking:
            model.append(" · " + tr("thinking {level}", level=facts.thinking), "muted")
        mode = Text(tr("{mode} mode", mode=facts.mode), "bad.bold" if facts.mode == "yolo" else "muted")
        place = self._place(width - model.cell_len - 2)
        return Text("\n").join([spread(place, model, width), spread(self._spending(), mode, width)])

    def _place(self, room: int) -> Text:
        facts = self._facts
        path, home = Path(facts.workspace), Path.home()
        shown = one_line(str("~" / path.relative_to(home) if path.is_relative_to(home) else path), 4000)
        branch = f" ({one_line(facts.branch, 30)})" if facts.branch else ""
        if len(shown + branch) > room:  # A path's end says more than its start.
            shown = "…" + shown[-max(8, room - len(branch) - 1) :]
        title = f" · {one_line(facts.title)}" if facts.title else ""
        return Text.assemble((shown, "muted"), (branch, "teal"), (title, "muted"))

    def _spending(self) -> Text:
        usage, context = self._facts.usage or Usage(), self._facts.context_used
        parts = [Text(f"↑{count(usage.input_tokens)} ↓{count(usage.output_tokens)}")]
        if usage.cost is not None:
            parts.append(Text(dollars(usage.cost)))
        if context is not None:
            style = "warn.bold" if context > CROWDED_CONTEXT else ""
            parts.append(Text(tr("context {share:.0%}", share=context), style))
        if usage.input_tokens:
            parts.append(Text(tr("cache {share:.0%}", share=usage.cached_tokens / usage.input_tokens)))
        return Text(" · ", "muted").join(parts)
