"""The totals that a hand-written test program prints. Many such programs exit with 0 whatever they count."""

import re

from my_agent.proof.runners.results import plain

_LAST_LINES = 6


def _counts(word: str, text: str) -> list[int]:
    """As in `2 tests failed` or `Tests failed: 2`. In `passed 5 failed 0` the 5 counts no failure."""
    pattern = rf"(?<![\w.])(\d{{1,9}}) (?:tests? )?{word}\b(?! *[:=]| +0\b)|(?<!expected )\b{word} *[:=] *(\d{{1,9}})"
    return [int(before or after) for before, after in re.findall(pattern, text, re.I)]


def counts_a_failure(output: str) -> bool:
    """Whether it ends by counting both passes and failures, and the failures are not none."""
    ending = "\n".join(re.sub(r"\n\[The output was .*", "", plain(output)).strip().splitlines()[-_LAST_LINES:])
    failures = _counts("fail(?:ed|ures?)", ending)
    return bool(_counts("pass(?:ed|es)", ending) and failures and failures[-1])
