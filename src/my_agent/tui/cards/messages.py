"""Cards for messages, thinking, questions and notes."""

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from my_agent.i18n import tr
from my_agent.tui.cards.markdown import Prose
from my_agent.tui.cards.parts import Spread, excerpt, marked, ruled, safe
from my_agent.view import wording
from my_agent.view.items import Compaction, Note, Question, Reply, Thought, UserMessage
from my_agent.view.text import one_line

REQUEST_LINES = 8
STREAMED_THOUGHT_CHARACTERS = 2000


def request_card(message: UserMessage, unfolded: bool) -> RenderableType:
    text = excerpt(message.text, "", lines=REQUEST_LINES, unfolded=unfolded)
    label = {"steer": tr("steering") + " ›", "answer": tr("answer") + " ›"}.get(message.kind, "›")
    return Padding(marked(label, "accent.bold", text), 0, style="shaded")


def reply_card(reply: Reply) -> RenderableType:
    if reply.standing is None:
        return marked(" ", "", Prose(reply.text))
    mark, style, words = {
        "under_review": ("○", "warn", tr("This answer is under review.")),
        "superseded": ("↻", "muted", tr("A later answer replaces this one.")),
        "unconfirmed": ("!", "warn", tr("This answer is not confirmed.")),
        "interrupted": ("■", "muted", tr("This reply was interrupted.")),
    }[reply.standing]
    return Group(marked(" ", "", Prose(reply.text)), marked(mark, style, Text(words, style)))


def thought_card(thought: Thought, unfolded: bool) -> RenderableType:
    title = Text(tr("Thinking…") if thought.streaming else tr("Thought"), "muted.bold")
    if unfolded:
        cut = thought.streaming and len(thought.text) > STREAMED_THOUGHT_CHARACTERS
        text = "…" + thought.text[-STREAMED_THOUGHT_CHARACTERS:] if cut else thought.text
        return marked("▾", "muted", Group(title, ruled(safe(text, "thought"))))
    # While it streams, the latest sentence shows that something is happening.
    gist = thought.text.rstrip()[-400:].rpartition("\n")[2] if thought.streaming else thought.text
    return marked("▸", "muted", Spread(Text.assemble(title, " ", (one_line(gist), "thought"))))


def compaction_card(item: Compaction, unfolded: bool) -> RenderableType:
    done = item.compacted
    title = Text.assemble((tr("Compaction"), "teal.bold"), (f" {wording.compaction(done)}", "muted"))
    if unfolded and done.compaction.digest:
        return marked("▾", "teal", Group(title, ruled(safe(done.compaction.digest, "muted"))))
    return marked("▸", "teal", title)


def question_card(question: Question) -> RenderableType:
    return marked("?", "warn.bold", Prose(question.text))


def note_card(note: Note) -> RenderableType:
    if note.kind == "markdown":
        return marked(" ", "", Prose(note.text))
    marks = {"info": ("·", "muted"), "warning": ("!", "warn"), "error": ("✗", "bad"), "sent_back": ("↻", "warn.bold")}
    mark, style = marks.get(note.kind, (" ", ""))
    return marked(mark, style, excerpt(note.text, style, lines=0, unfolded=True))


def gist_card(reply: Reply) -> RenderableType:
    return Spread(Text(one_line(reply.text)))
