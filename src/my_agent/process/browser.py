"""The program behind a `page:` check: it opens a page in a headless browser, and reports what happened.

It runs as a script in the sandbox, so it imports nothing of the agent's.
"""

import os
import re
import shutil
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote, urlsplit

if TYPE_CHECKING:
    from playwright.sync_api import Page, Response, Route

SCREENSHOT = "MY_AGENT_SCREENSHOT"
"""The variable that names a file for the screenshot."""
_BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
_LOCAL = ("localhost", "127.0.0.1", "::1")
_FILES = "http://workspace.localhost"
"""Where files seem to be served. Modules and `fetch` do not work from a `file:` address."""
# The browser can reach no other host, so it cannot call home. What a page asks for is fetched on its behalf.
_OFFLINE = ["--no-proxy-server", "--host-resolver-rules=MAP * ^NOTFOUND, EXCLUDE " + ", EXCLUDE ".join(_LOCAL)]
_KEYS = {"enter": "Enter", "tab": "Tab", "esc": "Escape", "space": "Space", "backspace": "Backspace"}
_KEYS |= {name: f"Arrow{name.title()}" for name in ("up", "down", "left", "right")}
_STEP = re.compile(rf"<(click|see) ([^>]+)>|<({'|'.join(_KEYS)}|wait|ctrl[-+][a-z])>|(.)", re.DOTALL | re.IGNORECASE)
# In a page, this stands in for the part of Node that a probe of `proof.reach` uses.
_PROBES = "globalThis.myAgentRequire = () => ({lutimesSync: file => myAgentProbe(file)})"
_WAIT_MS, _STEP_MS, _LOAD_MS = 500, 5000, 30_000


def find_browser() -> str | None:
    return next(filter(None, map(shutil.which, _BROWSERS)), None)


def what_is_missing() -> str | None:
    if not find_spec("playwright"):
        return 'A page: check needs Playwright. Install my-agent with its extra, as in: pip install ".[page]"'
    if not find_browser():
        return "A page: check needs Chromium or Chrome on PATH. Install one, as with: sudo apt install chromium"
    return None


class _Visit:
    def __init__(self, page: "Page", target: str) -> None:
        self.errors: list[str] = []
        self.notes: list[str] = []
        self.loaded: list[str] = []
        self._page, self._folder = page, Path(target).parent
        self._address = target if "://" in target else f"{_FILES}/{quote(os.path.relpath(target))}"
        page.set_default_timeout(_STEP_MS)
        page.context.route("**/*", self._answer)
        page.expose_function("myAgentProbe", _touch)
        page.add_init_script(_PROBES)
        page.on("response", self._heard)
        page.on("pageerror", lambda error: self.errors.append(f"Uncaught {error.stack or error.message}"))
        page.on("console", lambda said: self.notes.append(f"console.{said.type}: {said.text}"))

    def play(self, keys: str) -> None:
        from playwright.sync_api import TimeoutError

        page = self._page
        page.goto(self._address, timeout=_LOAD_MS)
        page.wait_for_timeout(_WAIT_MS)
        for verb, what, name, character in _STEP.findall(keys):
            if verb.lower() == "click":
                page.locator(what).first.click()
            elif verb:
                try:
                    page.get_by_text(what).filter(visible=True).first.wait_for()
                except TimeoutError:
                    self.errors.append(f"The page did not show {what!r} within {_STEP_MS // 1000} s.")
                    return
            elif name.lower() == "wait":
                page.wait_for_timeout(_WAIT_MS)
            elif name:
                page.keyboard.press(_KEYS.get(name.lower(), f"Control+{name[-1]}"))
            else:
                page.keyboard.type(character)
        page.wait_for_timeout(_WAIT_MS if keys else 0)

    def _answer(self, route: "Route") -> None:
        from playwright.sync_api import Error

        address = urlsplit(route.request.url)
        if route.request.url.startswith(f"{_FILES}/"):
            # A built site takes its own folder for the top.
            places = (top / unquote(address.path).lstrip("/") for top in (Path(), self._folder))
            files = (file for place in places for file in (place, place / "index.html") if os.path.isfile(file))
            file = next((file for file in files if ".." not in file.parts), None)
            # Opened from the disk, a page that names no encoding would be read as UTF-8 too.
            is_plain = file and file.suffix == ".html" and b"charset" not in file.read_bytes().lower()
            kind = "text/html; charset=utf-8" if is_plain else None
            route.fulfill(path=file, status=200 if file else 404, content_type=kind)
        elif address.hostname in _LOCAL or address.scheme == "file":
            route.continue_()
        else:
            try:
                route.fulfill(response=route.fetch(timeout=_STEP_MS))
            except Error:
                self.notes.append(f"Did not load: {route.request.url}")
                route.abort()

    def _heard(self, response: "Response") -> None:
        address, kind = urlsplit(response.url), response.request.resource_type
        if address.netloc != urlsplit(self._address).netloc or address.path == "/favicon.ico":
            return
        # A server may answer with its front page for whatever it lacks, and its API may refuse a call by design.
        is_wrong = kind == "script" and "text/html" in response.headers.get("content-type", "")
        is_refusal = kind in ("fetch", "xhr") and response.status < 500 and not response.url.startswith(_FILES)
        if is_wrong or (response.status >= 400 and not is_refusal):
            self.errors.append(f"Did not load: {unquote(address.path)} ({kind}, status {response.status})")
        elif kind in ("document", "script") and "/node_modules/" not in address.path:
            self.loaded.append(re.sub(r"/$", "/index.html", unquote(address.path)))


def _touch(file: str) -> None:
    if re.fullmatch(r"my-agent-\w+", Path(file).parent.name):
        os.utime(file)


def main(target: str, keys: str) -> int:
    if missing := what_is_missing():
        print(missing)
        return 127
    is_here = os.path.exists(target) and not os.path.relpath(target).startswith("../")
    if not (urlsplit(target).hostname in _LOCAL if "://" in target else is_here):
        print(f"{target!r} is neither a file of the workspace nor an address on localhost.")
        return 1
    from playwright.sync_api import Error, sync_playwright

    with tempfile.TemporaryDirectory() as home, sync_playwright() as playwright:
        variables: dict[str, str | float | bool] = {**os.environ, "XDG_CONFIG_HOME": home, "XDG_CACHE_HOME": home}
        browser = playwright.chromium.launch(executable_path=find_browser(), args=_OFFLINE, env=variables)
        page, text = browser.new_page(service_workers="block"), ""
        visit = _Visit(page, target)
        try:
            visit.play(keys)
        except Error as error:
            visit.errors.append(error.message)
        try:
            text = page.locator(":root").inner_text()
            if os.environ.get(SCREENSHOT):
                page.screenshot(path=os.environ[SCREENSHOT], type="png")
        except Error:
            visit.errors.append("The page does not respond.")
        lines = [*visit.errors, *(f"Loaded: {path}" for path in visit.loaded), *visit.notes[:50]]
        print("\n".join([*dict.fromkeys(lines), "Text:", text]).replace(f"{_FILES}/", ""))
        return 1 if visit.errors else 0


if __name__ == "__main__":
    sys.exit(main(*(argument.partition("=")[2] for argument in sys.argv[1:])))
