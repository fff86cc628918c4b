"""Classifying a provider's errors by their text, since providers disagree about status codes."""

import json
import math
import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from my_agent.i18n import edited, msg
from my_agent.models.endpoints import Endpoint
from my_agent.models.errors import ModelError, ModelFault
from my_agent.models.messages import clean
from my_agent.providers.addresses import shown

_QUOTED_CHARACTERS = 500

# The first match counts. `too many tokens` is no sign of overflow: rate limits say it too.
_PATTERNS: tuple[tuple[ModelFault, str], ...] = (
    (
        "overflow",
        r"maximum context length is|context_length_exceeded|exceeds the context window|prompt is too long"
        r"|input token count.*exceeds the maximum|range of input length should be|prompt exceeds max length"
        r"|\[1261\]|longer than the context length|exceed_context_size|model_context_window_exceeded"
        r"|exceed context limit|maximum model length|request_too_large",
    ),
    (
        "billing",
        r"\[1113\]|余额不足|欠费|insufficient[ _](balance|quota|credits?|funds)|credit balance is too low|arrearage"
        r"|billing_error|billing_hard_limit|spend[ _]limit",
    ),
    ("auth", r"(invalid|incorrect)[ _](x-)?api[ _-]?key|api[ _]key (not valid|expired)|valid api key|authentication_"),
)
_STATUSES: dict[int, ModelFault] = {
    401: "auth",
    402: "billing",
    408: "unavailable",
    409: "unavailable",
    413: "overflow",
    429: "rate_limit",
}
_WINDOW = (
    r"maximum (?:context|model) length (?:is|of) (\d+)|\[n_ctx (\d+)\]|> (\d+) maximum|\d+ \+ \d+ > (\d+)"
    r"|number of tokens allowed \((\d+)\)|input length should be \[1, ?(\d+)\]"
    r"|(?:model token limit:|maximum prompt length is|context length of(?: only)?|exceeds the limit of) (\d+)"
    r"|(?:context|allowed) length \((\d+)|with (\d+) maximum context length"
)
# Looser wordings, which a rate limit may use as well.
_OVERFLOW = (
    r"context[ _](window|length|size).{0,40}(exceed|too small)|context.{0,10}overflow|(prompt|input) (is )?too long"
    r"|(exceed|(greater|longer|larger) than|too (large|long) for).{0,60}context[ _](window|length|size)"
    r"|maximum prompt length|model token limit|reduce the length of the messages|configured context size"
    r"|(prompt|input) (token count|length|tokens).{0,40}exceed|token length exceed|max_new_tokens. must be <="
)
_BAD_SAMPLE = r"tool_use_failed|output_parse_failed|json_validate_failed"
"""Groq could not parse what the model wrote. Another sample usually works."""
_WRONG_PATH = r"Unexpected endpoint or method"
"""LM Studio says this with status 200."""
_BAD_REQUEST = r"roles must alternate|failed to parse grammar|JSON schema conversion failed|image input is not"
"""llama.cpp says these with status 500."""
_REFUSAL = (
    r"\[(invalid_|1301\])|\[\w*(image|_policy|content_filter)|data_?inspection_?failed|content exists risk"
    r"|inappropriate content|considered high risk|flagged"
)
"""Inside a stream there is no status to tell a refusal from an outage."""
_WAIT = r"(?:(?:try again|retry) (?:in|after)|wait(?: for)?) ((?:[\d.]+ ?[hms][a-z]* ?){1,3})"
_SECONDS = {"ms": 0.001, "h": 3600, "m": 60, "s": 1}
_NO_TOOL_CALLING = r"not support tools|enable-auto-tool-choice|tools param requires|support tool use"


def failure(endpoint: Endpoint, url: str, status: int, body: Any, headers: Mapping[str, str]) -> ModelError:
    """The error for a reply with `status`, which is 200 for an error inside a stream."""
    text, code = _read(body)
    text = text.replace(endpoint.key, "[key]") if len(endpoint.key) >= 8 else text
    fault = _classify(status if status != 200 else code, text)
    reason = text[:_QUOTED_CHARACTERS]
    why, advice = reason or msg("no reason given"), _advise(endpoint, fault, status, text, headers)
    if advice:
        why = msg("{why}. {advice}", why=edited(why, lambda words: words.rstrip(".")), advice=advice)
    if status == 200:
        message = msg("{url} reported an error: {why}", url=url, why=why)
    else:
        message = msg("{url} answered {status}: {why}", url=url, status=status, why=why)
    if request_id := headers.get("x-request-id") or headers.get("request-id"):
        message = msg("{why} (request {id})", why=message, id=request_id[:100])
    window = re.search(_WINDOW, text) if fault == "overflow" else None
    wait = _retry_after(headers) or _wait_in(body, text)
    size = int(window[window.lastindex or 0]) if window else None
    unexplained = fault == "rejected" and not advice
    return ModelError(fault, message, retry_after=wait, window=size, reason=reason, may_be_content=unexplained)


def _error_object(body: Any) -> Any:
    error = body[0] if isinstance(body, list) and body else body  # Gemini wraps it in a list.
    return error.get("error") or error if isinstance(error, dict) else error


def _read(body: Any) -> tuple[str, int | None]:
    """One line with the server's message and its codes, and the HTTP status that the body itself gives."""
    error = _error_object(body)
    if not isinstance(error, dict):
        return _one_line("" if error is None else str(error)), None
    text = str(error.get("message") or error.get("detail") or error.get("msg") or json.dumps(error, ensure_ascii=False))
    if isinstance(error.get("metadata"), dict):  # OpenRouter keeps the upstream provider's words here.
        text += f" {error['metadata'].get('raw', '')}"
    labels = dict.fromkeys(str(error[field]) for field in ("type", "code", "param") if error.get(field))
    if error.get("n_ctx"):
        labels[f"n_ctx {error['n_ctx']}"] = None
    code = str(error.get("code"))
    status = int(code) if re.fullmatch(r"[45]\d\d", code) else None
    return _one_line(text + "".join(f" [{label}]" for label in labels)), status


def _one_line(text: str) -> str:
    return " ".join(clean(text[:20_000]).split())


def _classify(status: int | None, text: str) -> ModelFault:
    # Qwen's limit of tokens a minute has the code that OpenAI gives an empty balance.
    if re.search("allocated quota exceeded|error-code#token-limit", text, re.IGNORECASE):
        return "rate_limit"
    for fault, pattern in _PATTERNS:
        if re.search(pattern, text, re.IGNORECASE):
            return fault
    if status != 429 and re.search(_OVERFLOW, text, re.IGNORECASE) and not re.search("rate.limit", text, re.IGNORECASE):
        return "overflow"
    if re.search(_BAD_SAMPLE, text):
        return "unavailable"
    if re.search(f"{_NO_TOOL_CALLING}|{_WRONG_PATH}|{_BAD_REQUEST}", text):
        return "rejected"
    if status is None:
        refused = re.search(_REFUSAL, text, re.IGNORECASE)
        return "rate_limit" if "rate_limit" in text else "rejected" if refused else "unavailable"
    if status == 403:  # Also a region, a model or a moderation rule that is closed to this account.
        return "rejected" if re.search(r"flagged|moderation|region|country", text, re.IGNORECASE) else "auth"
    return "unavailable" if status >= 500 else _STATUSES.get(status, "rejected")


def _advise(endpoint: Endpoint, fault: ModelFault, status: int, text: str, headers: Mapping[str, str]) -> str | None:
    if fault == "auth":
        return (
            msg("Check the key in {name}.", name=endpoint.key_variable)
            if endpoint.key
            else msg("Set {name}.", name=endpoint.key_variable)
        )
    if fault == "billing":
        return msg("Add credit to the account.")
    if re.search(_NO_TOOL_CALLING, text):
        return msg('For a model without tool calling, set "wire": "text".')
    if re.search(r"[Uu]se \S*/responses", text) and endpoint.wire != "responses":
        return msg('Set "wire": "responses".')
    if 300 <= status < 400:
        return msg("It points to {url}; correct base_url.", url=shown(headers.get("location", "")))
    if status in (404, 405) or re.search(_WRONG_PATH, text):
        return msg('Check base_url (it often ends in /v1) and the model\'s name, "{model}".', model=endpoint.model)
    return None


def _retry_after(headers: Mapping[str, str]) -> float | None:
    if headers.get("x-should-retry") == "false":
        return math.inf
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d{1,9}(\.\d+)?", value := headers.get(name, "")):
            return float(value) * unit
    date = parsedate_tz(headers.get("retry-after", ""))
    return max(0.0, mktime_tz(date) - time.time()) if date else None


def _wait_in(body: Any, text: str) -> float | None:
    """The seconds to wait, from Gemini's `RetryInfo` or from words such as "try again in 1m2.5s"."""
    error = _error_object(body)
    details = error.get("details") if isinstance(error, dict) else None
    delays = [item.get("retryDelay") for item in details if isinstance(item, dict)] if isinstance(details, list) else []
    worded = re.search(_WAIT, text.replace("millisecond", "ms"), re.IGNORECASE)
    wait = str(next(filter(None, delays), worded[1].lower() if worded else ""))
    amounts = re.findall(r"(\d{1,9}(?:\.\d+)?) ?(ms|h|m|s)", wait)
    return sum(float(number) * _SECONDS[unit] for number, unit in amounts) or None
