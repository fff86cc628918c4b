"""A role that looks with tools that change nothing, in a history of its own, and then replies with one object."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel

from my_agent.agent import gateway
from my_agent.agent.halt import Halt
from my_agent.agent.pipeline import Pipeline
from my_agent.agent.prompts import prompt
from my_agent.agent.run import Run
from my_agent.agent.structured import constrained, parse
from my_agent.agent.turns import delegate
from my_agent.agent.withholding import Withholding
from my_agent.context.compaction import shown, tokens_of
from my_agent.context.fitting import sections
from my_agent.i18n import msg
from my_agent.models.events import Compaction
from my_agent.models.messages import BYTES_PER_TOKEN, Message, ModelRequest
from my_agent.models.states import Reason
from my_agent.state.threads import Scope
from my_agent.tools.base import Tool

M = TypeVar("M", bound=BaseModel)
T = TypeVar("T")

MAX_LOOKS = 12
MAX_BRIEF_TOKENS = 60_000


class Inquiry(NamedTuple):
    run: Run
    scope: Scope
    system: str
    texts: dict[str, str]
    own: Sequence[Tool[Any]] = ()
    """Tools that this role has besides the reading ones."""

    async def ask(self, shape: type[M], read: Callable[[M], T]) -> T:
        """Ask for an object. If `read` raises ValueError for it, the model is asked again, under a schema."""
        run, thread = self.run, self.run.state.thread(self.scope)
        readers = run.services.tools.file_readers()
        tools = [*(tool for tool in run.services.tools if tool.name in readers), *self.own]
        pipeline = Pipeline(run, self.scope, [t.name for t in tools], delegate, {t.name: t for t in self.own})
        bare = ModelRequest(self.scope.role, self.system, (), tuple(tool.spec for tool in tools))
        problems: list[str] = []

        async def build() -> ModelRequest:
            return constrained(self._filled(bare), shape) if problems else self._filled(bare)

        await pipeline.settle()  # What a resumed run left open.
        while len(problems) <= gateway.MAX_REASKS:
            if (text := thread.answer) is None:
                reply = await gateway.ask(run, self.scope, build)
                await pipeline.settle()
                if reply.calls and thread.turns < MAX_LOOKS:
                    continue
                text = None if reply.calls else reply.text
            try:
                if text is None:
                    raise ValueError("you have looked enough, and must reply now")
                return read(parse(text, shape))
            except ValueError as error:
                problems.append(str(error))
                run.note("reminder", prompt("invalid", error=error), self.scope)
        problem = msg("The {role} gave no usable reply: {problem}.", role=self.scope.role, problem=problems[-1])
        raise Halt(Reason.BAD_REPLY, problem)

    def _filled(self, bare: ModelRequest) -> ModelRequest:
        entries, room = self.run.state.thread(self.scope).entries, self.run.room(self.scope) - gateway.overhead(bare)
        first = Message.user(sections(min(MAX_BRIEF_TOKENS, room * 2 // 3), **self.texts))
        turns = [entry.message for entry in entries]
        if turns and first.tokens + tokens_of(turns) > room:
            each = room * BYTES_PER_TOKEN // 4 // len(turns)
            turns = shown(entries, Compaction(clip=each, made_after=entries[-1].id))
        # Withheld here already, since `constrained` turns results into text that has no key.
        return replace(bare, messages=(first, *Withholding(self.run, self.scope).shown(turns)))
