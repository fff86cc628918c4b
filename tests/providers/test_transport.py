import asyncio
import os
import shutil
import socket
import ssl
import subprocess
import sys
from itertools import chain, repeat

import pytest

from my_agent.models.errors import ModelError
from my_agent.providers import transport
from my_agent.providers.addresses import proxy_for
from tests.support.dialects import DONE, Chat, chunk
from tests.support.provider_server import Stream, Whole, frame


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.fixture
def dead_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.mark.parametrize("typed", ["{origin}/api/paas/v4", "{url}/", "{url}/chat/completions"])
async def test_the_users_path_is_kept(dial, typed):
    line = dial(base_url=typed, dialect=Chat(base_path="/api/paas/v4"))
    await line.ask()
    assert line.server.seen[0].path == "/api/paas/v4/chat/completions"


async def test_a_query_is_sent_but_not_shown(dial):
    line = dial(Whole(500, ""), base_url="{url}?token=hush")
    with pytest.raises(ModelError) as raised:
        await line.ask()
    assert line.server.seen[0].path == "/v1/chat/completions?token=hush" and "hush" not in str(raised.value)


async def test_a_server_that_is_down_is_named(dial, dead_port):
    with pytest.raises(ModelError, match=f"connection to http://127.0.0.1:{dead_port}/v1/chat") as raised:
        await dial(base_url=f"http://127.0.0.1:{dead_port}/v1").ask()
    assert raised.value.fault == "unavailable"


async def test_loopback_goes_past_the_proxy(dial, monkeypatch, dead_port):
    monkeypatch.setenv("ALL_PROXY", f"socks://127.0.0.1:{dead_port}")
    monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{dead_port}")
    assert (await dial().ask()).message.text == "Done."


async def test_a_socks_proxy_as_vpn_clients_write_it_is_used(dial, monkeypatch):
    line = dial(base_url="http://model.invalid/v1")
    asked_for = []

    async def pipe(reader, writer):
        while data := await reader.read(65536):
            writer.write(data)
        writer.close()

    async def socks(reader, writer):
        await reader.read(16)
        writer.write(b"\x05\x00")
        asked_for.append((await reader.read(300))[5:-2])
        upstream_reader, upstream_writer = await asyncio.open_connection("127.0.0.1", line.server.port)
        writer.write(b"\x05\x00\x00\x01" + bytes(6))
        await asyncio.gather(pipe(reader, upstream_writer), pipe(upstream_reader, writer))

    async with await asyncio.start_server(socks, "127.0.0.1", 0) as proxy:
        monkeypatch.setenv("ALL_PROXY", f"socks://127.0.0.1:{proxy.sockets[0].getsockname()[1]}/")
        assert (await line.ask()).message.text == "Done." and asked_for == [b"model.invalid"]
        await line.model.aclose()


def test_the_proxy_follows_the_scheme_and_the_exceptions(monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.invalid:3128")
    monkeypatch.setenv("NO_PROXY", ".corp.invalid")
    assert proxy_for("https://model.invalid/v1") == "http://proxy.invalid:3128"
    for direct in ("http://model.invalid", "https://llm.corp.invalid", "https://localhost:1", "https://[::1]"):
        assert proxy_for(direct) is None


def test_no_proxy_takes_ranges_and_wildcards(monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "proxy.invalid:3128")
    monkeypatch.setenv("NO_PROXY", "192.0.2.0/25, *.Corp.invalid,2001:db8::/32,not/a/range")
    for direct in ("192.0.2.7:8000", "llm.corp.invalid", "[2001:db8::1]"):
        assert proxy_for(f"http://{direct}/v1") is None
    for proxied in ("192.0.2.200", "notcorp.invalid"):
        assert proxy_for(f"http://{proxied}/v1")


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
@pytest.mark.parametrize("provider", ["generic", "anthropic"])
async def test_an_unknown_certificate_authority_is_no_outage_and_can_be_named(dial, monkeypatch, tmp_path, provider):
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=test"
    subprocess.run([*make.split(), "-addext", "subjectAltName=IP:127.0.0.1"], cwd=tmp_path, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "cert", tmp_path / "key")

    async def list_nothing(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b'HTTP/1.1 200 OK\r\nContent-Length: 12\r\n\r\n{"data": []}')
        writer.close()

    async with await asyncio.start_server(list_nothing, "127.0.0.1", 0, ssl=context) as server:
        choice = {"provider": provider, "base_url": f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"}
        with pytest.raises(ModelError, match="SSL_CERT_FILE") as raised:
            await dial(**choice).ask()
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
        assert raised.value.fault == "rejected" and await dial(**choice).model.list_models() == []


async def test_an_unusable_proxy_is_named(dial, monkeypatch, dead_port):
    monkeypatch.setenv("ALL_PROXY", f"socks4://127.0.0.1:{dead_port}")
    with pytest.raises(ModelError, match="ALL_PROXY") as raised:
        await dial(base_url="http://model.invalid/v1").ask()
    assert raised.value.fault == "rejected"


async def test_keep_alives_buy_time_but_not_for_ever(dial):
    alive = b": keep-alive\n\n"
    queued = Stream([*[alive] * 12, chunk("stop", content="At last.")], pause=0.05)
    line = dial(queued, Stream(repeat(alive), pause=0.05), idle_timeout=0.5)
    assert (await line.ask()).message.text == "At last."
    with pytest.raises(ModelError, match="no data for 2 s"):
        await line.ask()


@pytest.mark.parametrize("ending", [Stream([DONE], "hang"), Stream(repeat(DONE)), Stream([], "drop")])
async def test_a_finished_reply_outlives_its_connection(dial, ending):
    line = dial(Stream(chain([chunk("stop", content="All.")], ending.events), ending.then, 0.01), idle_timeout=600)
    assert (await line.ask()).message.text == "All."


@pytest.mark.parametrize("reply", [Stream(repeat(b"data: " + b"x" * 50_000)), Whole(200, "x" * 3_000_000)])
async def test_one_endless_piece_is_refused(dial, monkeypatch, reply):
    monkeypatch.setattr(transport, "MAX_EVENT_BYTES", 2**20)
    with pytest.raises(ModelError, match="more than 1 MB") as raised:
        await dial(reply).ask()
    assert raised.value.fault == "too_large"


@pytest.mark.parametrize("provider", ["generic", "anthropic"])
@pytest.mark.parametrize(("piece", "pause"), [(b"x" * 50_000, 0), (b"x", 0.02)], ids=["flood", "trickle"])
async def test_an_endless_error_body_is_cut_and_its_status_counts(dial, provider, piece, pause):
    line = dial(Stream(repeat(piece), pause=pause, status=401), provider=provider, idle_timeout=0.3 if pause else 5)
    with pytest.raises(ModelError) as raised:
        await line.ask()
    assert raised.value.fault == "auth"


@pytest.mark.parametrize(
    ("provider", "events"),
    [
        ("generic", [chunk(content=""), chunk(content=" "), chunk(tool_calls=[{"index": 0}])]),
        ("anthropic", [{"type": "ping"}]),
        ("openai", [{"type": "response.output_text.delta", "output_index": 0, "delta": ""}]),
    ],
)
async def test_endless_empty_deltas_do_not_outlast_the_timeout(dial, provider, events):
    line = dial(Stream(chain.from_iterable(repeat(events)), pause=0.01), provider=provider, idle_timeout=0.15)
    with pytest.raises(ModelError, match=r"no data|silent"):
        await line.ask()


async def test_a_slow_reply_that_grows_may_take_any_time(dial):
    line = dial(Stream([*[chunk(content="a")] * 40, chunk("stop")], pause=0.04), idle_timeout=0.35)
    assert (await line.ask()).message.text == "a" * 40


async def test_cancelling_a_call_leaves_the_model_usable(dial):
    line = dial(Stream([chunk(content="Ha")], "hang"))
    call = asyncio.create_task(line.ask())
    while not line.deltas:
        await asyncio.sleep(0.01)
    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call
    assert (await line.ask()).message.text == "Done."


@pytest.mark.parametrize("label", ["application/json", "application/x-ndjson", "text/html", "text/event-stream"])
@pytest.mark.parametrize("start", ["", "\ufeff", "\n\n:\n\n", "retry: 5\n\nid: 1\n: note\n\nevent: ping\n\ndata:\n\n"])
async def test_a_stream_is_read_whatever_its_label_and_its_empty_events(dial, label, start):
    body = frame(chunk(content="你")) + b"data: null\n\n" + frame(chunk("stop", content="好")) + DONE
    line = dial(Whole(200, start + body.decode(), {"Content-Type": label}))
    assert (await line.ask()).message.text == "你好"


async def test_a_stream_labelled_as_json_is_shown_as_it_arrives(dial):
    line = dial(Stream([b"da", frame(chunk(content="Ha"))[2:]], "hang", 0.02, label="application/json"))
    call = asyncio.create_task(line.ask())
    while not (line.deltas or call.done()):
        await asyncio.sleep(0.01)
    call.cancel()
    assert line.shown("text") == "Ha"


async def test_the_sdks_logging_switch_prints_nothing(dial):
    script = """
import asyncio, logging, sys
from my_agent.models.config import ModelChoice
from my_agent.models.messages import Message, ModelRequest
from my_agent.providers.connect import connect
from my_agent.providers.profiles import resolve

async def ask():
    model = connect(resolve(ModelChoice(base_url=sys.argv[1], model="m"), {}, 5))
    await model.complete(ModelRequest(role="judge", system="", messages=(Message.user("hi"),)), lambda *_: None)
    await model.aclose()

asyncio.run(ask())
print(logging.root.handlers)
"""
    line = dial()
    command, env = [sys.executable, "-c", script, line.server.origin + "/v1"], os.environ | {"OPENAI_LOG": "debug"}
    done = await asyncio.to_thread(subprocess.run, command, env=env, capture_output=True, text=True)
    assert (done.stderr, done.stdout, len(line.server.seen)) == ("", "[]\n", 1)
