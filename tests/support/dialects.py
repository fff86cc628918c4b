"""The three wire formats as servers speak them, each refusing what its providers are known to refuse."""

import hashlib
import json
import re
from itertools import count, pairwise

from tests.support.provider_server import RefusedError, demand

DONE = b"data: [DONE]\n\n"
PLAIN_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


def pieces(text, size=7):
    return [text[start : start + size] for start in range(0, len(text), size)]


def written(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)


def chunk(finish=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def only(given, allowed, where):
    for key in given:
        demand(key in allowed, f"Unknown parameter in {where}: '{key}'")


def parses(arguments):
    try:
        json.loads(arguments)
    except (TypeError, ValueError):
        raise RefusedError("arguments must be a string of JSON") from None


class Chat:
    """Chat Completions. `house` adds one provider's own rules."""

    path = "/chat/completions"

    def __init__(self, house="", base_path="/v1"):
        self.house = house
        self.base_path = base_path
        self._ids = count(1)
        self._signatures = {}
        self._reasoning = {}

    def check(self, body, headers):
        messages = body["messages"]
        demand(all(m["role"] != "system" for m in messages[1:]), "System message must be at the beginning.")
        demand(body.get("tools") != [], "[] is too short - 'tools'")
        demand(all(PLAIN_NAME.fullmatch(t["function"]["name"]) for t in body.get("tools", ())), "Invalid tool name")
        if body.get("response_format"):
            demand(body["response_format"] == {"type": "json_object"}, "This response_format type is unavailable now")
            demand("json" in json.dumps(messages).lower(), "Prompt must contain the word 'json'")
        unanswered = []
        for message in messages:
            demand(message["role"] in ("system", "user", "assistant", "tool"), "unknown role")
            if message["role"] == "tool":
                demand(unanswered and unanswered.pop(0) == message["tool_call_id"], "A tool message answers no call")
                demand(isinstance(message["content"], str), "A tool message holds only text")
                continue
            demand(not unanswered, "Calls must be followed by their tool messages")
            calls = message.get("tool_calls", [])
            demand(message["content"] or calls, "A message must not be empty")
            unanswered = [call["id"] for call in calls]
            for call in calls:
                parses(call["function"]["arguments"])
        demand(not unanswered, "Calls must be followed by their tool messages")
        if self.house:
            getattr(self, f"_check_{self.house}")(body, [m for m in messages if m["role"] == "assistant"])

    def _check_deepseek(self, body, turns):
        demand(body.get("reasoning_effort", "high") in ("low", "high", "max"), "unknown reasoning_effort")
        if body.get("thinking") != {"type": "disabled"} and body.get("tools"):
            demand(
                body.get("tool_choice", "auto") in ("auto", "none"), "Thinking mode does not support this tool_choice"
            )
            for turn in turns:
                own = [self._reasoning.get(call["id"], "") for call in turn.get("tool_calls", ())]
                returned = turn.get("reasoning_content")
                demand(
                    returned is not None and all(r in returned for r in own), "reasoning_content must be passed back"
                )

    def _check_glm(self, body, turns):
        demand(body.get("thinking", {}).get("type") != "disabled", "[1210] 该模型始终思考")
        demand(body.get("reasoning_effort", "max") in ("low", "high", "max"), "[1210] 参数有误")

    def _check_gemini(self, body, turns):
        demand(body.get("reasoning_effort") != "none", "This model only works in thinking mode")
        for turn in turns:
            only(turn, {"role", "content", "tool_calls", "extra_content"}, "a message")
            for call in turn.get("tool_calls", ())[:1]:
                signature = call.get("extra_content", {}).get("google", {}).get("thought_signature")
                expected = self._signatures.get(call["id"], "skip_thought_signature_validator")
                demand(signature == expected, "Function call is missing a thought_signature")

    def _check_openai(self, body, turns):
        demand("max_tokens" not in body, "Use 'max_completion_tokens' instead")
        if body.get("tools") and body["model"].startswith("gpt-6"):
            demand(body.get("reasoning_effort") == "none", "Function tools need /v1/responses with this model")
        for turn in turns:
            only(turn, {"role", "content", "tool_calls"}, "a message")
            for call in turn.get("tool_calls", ()):
                only(call, {"id", "type", "function"}, "a call")
                demand(len(call["id"]) <= 40, "A call's id is too long")

    def _check_toolless(self, body, turns):
        demand("tools" not in body, "This model does not support tools")
        roles = [message["role"] for message in body["messages"]]
        demand("tool" not in roles and all(a != b for a, b in pairwise(roles)), "Conversation roles must alternate")

    def events(self, turn, body):
        yield chunk(role="assistant", content="")
        if self.house != "gemini":  # It keeps its thoughts to itself, and sends only their signature.
            yield from (chunk(reasoning_content=piece) for piece in pieces(turn.reasoning))
        yield from (chunk(content=piece) for piece in pieces(turn.text))
        for index, (name, arguments) in enumerate(turn.calls):
            call = {"id": f"call_{next(self._ids)}", "type": "function"}
            self._reasoning[call["id"]] = turn.reasoning
            if self.house == "gemini":  # Whole, with no index, and only the first of a turn signed.
                if index == 0:
                    self._signatures[call["id"]] = f"signed+{call['id']}=="
                    call["extra_content"] = {"google": {"thought_signature": self._signatures[call["id"]]}}
                yield chunk(tool_calls=[call | {"function": {"name": name, "arguments": written(arguments)}}])
                continue
            yield chunk(tool_calls=[call | {"index": index, "function": {"name": name, "arguments": ""}}])
            for piece in pieces(written(arguments)):
                yield chunk(tool_calls=[{"index": index, "function": {"arguments": piece}}])
        yield chunk("length" if turn.cut_short else "tool_calls" if turn.calls else "stop")
        if body.get("stream_options") == {"include_usage": True}:
            usage = {"prompt_tokens": 900, "completion_tokens": 50, "prompt_tokens_details": {"cached_tokens": 600}}
            yield {"choices": [], "usage": usage}
        yield DONE


class Responses:
    """Stricter than OpenAI in one way: losing a reasoning item or a phase is refused, where it only costs quality."""

    base_path, path = "/v1", "/responses"

    def __init__(self):
        self._ids = count(1)
        self._reasoning = {}
        """The reasoning item that led to each call."""
        self._phases = {}

    def check(self, body, headers):
        allowed = (
            "model stream store instructions input tools reasoning include text prompt_cache_key max_output_tokens"
        )
        only(body, allowed.split(), "the request")
        demand(body["store"] is False, "This organisation may not store responses")
        if body["model"].endswith("-astra"):
            demand(body.get("reasoning", {}).get("effort") != "none", "'none' is not supported with this model")
        if "text" in body:
            demand("json" in json.dumps(body["input"]).lower(), "Input messages must contain the word 'json'")
        for tool in body.get("tools", ()):
            demand(tool["type"] == "function" and PLAIN_NAME.fullmatch(tool.get("name", "")), "Invalid tool")
            required = set(tool["parameters"].get("required", ())) == set(tool["parameters"]["properties"])
            demand(tool.get("strict") is False or required, "A strict schema must require every property")
        items, unanswered = body["input"], set()
        for item, following in zip(items, [*items[1:], {"role": "user"}], strict=True):
            match item.get("type", "message"):
                case "reasoning":
                    demand(item.get("encrypted_content") == f"sealed:{item['id']}", "The item cannot be verified")
                    demand("summary" in item and following.get("role") != "user", "The following item is missing")
                case "function_call":
                    only(item, {"type", "id", "call_id", "name", "arguments"}, "a call")
                    demand(PLAIN_NAME.fullmatch(item["call_id"]), "Invalid call_id")
                    parses(item["arguments"])
                    led_by = self._reasoning.get(item["call_id"])
                    demand(led_by is None or led_by in [i.get("id") for i in items], "A required item is missing")
                    unanswered.add(item["call_id"])
                case "function_call_output":
                    demand(item["call_id"] in unanswered, "No tool call found for this output")
                    unanswered.remove(item["call_id"])
                case "message" if item["role"] == "assistant":
                    demand(item.get("phase") == self._phases.get(item["content"], item.get("phase")), "Phase lost")
        demand(not unanswered, "No tool output found for a function call")

    def events(self, turn, body):
        items = []
        if turn.reasoning:
            name = f"rs_{next(self._ids)}"
            summary = [{"type": "summary_text", "text": turn.reasoning}]
            item = {"type": "reasoning", "id": name, "summary": summary, "encrypted_content": f"sealed:{name}"}
            items.append((item, {"summary": [], "encrypted_content": "sea"}, "reasoning_summary_text", turn.reasoning))
        if turn.text:
            phase = self._phases[turn.text] = "commentary" if turn.calls else "final_answer"
            content = [{"type": "output_text", "text": turn.text, "annotations": []}]
            item = {"type": "message", "id": f"msg_{next(self._ids)}", "role": "assistant", "phase": phase}
            items.append((item | {"content": content}, {"content": []}, "output_text", turn.text))
        for name, arguments in turn.calls:
            item = {"type": "function_call", "call_id": f"call_{next(self._ids)}", "name": name}
            self._reasoning[item["call_id"]] = items[0][0]["id"] if turn.reasoning else None
            text = written(arguments)
            items.append((item | {"arguments": text}, {"arguments": ""}, "function_call_arguments", text))
        yield {"type": "response.created", "response": {"error": None}}
        for index, (item, unfilled, kind, text) in enumerate(items):
            yield {"type": "response.output_item.added", "output_index": index, "item": item | unfilled}
            yield from ({"type": f"response.{kind}.delta", "output_index": index, "delta": p} for p in pieces(text))
            if not (turn.cut_short and index == len(items) - 1):
                yield {"type": "response.output_item.done", "output_index": index, "item": item}
        usage = {
            "input_tokens": 900,
            "input_tokens_details": {"cached_tokens": 600, "cache_write_tokens": 200},
            "output_tokens": 50,
        }
        details = {"reason": "max_output_tokens"} if turn.cut_short else None
        ending = "response.incomplete" if turn.cut_short else "response.completed"
        yield {"type": ending, "response": {"usage": usage, "incomplete_details": details}}


class Anthropic:
    """A signature binds a thinking block to its text and to everything that came before it."""

    base_path, path = "", "/v1/messages"

    def __init__(self):
        self._ids = count(1)
        self._thought_first = set()

    def check(self, body, headers):
        allowed = "model stream max_tokens system messages tools thinking output_config cache_control"
        only(body, allowed.split(), "the request")
        demand(headers["anthropic-version"] and body.get("max_tokens"), "max_tokens: Field required")
        demand(json.dumps(body).count('"cache_control"') <= 4, "A maximum of 4 breakpoints may be provided")
        demand(all("input_schema" in tool for tool in body.get("tools", ())), "input_schema: Field required")
        lenient = self._check_thinking(body, headers)
        messages, unanswered = body["messages"], []
        roles = [message["role"] for message in messages]
        demand(
            roles == ["user", "assistant"] * (len(roles) // 2) + ["user"], "roles must alternate, user first and last"
        )
        for position, message in enumerate(messages):
            blocks = message["content"]
            answers = [block.get("tool_use_id") for block in blocks[: len(unanswered)]]
            demand(blocks and answers == unanswered, "tool_use ids were found without tool_result blocks right after")
            unanswered = [block["id"] for block in blocks if block["type"] == "tool_use"]
            if self._thought_first.intersection(unanswered):
                demand(blocks[0]["type"] == "thinking", "The turn must start with its signed block")
            for block in blocks:
                if block["type"] == "text":
                    demand(block["text"].strip(), "text content blocks must contain non-whitespace text")
                elif block["type"] == "tool_use":
                    demand(PLAIN_NAME.fullmatch(block["id"]) and isinstance(block["input"], dict), "Invalid tool_use")
                elif block["type"] == "thinking":
                    text, _, prefix = block["signature"].partition(".")
                    demand(text == _digest(block["thinking"]), "Invalid signature")
                    demand(lenient or prefix == _prefix(body, position), "The block is bound to another conversation")

    def _check_thinking(self, body, headers):
        thinking = body.get("thinking", {})
        if re.match(r"claude-\w+-5", body["model"]):
            demand("budget_tokens" not in thinking, "budget_tokens is not supported for this model")
        else:
            demand(thinking.get("type") != "adaptive", "adaptive is not supported for this model")
            demand(1024 <= thinking.get("budget_tokens", 1024) < body["max_tokens"], "budget_tokens is out of range")
        demand(thinking.get("type") != "disabled" or "opus-5" not in body["model"], "disabled is not supported")
        demand(body.get("output_config", {}).get("effort", "low") in ("low", "medium", "high", "max"), "Invalid level")
        if "block_binding" not in thinking:
            return False
        demand(headers["anthropic-beta"] == "thinking-binding-controls-2026-08-01", "Extra inputs are not permitted")
        return thinking["block_binding"] == {"prefix_mismatch_behavior": "drop_block"}

    def events(self, turn, body):
        blocks = []
        if turn.reasoning:
            deltas = [{"type": "thinking_delta", "thinking": piece} for piece in pieces(turn.reasoning)]
            signature = f"{_digest(turn.reasoning)}.{_prefix(body, len(body['messages']))}"
            deltas.append({"type": "signature_delta", "signature": signature})
            blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, deltas))
        if turn.text:
            blocks.append(
                ({"type": "text", "text": ""}, [{"type": "text_delta", "text": p} for p in pieces(turn.text)])
            )
        for name, arguments in turn.calls:
            block = {"type": "tool_use", "id": f"toolu_{next(self._ids)}", "name": name, "input": {}}
            self._thought_first.update([block["id"]] if turn.reasoning else [])
            text = written(arguments) if arguments else ""
            blocks.append((block, [{"type": "input_json_delta", "partial_json": piece} for piece in pieces(text)]))
        usage = {"input_tokens": 100, "cache_read_input_tokens": 600, "cache_creation_input_tokens": 200}
        yield {"type": "message_start", "message": {"usage": usage | {"output_tokens": 1}}}
        yield {"type": "ping"}
        for index, (block, deltas) in enumerate(blocks):
            yield {"type": "content_block_start", "index": index, "content_block": block}
            yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
            yield {"type": "content_block_stop", "index": index}
        reason = "max_tokens" if turn.cut_short else "tool_use" if turn.calls else "end_turn"
        yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 50}}
        yield {"type": "message_stop"}


def _digest(value):
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:12]


def _prefix(body, length):
    return _digest([body.get("system"), body.get("tools"), body["messages"][:length]])
