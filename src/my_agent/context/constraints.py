"""Finding the user's standing instructions in their messages, so that compaction keeps them word for word."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from my_agent.models.messages import estimate_tokens

LONGEST = 500
LASTING, FIRM, LIKELY = 3, 2, 1
_LEAD = 100
"""Characters kept before the matched word, of a sentence that is too long to keep whole."""

_SENTENCE = re.compile(r"(?<=[.!?])(?<!\d\.)(?<!\.[eg]\.)\s+|(?<=[。！？])")
_HEADING = re.compile(r"^#|[:：]\**$")
_ITEM = re.compile(r"[-*+•]\s|\d{1,2}[.)、]")


def _wording(english: str, chinese: str) -> re.Pattern[str]:
    # ASCII, so that an English word counts where it touches a Chinese one.
    return re.compile(rf"\b(?:{english})\b|{chinese}", re.IGNORECASE | re.ASCII)


_WORDING = {
    LASTING: _wording(
        "always|never|from (?:now|here) on|(?:going|moving) forward|in (?:the )?future|for the rest of|throughout"
        "|(?:this|whole|entire) (?:session|conversation)|whenever|every time|at all times|under no circumstances"
        "|no matter what|whatever you do|remember|(?:keep|bear) in mind|constraints?|rules?",
        "始终|永远|一律|以后|今后|往后|从现在|全程|总是|每次|任何时候|无论如何|记住|牢记|约束|规则|约定",
    ),
    FIRM: _wording(
        "must|mustn['’]t|do not|don['’]?t|may not|not allowed|forbidden|prohibited|banned|off[- ]limits"
        "|important|requirements?|conventions?|policy",
        "必须|务必|一定要|禁止|严禁|不要|不得|不许|不准|不允许|不可以|[请切]勿|千万|绝不|绝对|要求|规范",
    ),
    LIKELY: _wording(
        "only|keep|avoid|prefer|make sure|be sure|ensure|should|shouldn['’]t|ha(?:ve|s) to|stick|without"
        "|use|no|stop|leave|stay|refrain|note|(?:answer|reply|respond|write)(?: \\w+){0,2} in",
        "不能|(?<![分区识特级类性个告差])别(?![的人名处])|只能|只[用改]|保持|避免|确保|[请都要使采]用|^用|都要|统一|注意|记得|尽量",
    ),
}
_JUST_ONCE = _wording(
    "this time|for now|for the moment|this once|(?:for|in) this (?:one|case|task|request|change|fix|step)"
    "|instead(?! of)",
    "这次|这一次|本次|暂时|先[别不]|改[用成为]",
)
_CORRECTS = _wording(
    r"(?:no|nope|wait|oops|actually|sorry|wrong|stop)(?=[,.!:])|that['’]?s (?:not|wrong)|not (?:that|like)|i meant"
    "|(?:undo|revert) that",
    "不对|不是|错了|等等|等一下|不[，,]",
)


class Constraint(NamedTuple):
    weight: int
    text: str


def constraints_in(requests: Iterable[str], quoted: Iterable[str] = (), later: Iterable[str] = ()) -> list[Constraint]:
    """The constraints in a message: the analyzer's picks in `quoted`, and those that wording shows.

    What is said `later`, during a run, or as a correction, is about the work in hand unless it says that it lasts.
    """
    found = [Constraint(LASTING, text) for text in quoted]
    for text, corrects in [*((t, _CORRECTS.match(t.lstrip())) for t in requests), *((t, True) for t in later)]:
        found += [c for c in _scan(text) if c.weight == LASTING or not (corrects or _JUST_ONCE.search(c.text))]
    return found


def _scan(message: str) -> Iterator[Constraint]:
    """Find constraints by wording. A list counts as its heading does; pasted code and logs count for little."""
    heading, fenced = 0, False
    for line in filter(None, map(str.strip, message.split("\n"))):
        fenced ^= line.startswith("```")
        listed = heading if _ITEM.match(line) else 0
        found = [_score(sentence, listed) for sentence in _SENTENCE.split(line) if sentence]
        if not listed:
            heading = found[-1].weight if _HEADING.search(line) else 0
        yield from (Constraint(LIKELY if fenced else weight, text) for weight, text in found if weight)


def _score(sentence: str, least: int) -> Constraint:
    for weight, wording in _WORDING.items():
        if word := wording.search(sentence):
            start = max(0, word.start() - _LEAD) if len(sentence) > LONGEST else 0
            return Constraint(max(weight, least), sentence[start : start + LONGEST])
    return Constraint(least, sentence[:LONGEST])


def choose(constraints: Sequence[Constraint], requests: Sequence[str], tokens: int) -> tuple[list[str], list[str]]:
    """What fits in `tokens`, in the order it was said: (constraints, whole requests).

    Firm constraints come first, then the request that opened the session, likely constraints and the latest requests.
    """
    by_weight = sorted(constraints, key=lambda constraint: constraint.weight)[::-1]
    firm = [constraint.text for constraint in by_weight if constraint.weight >= FIRM]
    opening = [request for request in requests[:1] if estimate_tokens(request) <= tokens // 4]
    short = [request for request in requests if len(request) <= 2 * LONGEST or request in opening]
    chosen: set[str] = set()
    for text in (*firm, *opening, *(constraint.text for constraint in by_weight), *reversed(short)):
        if text not in chosen and (cost := estimate_tokens(text) + 1) <= tokens:
            chosen.add(text)
            tokens -= cost
    rules = [text for text in dict.fromkeys(constraint.text for constraint in constraints) if text in chosen]
    return rules, [text for text in dict.fromkeys(short) if text in chosen and text not in rules]
