from my_agent.models import events as ev
from my_agent.models.states import State
from my_agent.models.tools import Todo, ToolResult
from my_agent.view import items as it
from my_agent.view.transcript import LIVE_OUTPUT_CHARACTERS, Transcript
from tests.support.event_log import EventLog


def folded(*updates, transcript=None):
    transcript = transcript or Transcript()
    for update in updates:
        transcript.apply(update)
    return transcript


def texts(transcript, kind=it.Reply):
    return [item.text for item in transcript.items if isinstance(item, kind)]


def content(item):
    return vars(item) | {"version": 0}


def test_applying_an_update_returns_the_items_that_it_added_or_changed():
    story, transcript = EventLog(), Transcript()
    story.call("read", {"path": "a"})
    (request,), nothing, (call,), (again,) = map(transcript.apply, story.events)
    assert (transcript.items, nothing, again) == ([request, call], [], call)
    (reply,) = transcript.apply(ev.Delta("text", "Hel"))
    assert transcript.apply(story.say("Hello")) == [reply]


def test_a_streamed_reply_ends_as_its_replay_does():
    story = EventLog()
    reply = story.say("Hello there", thought="hm")
    live = folded(story.events[0], ev.Delta("reasoning", "hm"), ev.Delta("text", "Hel"), ev.Delta("text", "lo"))
    assert (texts(live, it.Thought), texts(live)) == (["hm"], ["Hello"])
    live.apply(reply)
    assert list(map(content, live.items)) == list(map(content, folded(*story.events).items))


def test_a_reset_withdraws_only_its_own_stream():
    transcript = folded(ev.Delta("text", "A", step="a"), ev.Delta("text", "B", step="b"), ev.Delta("reset", step="a"))
    assert texts(transcript) == ["B"]


def test_replies_in_json_are_counted_and_not_shown():
    story = EventLog()
    story.say('{"verdict": "PASS"}', role="judge")
    transcript = folded(*story.events, ev.Delta("text", "{", role="planner"))
    assert texts(transcript) == []
    assert (transcript.usage.input_tokens, transcript.context_used) == (250, None)


def test_steps_that_run_together_keep_their_items_together():
    story = EventLog()
    story.plan("a", "b")
    for step in "ab":
        story.add(ev.StepStarted(brief=""), step=step)
    transcript = folded(*story.events, ev.Delta("text", "B1", step="b"), ev.Delta("text", "A1", step="a"))
    folded(story.say("B1", step="b"), story.say("A1", step="a"), story.say("A2", step="a"), transcript=transcript)
    assert [(item.step, getattr(item, "text", "")) for item in transcript.items[2:]] == [
        ("a", ""), ("a", "A1"), ("a", "A2"), ("b", ""), ("b", "B1"),
    ]  # fmt: skip


def test_an_answer_is_under_review_until_the_run_completes():
    story = EventLog()
    story.say("first")
    story.say("second")
    transcript = folded(*story.events)
    assert [item.standing for item in transcript.items[1:]] == ["superseded", "under_review"]
    story.finish()
    folded(*story.events[3:], transcript=transcript)
    assert transcript.items[2].standing is None
    assert transcript.items[3].result.state is State.COMPLETED
    assert transcript.context_used == 0.25


def test_a_run_that_stops_short_leaves_nothing_looking_alive():
    story = EventLog()
    story.say("claim")
    story.start_call("bash", {"command": "sleep 9"})
    transcript = folded(*story.events, ev.Delta("text", "half"))
    story.finish(State.CANCELLED)
    _, claim, call, half, _ = folded(*story.events[-2:], transcript=transcript).items
    assert (claim.standing, call.status, half.standing, half.streaming) == ("unconfirmed", "over", "interrupted", False)


def test_a_subagents_work_is_inside_its_call_and_is_no_candidate():
    story = EventLog()
    task = story.start_call("task", {"prompt": "look"})
    story.call("read", {"path": "a.py"}, parent_call=task)
    story.say("found", role="subagent", parent_call=task)
    story.add(ev.ToolFinished(call_id=task, name="task", result=ToolResult(text="found")))
    _, call = folded(*story.events).items
    read, report = call.children
    assert (read.subject, report.text, report.standing) == ("a.py", "found", None)


def test_live_output_is_kept_within_bounds():
    story = EventLog()
    call = story.start_call("bash", {"command": "yes"})
    transcript = folded(*story.events, ev.Delta("output", "y" * 99_999 + "end", call_id=call))
    assert len(transcript.items[-1].output) == LIVE_OUTPUT_CHARACTERS
    assert transcript.items[-1].output.endswith("end")


def test_todos_outlive_their_run():
    story, todos = EventLog(), (Todo(id="1", text="later"),)
    story.call("todo", {}, detail={"todos": todos})
    assert folded(*story.events, *EventLog(run_id="r2").events).todos == todos


def test_a_run_resumed_from_elsewhere_is_shown_from_its_start():
    story = EventLog("the request")
    story.finish(State.CANCELLED)
    resumed = story.add(ev.RunResumed())
    transcript = folded(resumed, transcript=Transcript(lambda run_id: story.events))
    assert texts(transcript, it.UserMessage) == ["the request"]
    assert transcript.run.seq == resumed.seq


def test_a_resumed_run_ends_an_interrupted_call_on_its_own_card_and_repeats_one_on_a_new_card():
    story = EventLog()
    ended, repeated = story.start_call("bash", {"command": "make"}), story.start_call("read", {"path": "a"})
    story.finish(State.CANCELLED)
    story.add(ev.RunResumed())
    story.add(ev.ToolFinished(call_id=ended, name="bash", result=ToolResult(text="?", status="unknown")))
    story.add(ev.ToolStarted(call_id=repeated, name="read", subject="a"))
    make, first, again = (item for item in folded(*story.events).items if isinstance(item, it.Call))
    assert (make.subject, make.result.status) == ("make", "unknown")
    assert (first.status, again.status, again.arguments) == ("over", "running", '{"path": "a"}')
