import gzip
import itertools
import os
import re
import socket
import ssl
import subprocess
import sys
import time

import pytest

from my_agent.models.config import Web
from my_agent.models.errors import ToolError
from my_agent.tools.web import fetch as web_fetch
from my_agent.tools.web import http
from my_agent.tools.web.fetch import WebFetchTool, is_public
from my_agent.tools.web.html_text import to_markdown
from tests.support.file_tools import use
from tests.support.website import Website


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def site():
    with Website() as site:
        yield site


@pytest.fixture
def dns(monkeypatch):
    """Takes 127.0.0.1 for public, and answers each look-up of docs.test with the next list of addresses."""
    answers, real = [], socket.getaddrinfo

    def lookup(host, *args, **kwargs):
        names = answers.pop(0) if host in ("docs.test", b"docs.test") else [host]
        return [entry for name in names for entry in real(name, *args, **kwargs)]

    monkeypatch.setattr(socket, "getaddrinfo", lookup)
    monkeypatch.setattr(web_fetch, "is_public", lambda address: address == "127.0.0.1")
    return answers


async def fetch(url, allow_private=True, **more):
    return (await use(WebFetchTool(Web(allow_private=allow_private)), url=url, **more)).text


def test_html_becomes_readable_text():
    html = """<html><head><title>A  guide</title><style>p {}</style></head><body><nav>Menu</nav>
    <h1>Start</h1><!-- note --><p>Call <code>run()</code>,
    then <b>wait</b> &amp; <a href="more">read on</a>.</p><script>x()</script><p hidden>Unseen</p>
    <ul><li>one</li> <li><p>two</p></li></ul><pre>if x:\n    <i>y</i></pre>
    <table><tr><th>a</th><th>b</th></tr><tr><td>1</td><td>2</td></tr></table></body></html>"""
    assert to_markdown(html, "https://docs.test/v1/").split("\n\n") == [
        "Title: A guide",
        "# Start",
        "Call `run()`, then wait & [read on](https://docs.test/v1/more).",
        "- one\n- two",
        "```\nif x:\n    y\n```",
        "| a | b |\n| 1 | 2 |",
    ]


def test_deeply_nested_html_is_read():
    assert to_markdown("<div>" * 3000 + "deep", "https://docs.test/") == "deep"


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        ("<p>你好".encode(), "text/html"),
        ("<p>你好".encode("gbk"), "text/html; charset=GBK"),
        ('<meta charset="gbk"><p>你好'.encode("gbk"), "text/html"),
        ("你好".encode(), "text/plain; charset=nonsense"),
        ("你好".encode("utf-16"), "application/json"),
    ],
)
async def test_a_page_is_decoded_as_it_declares(site, body, content_type):
    url = site.page("/", body, content_type)
    assert await fetch(url) == f"[{url}]\n你好"


async def test_a_long_page_comes_in_pieces(site):
    content = "".join(f"第{number}。" for number in range(9000))
    url, pieces, offset = site.page("/", content, "text/plain"), [], 0
    while offset is not None:
        text = await fetch(url, offset=offset)
        assert len(text.encode()) < 50_000
        pieces.append(text.split("\n")[1])
        offset = (more := re.search(r"offset=(\d+)", text)) and int(more[1])
    assert len(pieces) > 1 and "".join(pieces) == content


async def test_an_endless_or_tightly_packed_body_is_cut(site):
    endless = site.page("/endless", lambda: itertools.repeat("汉字 ".encode() * 9000), "text/plain")
    packed = site.page("/packed", gzip.compress(b"x " * 4_000_000), "text/plain", Content_Encoding="gzip")
    assert "汉字" in (text := await fetch(endless)) and "Only the first 5,000,000 bytes" in text
    assert "Only the first 5,000,000 bytes" in await fetch(packed)


async def test_a_dripping_server_runs_out_of_time(site, monkeypatch):
    monkeypatch.setattr(http, "SECONDS", 0.3)
    with pytest.raises(ToolError, match="did not answer within"):
        await fetch(site.page("/", lambda: (time.sleep(0.02) or b"x" for _ in itertools.count())))


@pytest.mark.parametrize(
    ("page", "message"),
    [
        ({"status": 404, "body": "<h1>Gone</h1>"}, "HTTP 404.*Gone"),
        ({"content_type": "application/pdf"}, "application/pdf, not text"),
        ({"content_type": "application/octet-stream", "body": b"a\0b"}, "binary data"),
        ({"status": 302, "Location": "/"}, "more than 10 times"),
        ({"status": 302, "Location": "file:///notes.txt"}, "not an http or https address"),
        ({"body": "not packed", "Content_Encoding": "gzip"}, "Cannot fetch"),
    ],
)
async def test_a_failure_names_its_cause(site, page, message):
    with pytest.raises(ToolError, match=message):
        await fetch(site.page("/", **page))


@pytest.mark.parametrize("url", ["", "file:///notes.txt", "http://", "http://[", "http://127.0.0.1:99999"])
async def test_an_unusable_address_is_refused(url):
    with pytest.raises(ToolError, match=r"not an http|Cannot fetch"):
        await fetch(url)


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1", "224.0.0.1"),
        *("::1", "::", "fe80::1%eth0", "fd00::1", "fec0::1", "ff02::1"),
        *("::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::"),
    ],
)
def test_these_addresses_are_not_public(address):
    assert not is_public(address)


@pytest.mark.parametrize("address", ["93.184.216.34", "2606:2800:220:1::1", "64:ff9b::5db8:d822"])
def test_these_addresses_are_public(address):
    assert is_public(address)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"])
async def test_a_private_server_is_not_contacted_however_it_is_spelled(site, host):
    with pytest.raises(ToolError, match=r"web\.allow_private"):
        await fetch(f"http://{host}:{site.port}/", allow_private=False)
    assert not site.requests


async def test_a_redirect_is_checked_like_the_first_address(site, dns):
    with Website("127.0.0.2") as private:
        url = site.page("/", status=302, Location=private.page("/", "inside"))
        with pytest.raises(ToolError, match=r"private address \(127\.0\.0\.2\)"):
            await fetch(url, allow_private=False)
        assert site.requests and not private.requests
        assert await fetch(url) == f"[{private.url}/]\ninside"


async def test_one_private_answer_among_public_ones_refuses_the_name(site, dns):
    dns.append(["127.0.0.1", "127.0.0.2"])
    with pytest.raises(ToolError, match="private address"):
        await fetch(f"http://docs.test:{site.port}/", allow_private=False)


async def test_it_connects_to_the_address_that_it_checked(site, dns):
    dns += [["127.0.0.1"], ["127.0.0.2"]]
    site.page("/", "checked")
    assert (await fetch(f"http://docs.test:{site.port}/", allow_private=False)).endswith("checked")
    assert (dns, site.requests[0]["host"]) == ([["127.0.0.2"]], f"docs.test:{site.port}")


async def test_the_certificate_must_fit_the_name_that_was_asked_for(tmp_path, dns, monkeypatch):
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key -out cert"
    names = ["-subj", "/CN=docs.test", "-addext", "subjectAltName=DNS:docs.test"]
    subprocess.run([*make.split(), *names], cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
    dns.append(["127.0.0.1"])
    with Website(tls=tls) as site:
        site.page("/", "secure")
        assert (await fetch(f"docs.test:{site.port}/", allow_private=False)).endswith("secure")
        with pytest.raises(ToolError, match="CERTIFICATE_VERIFY_FAILED"):
            await fetch(f"https://127.0.0.1:{site.port}/", allow_private=False)


async def test_a_proxy_is_asked_for_the_checked_address(site, dns, monkeypatch):
    dns.append(["127.0.0.1"])
    with Website() as proxy:
        proxy.page("/", "proxied")
        monkeypatch.setenv("http_proxy", proxy.url)
        assert (await fetch(f"http://docs.test:{site.port}/", allow_private=False)).endswith("proxied")
    assert proxy.requests[0]["target"] == f"{site.url}/"


async def test_a_server_is_read_while_a_job_of_the_agent_runs_it(project, site):
    project.file("docs/index.html", "<p>Hello from the job")
    async with project.session():
        shell = project.runtime.shell
        tool = WebFetchTool(Web(), shell.listening)
        job = await shell.start(f"{sys.executable} -u -m http.server 0 --bind 127.0.0.1")
        await job.wait_for_output(30)
        port = re.search(r"port (\d+)", (await shell.read(job.id)).output)[1]
        for url in (f"http://127.0.0.1:{port}/docs", f"localhost:{port}/docs/"):
            assert "Hello from the job" in (await use(tool, url=url)).text
        with pytest.raises(ToolError, match="private"):
            await use(tool, url=site.page("/", "Another program's"))
        await shell.stop(job.id)
        assert shell.listening() == set() and site.requests == []
