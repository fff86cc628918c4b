from hypothesis import given, settings
from hypothesis import strategies as st

from my_agent.context.repair import repair
from my_agent.models.messages import Message, Opaque, Reasoning, ToolCall
from my_agent.store.redaction import MARKER

IDS = st.sampled_from(["a", "b"])
TEXTS = st.sampled_from(["Plain.", "Plain.", "Plain.", "", "\x1b[31mRed.", MARKER])
SIGNED = Reasoning(text="Hm.", opaque=Opaque(provider="p", fields={"signature": "s"}))


def calling(id, arguments="{}"):
    return Message(role="assistant", parts=(SIGNED, ToolCall(id=id, name="ls", arguments=arguments)))


TURNS = st.one_of(
    st.builds(lambda id, text: [calling(id), Message.result(id, text)], IDS, TEXTS),
    st.builds(lambda id, arguments: [calling(id, arguments)], IDS, st.sampled_from(["{}", "{"])),
    st.builds(lambda id, text: [Message.result(id, text)], IDS, TEXTS),
    st.builds(lambda make, text: [make(text)], st.sampled_from([Message.user, Message.assistant]), TEXTS),
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(TURNS, max_size=8))
def test_each_call_of_any_history_is_followed_by_its_one_result(turns):
    repaired = repair(message for turn in turns for message in turn)
    waiting = []
    for message in repaired:
        if message.role == "tool":
            assert message.call_id == waiting.pop(0)
        else:
            assert not waiting
            waiting = [call.id for call in message.calls]
    assert not waiting
