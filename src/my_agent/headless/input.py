"""Input for the plain chat: reading lines, approvals and questions."""

import asyncio
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

from my_agent.i18n import display, msg, tr
from my_agent.models.errors import UsageError
from my_agent.models.events import ApprovalRequested
from my_agent.models.messages import MAX_REQUEST_BYTES
from my_agent.models.plans import Plan
from my_agent.models.tools import Approval, PlanDecision
from my_agent.permissions.consent import YES
from my_agent.view.text import spelled_out
from my_agent.workspace.text import decode

ALWAYS = ("a", "always")
NO = ("", "n", "no", "否")


class Lines:
    """The lines of stdin. One stays next until it is taken, so a reader that is cancelled loses nothing."""

    def __init__(self) -> None:
        # Not sys.stdin itself: a thread that is blocked on it would hold up the interpreter's exit.
        self._file = open(sys.stdin.fileno(), "rb", closefd=False)  # noqa: SIM115
        self.typed = self._file.isatty()
        self._next: asyncio.Future[bytes] | None = None

    @property
    def waiting(self) -> bool:
        return self._next is not None and self._next.done()

    async def peek(self) -> bytes:
        """The next line, without taking it. Empty at the end of the input."""
        if self._next is None:
            loop = asyncio.get_running_loop()
            self._next = future = loop.create_future()
            threading.Thread(target=self._read, args=(loop, future), daemon=True).start()
        return await asyncio.shield(self._next)

    async def take(self) -> str | None:
        if not (data := await self.peek()):
            return None
        self._next = None
        if len(data) > MAX_REQUEST_BYTES:
            raise UsageError(msg("A message holds at most {n:,} bytes. Attach a file with @path.", n=MAX_REQUEST_BYTES))
        # A terminal that rubs out half a character must not end the chat; a script in another encoding should.
        text = data.decode(sys.stdin.encoding, "replace") if self.typed else decode(data, "The input")
        return text.replace("\\\n", "\n").rstrip("\n")

    def _read(self, loop: asyncio.AbstractEventLoop, future: asyncio.Future[bytes]) -> None:
        data = bytearray()
        with suppress(OSError):  # The terminal has gone, which ends the input.
            while line := self._file.readline(MAX_REQUEST_BYTES + 1 - len(data)):
                data += line
                if not line.endswith((b"\\\n", b"\\\r\n")):
                    break
        with suppress(RuntimeError):  # The chat has ended.
            loop.call_soon_threadsafe(future.set_result, bytes(data))


class Keyboard:
    """The chat's `Interactor`."""

    def __init__(self, lines: Lines, say: Callable[[str], None], save: Callable[[Sequence[str]], None]) -> None:
        self.asking = asyncio.Lock()
        self._lines = lines
        self._say, self._save = say, save

    async def approve(self, request: ApprovalRequested) -> Approval:
        parts = (request.command or request.subject, request.diff, display(request.reason))
        what = spelled_out("\n".join(filter(None, parts)))
        title = tr("Run this check?") if request.for_check else tr("Approval needed for {tool}:", tool=request.tool)
        keys = tr("Allow it? y = once, n = no, or type why not")
        if covers := request.session_covers:
            keys = f"a: {display(covers)}\n" + tr("Allow it? y = once, a = for this session, n = no, or type why not")
        if rules := ", ".join(request.rules):
            keys = "r: " + tr("Saves {rules} as allowed in your configuration.", rules=rules) + f"\n{keys}"
        reply = await self._ask(f"{title}\n{what}\n{keys}") or ""
        if rules and reply.lower() == "r":
            self._save(request.rules)
            return Approval(choice="session")
        if reply.lower() in YES + ALWAYS:
            return Approval(choice="once" if reply.lower() in YES else "session")
        return Approval(choice="no", reason="" if reply.lower() in NO else reply)

    async def answer(self, question: str) -> str | None:
        return await self._ask(tr("Question: {question}", question=question)) or None

    async def read_line(self, question: str) -> str | None:
        return await self._ask(question)

    async def review_plan(self, plan: Plan) -> PlanDecision:
        lines = [tr("Plan, version {version}: {goal}", version=plan.version, goal=plan.goal)]
        for number, step in enumerate(plan.steps, 1):
            lines += [f"{number}. {step.goal}", *(f"   $ {spelled_out(check)}" for check in step.checks)]
        lines.append(tr("Go ahead? y = yes, a = yes, and allow its edits and checks, n = no, or type what to change"))
        reply = ""
        while reply == "":  # A stray Enter must not throw a plan away.
            reply = asked if (asked := await self._ask("\n".join(lines))) is not None else "n"
        if reply.lower() in ALWAYS:
            return PlanDecision(choice="accept", allow=True)
        if reply.lower() in YES + NO:
            return PlanDecision(choice="accept" if reply.lower() in YES else "refuse")
        return PlanDecision(choice="revise", comment=reply)

    async def _ask(self, prompt: str) -> str | None:
        """The reply to a prompt. None at the end of the input, and for `/exit`, which is left for the chat."""
        async with self.asking:
            self._say(prompt)
            if (await self._lines.peek()).strip() in (b"/exit", b"/quit"):
                return None
            reply = await self._lines.take()
        return reply and reply.strip()
