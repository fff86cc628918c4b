"""The card for each kind of item, and the spacing between cards."""

from rich.console import RenderableType

from my_agent.models.tools import ToolResult
from my_agent.tui.cards import calls, evidence, messages, plans
from my_agent.view import items as it


def card_of(item: it.Item, unfolded: bool) -> RenderableType | None:
    match item:
        case it.Item(repeated=True) if not unfolded:
            return None
        case it.UserMessage():
            return messages.request_card(item, unfolded)
        case it.Reply():
            return messages.reply_card(item)
        case it.Thought():
            return messages.thought_card(item, unfolded)
        case it.Compaction():
            return messages.compaction_card(item, unfolded)
        case it.Question():
            return messages.question_card(item)
        case it.Note():
            return messages.note_card(item)
        case it.Call(name="ask_user", result=ToolResult(status="ok")):
            return None  # The question has a card of its own.
        case it.Check(status="waiting"):
            return None  # The prompt shows it.
        case it.Call():
            return calls.call_card(item, _subagent_cards(item, unfolded), unfolded)
        case it.CallDraft():
            return calls.draft_card(item)
        case it.Check():
            return calls.check_card(item, unfolded)
        case it.Comparing():
            return evidence.comparing_card(item, unfolded)
        case it.Found():
            return evidence.finding_card(item, unfolded)
        case it.PlanMade():
            return plans.plan_card(item, unfolded)
        case it.Revision():
            return plans.revision_card(item, unfolded)
        case it.StepAttempt():
            return plans.attempt_card(item)
        case it.Ruling():
            return plans.ruling_card(item)
        case it.Judgement():
            return evidence.review_card(item)
        case it.RunSummary():
            return evidence.summary_card(item.result, unfolded)
    return None


def sits_close(item: it.Item, above: it.Item) -> bool:
    if item.step and item.step == above.step and not isinstance(item, it.StepAttempt):
        return True
    if isinstance(item, it.RunSummary):
        return isinstance(above, it.Judgement)
    work = (it.Call, it.CallDraft, it.Check, it.Comparing, it.Found, it.Thought)
    return isinstance(item, work) and isinstance(above, work)


def _subagent_cards(call: it.Call, unfolded: bool) -> list[RenderableType]:
    if unfolded:
        return [card for child in call.children if (card := card_of(child, unfolded=False))]
    latest = call.children[-calls.SUBAGENT_ITEMS :]
    cards = (messages.gist_card(c) if isinstance(c, it.Reply) else card_of(c, unfolded=False) for c in latest)
    return [card for card in cards if card]
