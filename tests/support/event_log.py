"""Scripted events, for tests of what is shown."""

import json

from my_agent.models import events as ev
from my_agent.models.messages import Message, Reasoning, Text, ToolCall, Usage
from my_agent.models.plans import Plan, Step
from my_agent.models.states import State
from my_agent.models.tools import Detail, ToolResult


class EventLog:
    def __init__(self, request="Do it.", run_id="r1"):
        self.run_id, self.events, self.state = run_id, [], State.IDLE
        self.add(ev.RunStarted(request=request, workspace="/project", model="m"))

    def add(self, data, **where):
        seq = len(self.events)
        time = f"2026-01-01T00:{seq // 60 % 60:02}:{seq % 60:02}Z"
        self.events.append(ev.Event(self.run_id, seq, time, data.type, data, **where))
        return self.events[-1]

    def enter(self, state, **fields):
        self.add(ev.StateChanged(source=self.state, to=state, **fields))
        self.state = state

    def plan(self, *names):
        self.add(ev.PlanCreated(plan=Plan(steps=tuple(Step(id=name, goal=f"goal of {name}") for name in names))))

    def say(self, text, role="executor", thought="", **where):
        parts = (Reasoning(text=thought), Text(text=text)) if thought else (Text(text=text),)
        usage = Usage(input_tokens=250, cached_tokens=100, output_tokens=10)
        message = Message(role="assistant", parts=parts)
        return self.add(ev.ModelReplied(role=role, message=message, usage=usage, window=1000), **where)

    def start_call(self, name, arguments, **where):
        call = ToolCall(id=f"c{len(self.events)}", name=name, arguments=json.dumps(arguments))
        self.add(ev.ModelReplied(role="executor", message=Message(role="assistant", parts=(call,))), **where)
        self.add(ev.ToolStarted(call_id=call.id, name=name, subject=next(iter(arguments.values()), "")), **where)
        return call.id

    def call(self, name, arguments, text="ok", status="ok", detail=None, **where):
        result = ToolResult(text=text, status=status, detail=detail and Detail(**detail))
        self.add(ev.ToolFinished(call_id=self.start_call(name, arguments, **where), name=name, result=result), **where)

    def finish(self, state=State.COMPLETED, **fields):
        self.enter(state, **fields)
        self.add(ev.RunFinished(state=state, reason=fields.get("reason")))
