from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from my_agent.acp.calls import diff_content, hunks_of, omission
from my_agent.acp.channel import Translator
from my_agent.models.events import Delta, Notice
from my_agent.view.markdown import code, fenced, plain
from my_agent.workspace.diff import MAX_DIFF_CHARS, unified_diff
from tests.support.event_log import EventLog

SHORT_FILES = st.lists(st.sampled_from(["a", "", "-- x", "@@ -1 +1 @@", "\\ y", "[z]"]), max_size=3).map("\n".join)
MARKUP = st.text("ab`*_[]()<>!&;~\\#-+", min_size=1, max_size=20)


def heard(*updates):
    translator = Translator(Path("/"), str)
    return "".join(told.content.text for update in updates for told in translator.tell(update))


@given(SHORT_FILES, SHORT_FILES)
def test_a_short_files_diff_gives_back_both_texts(old, new):
    diff = unified_diff("f", old, new)
    assert [(item.old_text, item.new_text) for item in diff_content("/f", diff)] == [(old, new)] * (old != new)
    assert omission(diff) == ""


def test_distant_changes_are_separate_diffs_and_a_cut_is_named():
    old = "".join(f"{number}\n" for number in range(1, 41))
    hunks = hunks_of(unified_diff("f", old, old.replace("\n5\n", "\nfive\n").replace("30\n", "")))
    assert [hunk.line for hunk in hunks] == [5, 30]
    assert hunks[1].new == "27\n28\n29\n31\n32\n33\n"
    assert "not shown" in omission(unified_diff("f", None, "x" * MAX_DIFF_CHARS))


@given(MARKUP)
def test_outside_text_stays_text_in_markdown(text):
    parser = MarkdownIt().enable("strikethrough")
    for markdown, kind in ((plain(text), "text"), (code(text), "code_inline")):
        assert [(token.type, token.content) for token in parser.parse(markdown)[1].children] == [(kind, text)]
    assert [token.content for token in parser.parse(fenced(f"```\n{text}"))] == [f"```\n{text}\n"]


def test_steps_that_speak_together_are_not_interleaved():
    story = EventLog()
    told = heard(
        story.events[0],
        Delta("text", "One ", step="a"),
        Delta("text", "Uno ", step="b"),
        Notice("A warning."),
        Delta("text", "Eins ", step="c"),
        story.say("Uno dos", step="b"),
        Delta("text", "two", step="a"),
        story.say("One two", step="a"),
        Delta("text", "zwei", step="c"),
        story.say("Eins zwei", step="c"),
    )
    assert told == "One two\n\nUno dos\n\n> A warning.\n\nEins zwei\n\n"


def test_a_reply_that_breaks_off_is_marked_before_the_next_attempt():
    told = heard(Delta("text", "All is w"), Delta("reset"), Delta("text", "It fails."))
    assert told == "All is w\n\n> This reply was interrupted.\n\nIt fails."
