import time
from email.utils import formatdate

import pytest

from my_agent.models.errors import ModelError
from tests.support.dialects import chunk
from tests.support.provider_server import Stream, Whole


def error(message, **fields):
    return {"error": {"message": message, **fields}}


async def failure_of(line):
    with pytest.raises(ModelError) as raised:
        await line.ask()
    return raised.value


@pytest.mark.parametrize(
    ("status", "body", "fault"),
    [
        (429, error("余额不足或无可用资源包,请充值。", code="1113"), "billing"),
        (429, error("You exceeded your current quota.", code="insufficient_quota"), "billing"),
        (429, error("Allocated quota exceeded, please increase your limit.", code="insufficient_quota"), "rate_limit"),
        (429, [error("You exceeded your current quota, please check your plan and billing details.")], "rate_limit"),
        (429, error("Check your billing: /error-code#token-limit", code="insufficient_quota"), "rate_limit"),
        (500, error("image input is not supported"), "rejected"),
        (429, error("Too many tokens, please wait."), "rate_limit"),
        (429, error("Rate limit: input tokens a minute exceeded."), "rate_limit"),
        (400, error("max_tokens exceeds the limit of 8192"), "rejected"),
        (400, error("Failed to call a function.", code="tool_use_failed"), "unavailable"),
        (500, error("Conversation roles must alternate"), "rejected"),
        (402, error("Payment required"), "billing"),
        (400, error("Your credit balance is too low to access the API."), "billing"),
        (400, [error("API key not valid. Please pass a valid API key.", code=400)], "auth"),
        (403, error("Forbidden"), "auth"),
        (403, error("Country, region, or territory not supported"), "rejected"),
        (422, {"detail": [{"msg": "field required"}]}, "rejected"),
        (529, error("Overloaded"), "unavailable"),
        (502, "<html>Bad gateway</html>", "unavailable"),
        (500, "", "unavailable"),
        (200, error("Rate limited upstream", code=429), "rate_limit"),
    ],
)
async def test_a_failure_is_known_by_what_the_server_says(dial, status, body, fault):
    line = dial(Whole(status, body))
    failure = await failure_of(line)
    assert failure.fault == fault and f"{line.server.url}/chat/completions" in str(failure)


@pytest.mark.parametrize(
    ("body", "window"),
    [
        (error("This model's maximum context length is 65536 tokens. However, you requested 70000 tokens."), 65536),
        (error("Your input exceeds the context window of this model.", code="context_length_exceeded"), None),
        (error("prompt is too long: 213462 tokens > 200000 maximum"), 200_000),
        ([error("The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).")], 1048576),
        (error("Range of input length should be [1, 30720]"), 30720),
        (error("Your request exceeded model token limit: 262144 (requested: 270000)"), 262_144),
        (error("This model's maximum prompt length is 131072 but the request contains 140000 tokens."), 131_072),
        (error("invalid params, context window exceeds limit"), None),
        (error("The input (9000 tokens) is longer than the model's context length (8192 tokens)."), 8192),
        (error("Input length (9000 tokens) exceeds the maximum allowed length (8186 tokens)."), 8186),
        ({"error": "The number of tokens to keep from the initial prompt is greater than the context length"}, None),
        (error("Please reduce the length of the messages or completion."), None),
        (error("Prompt contains 40000 tokens, too large for model with 32768 maximum context length"), 32768),
        (error("Input validation error: `inputs` tokens + `max_new_tokens` must be <= 8193."), None),
        (error("total message token length exceed model limit"), None),
        (error("Prompt 超长", code="1261"), None),
        (error("try increasing it", type="exceed_context_size_error", n_ctx=8192, n_prompt_tokens=9000), 8192),
    ],
)
async def test_an_overflow_tells_the_real_window_if_the_server_did(dial, body, window):
    failure = await failure_of(dial(Whole(400, body)))
    assert (failure.fault, failure.window) == ("overflow", window)


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [({"Retry-After": "7"}, 7), ({"retry-after-ms": "1500"}, 1.5), ({"Retry-After": "nan"}, None), ({}, None)],
)
async def test_retry_after_is_passed_on(dial, headers, seconds):
    assert (await failure_of(dial(Whole(429, error("Slow down"), headers)))).retry_after == seconds


@pytest.mark.parametrize(
    ("body", "seconds"),
    [
        ([error("Quota exceeded.", details=[{"links": []}, {"retryDelay": "13.5s"}])], 13.5),
        (error("Please try again in 1m0.5s. Need more tokens?"), 60.5),
        (error("Please try again in 250ms."), 0.25),
        (error("Please retry after 26 seconds."), 26),
        (error("Please wait 30 seconds before retrying."), 30),
        (error("Please try again in a while.", details="none"), None),
    ],
)
async def test_a_wait_may_be_named_in_the_body(dial, body, seconds):
    assert (await failure_of(dial(Whole(429, body)))).retry_after == seconds


async def test_retry_after_may_be_a_date(dial):
    headers = {"Retry-After": formatdate(time.time() + 600, usegmt=True)}
    assert 500 < (await failure_of(dial(Whole(503, "", headers)))).retry_after <= 600


@pytest.mark.parametrize(
    ("provider", "event", "fault"),
    [
        ("openrouter", chunk("error") | error("Insufficient credits", code=402), "billing"),
        ("anthropic", {"type": "error"} | error("Overloaded", type="overloaded_error"), "unavailable"),
        ("openai", {"type": "error", "code": "rate_limit_exceeded", "message": "Slow down"}, "rate_limit"),
        ("openai", {"type": "response.failed", "response": error("No", code="context_length_exceeded")}, "overflow"),
        ("openai", {"type": "response.failed", "response": error("No", code="bio_policy")}, "rejected"),
        ("openai", {"type": "error", "code": "image_parse_error", "message": "No"}, "rejected"),
        ("qwen", error("Output data may be unfit.", code="data_inspection_failed"), "rejected"),
        ("glm", error("系统检测到输入或生成内容可能包含不安全或敏感内容", code="1301"), "rejected"),
        ("anthropic", {"type": "message_delta", "delta": {"stop_reason": "schema_enforcement_failed"}}, "unavailable"),
        ("generic", b"data: {broken\n\n", "unavailable"),
        ("generic", b"data: " + b"[" * 100_000 + b"\n\n", "unavailable"),
        ("generic", {"choices": [7]}, "unavailable"),
    ],
    ids=range(12),
)
async def test_a_failure_inside_a_stream_is_classified_too(dial, provider, event, fault):
    assert (await failure_of(dial(Stream([event]), provider=provider))).fault == fault


@pytest.mark.parametrize(
    ("reply", "advice"),
    [
        (Whole(404, error("Not found")), "Check base_url"),
        (Whole(200, "<!doctype html><p>Welcome", {"Content-Type": "text/html"}), "is a web page"),
        (Whole(200, {"error": "Unexpected endpoint or method. (POST /chat/completions)"}), "ends in /v1"),
        (Whole(308, "", {"Location": "/v2/chat/completions"}), "points to /v2/chat/completions"),
        (Whole(400, error("gemma does not support tools")), '"wire": "text"'),
        (Whole(500, error("tools param requires --jinja flag")), '"wire": "text"'),
    ],
)
async def test_a_wrong_set_up_is_not_retried_and_says_what_to_change(dial, reply, advice):
    failure = await failure_of(dial(reply))
    assert failure.fault == "rejected" and advice in str(failure)


@pytest.mark.parametrize(("status", "header"), [(500, "x-request-id"), (400, "request-id"), (200, "x-request-id")])
async def test_a_failure_names_its_request(dial, status, header):
    assert "(request req_7)" in str(await failure_of(dial(Whole(status, error("No"), {header: "req_7"}))))
