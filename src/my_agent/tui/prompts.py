"""Approval prompts, plan review and questions: the interface's `Interactor`."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Final

from rich.console import RenderableType
from rich.text import Text
from textual.widget import Widget

from my_agent.app.runtime import Runtime
from my_agent.i18n import display, tr
from my_agent.models.errors import UsageError
from my_agent.models.events import ApprovalRequested
from my_agent.models.plans import Plan
from my_agent.models.tools import Approval, PlanDecision
from my_agent.tui.cards.diff import diff_lines
from my_agent.tui.cards.markdown import Prose
from my_agent.tui.cards.parts import key_hints, marked, safe
from my_agent.tui.cards.plans import step_in_full
from my_agent.tui.editor import edit, plan_from_text, plan_to_text
from my_agent.tui.hotkey_guard import WORDS, HotkeyGuard
from my_agent.tui.widgets.composer import Composer
from my_agent.tui.widgets.prompt_panel import PromptPanel
from my_agent.view.text import one_line, spelled_out

WORD_SECONDS = 5.0


class Prompter:
    """The interface's prompts, one at a time. The input keeps the focus, so typing goes on there."""

    def __init__(self, runtime: Runtime, place: Widget, composer: Composer, changed: Callable[[], None]) -> None:
        self.panel: PromptPanel | None = None
        self._runtime = runtime
        self._place = place
        self._answered = ("", 0.0)
        self._composer = composer
        self._changed = changed
        self._turn = asyncio.Lock()
        self._words: asyncio.Future[str | None] | None = None

    @property
    def awaits_reply(self) -> bool:
        return self._words is not None and not self._words.done()

    def hear(self, words: str | None) -> None:
        """Take the reply to the open prompt. None is Esc."""
        if self._words and not self._words.done():
            self._words.set_result(words)

    def ends_answer(self, text: str) -> bool:
        """Whether this is the rest of a `yes` or `no`, typed so slowly that its first letter has answered."""
        key, at = self._answered
        return time.monotonic() - at < WORD_SECONDS and key + text.lower() in WORDS.get(key, ())

    async def approve(self, request: ApprovalRequested) -> Approval:
        title = tr("Run this check?") if request.for_check else tr("Allow {tool}?", tool=one_line(request.tool))
        keys = {"y": tr("yes")} | ({"a": tr("for this session")} if request.session_covers else {})
        keys |= {"r": tr("for good")} if request.rules else {}
        keys |= {"n": tr("no"), "c": tr("no, and say why")}
        saves = tr("Saves {rules} as allowed in your configuration.", rules=", ".join(request.rules))
        notes = {"a": display(request.session_covers), "r": saves if request.rules else ""}
        async with self._shown(title, _approval_blocks(request), notes) as panel:
            key, comment = await self._choose(panel, keys)
        if key == "r":
            self._runtime.save_allow_rules(request.rules)
        return Approval(choice="once" if key == "y" else "session" if key in "ar" else "no", reason=comment)

    async def review_plan(self, plan: Plan) -> PlanDecision:
        keys = {"y": tr("accept"), "a": tr("accept and allow"), "e": tr("edit"), "c": tr("send back")}
        keys |= {"n": tr("refuse")}
        notes = {"a": tr("Until this run ends, edits in the workspace and the checks above do not ask.")}
        shown, text, problem = plan, "", ""
        while True:
            blocks: list[RenderableType] = [safe(problem, "bad")] if problem else []
            blocks += [safe(shown.goal, "bold")] if shown.goal else []
            blocks += (marked("•", "muted", step_in_full(step)) for step in shown.steps)
            title = tr("Go ahead with this plan?" if shown == plan else "Go ahead with your edited plan?")
            async with self._shown(title, blocks, notes) as panel:
                key, comment = await self._choose(panel, keys)
            if key != "e":
                break
            try:
                text = await edit(self._place.app, text or plan_to_text(plan), "plan.yaml")
                limit, tools = self._runtime.settings.config.planning.max_steps, await self._runtime.tool_names()
                shown, problem = plan_from_text(text, plan.version, limit, tools), ""
            except UsageError as error:
                problem = display(error)
        choice: Final = "accept" if key in "ya" else "revise" if key == "c" else "refuse"
        return PlanDecision(choice=choice, comment=comment, allow=key == "a", edited=None if shown == plan else shown)

    async def answer(self, question: str) -> str | None:
        return await self._put(tr("The agent asks"), question, tr("answer later"), takes_empty=False)

    async def read_line(self, question: str) -> str | None:
        return await self._put(tr("Question"), question, tr("no answer"), takes_empty=True)

    async def _put(self, title: str, question: str, escape: str, takes_empty: bool) -> str | None:
        async with self._shown(title, [Prose(display(question))]) as panel:
            # A draft was begun for something else, and must not become the answer.
            if self._composer.text.strip():
                panel.show_keys(Text(tr("Send your draft (Enter) or clear it (Ctrl+U), then answer."), "muted"))
                await self._composer.emptied()
            self._composer.takes_empty = takes_empty
            return await self._read(panel, key_hints(("Enter", tr("send the answer")), ("Esc", escape)))

    @asynccontextmanager
    async def _shown(
        self, title: str, blocks: Sequence[RenderableType], notes: dict[str, str] | None = None
    ) -> AsyncIterator[PromptPanel]:
        async with self._turn:
            self.panel = panel = PromptPanel(title, blocks, notes or {})
            try:
                await self._place.mount(panel)
                self._changed()
                yield panel
            finally:
                self.panel = None
                if self._place.is_attached:
                    panel.remove()
                    self._changed()

    async def _choose(self, panel: PromptPanel, keys: dict[str, str]) -> tuple[str, str]:
        """The key that was chosen, and for `c` the comment."""
        while True:
            panel.show_keys(key_hints(*keys.items()), explained=True)
            if (key := await self._key(keys)) != "c":
                return key, ""
            draft = self._composer.text
            self._composer.set_draft("")
            try:
                comment = await self._read(panel, key_hints(("Enter", tr("send the comment")), ("Esc", tr("back"))))
            finally:
                if self._composer.is_attached:
                    self._composer.set_draft(draft)
            if comment is not None:
                return key, comment

    async def _key(self, keys: dict[str, str]) -> str:
        pressed: asyncio.Queue[str] = asyncio.Queue()
        guard = HotkeyGuard(self._composer, keys, pressed.put_nowait)
        self._composer.intercept = guard.take
        try:
            self._answered = (await pressed.get(), time.monotonic())
            return self._answered[0]
        finally:
            self._composer.intercept = None
            guard.release()

    async def _read(self, panel: PromptPanel, hints: Text) -> str | None:
        panel.show_keys(hints)
        self._words = asyncio.get_running_loop().create_future()
        self._composer.replying = True
        self._changed()
        try:
            return await self._words
        finally:
            self._words, self._composer.replying, self._composer.takes_empty = None, False, False
            self._changed()


def _approval_blocks(request: ApprovalRequested) -> list[RenderableType]:
    """What the user is asked to approve, uncut, with control characters spelled out."""
    blocks: list[RenderableType] = []
    if request.command is not None:
        lines = spelled_out(request.command).split("\n")
        blocks += (marked(" " if number else "$", "muted", Text(line, "bold")) for number, line in enumerate(lines))
    else:
        blocks.append(Text(spelled_out(request.subject), "bold"))
    if request.reason:
        blocks.append(safe(request.reason, "muted"))
    return [*blocks, *diff_lines(request.diff)] if request.diff else blocks
