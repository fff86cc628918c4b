"""How a check asks for a pseudo-terminal or a browser, and how keys are written."""

import re
import shlex
import sys
from pathlib import Path

from my_agent.models.evidence import PAGE_CHECK

ROWS, COLUMNS = 40, 120
TERM = "linux"
"""The terminal that `screen` emulates."""
WAIT_SECONDS = 0.5
WAIT_MARK = "\0wait {}\0"
"""Put into the output where each numbered `<wait>` ended."""

_CHECK = re.compile(r"\s*pty(?:\[(.*?)\])?:\s*(.*)", re.DOTALL)
BROWSER = shlex.join([sys.executable, "-E", "-P", "-X", "utf8", str(Path(__file__).with_name("browser.py"))])
_NAMED = {
    "enter": "\r",
    "tab": "\t",
    "esc": "\x1b",
    "space": " ",
    "backspace": "\x7f",
    "up": "\x1b[A",
    "down": "\x1b[B",
    "right": "\x1b[C",
    "left": "\x1b[D",
    "wait": "",
}
_ESCAPED = {"\\n": "\r", "\\r": "\r", "\\t": "\t", "\\e": "\x1b", "\\\\": "\\", "\n": "\r"}
_KEY = re.compile(
    rf"(?i:<(?P<name>{'|'.join(_NAMED)})>|<ctrl[-+](?P<control>[a-z])>)|\\x(?P<code>[0-9a-fA-F]{{2}})|\\[nrte\\]|.",
    re.DOTALL,
)
_PRESS = re.compile(r"\x1b[\[O][0-9;]*[A-Z~]|.", re.DOTALL)


def split_check(check: str) -> tuple[str, str | None]:
    """The shell command for a check, and the keys for its terminal, which only `pty:` and `pty[KEYS]:` have."""
    if page := PAGE_CHECK.fullmatch(check):
        return " ".join([BROWSER, shlex.join([f"--page={page['target']}", f"--keys={page['keys'] or ''}"])]), None
    return as_typed(check)


def opens_a_server(check: str) -> bool:
    return bool((page := PAGE_CHECK.fullmatch(check)) and "://" in page["target"])


def as_typed(check: str) -> tuple[str, str | None]:
    """The command and keys with which a model would run a check. The `bash` tool takes `page:` as it is."""
    found = _CHECK.fullmatch(check)
    return (found[2], found[1] or "") if found else (check, None)


def keystrokes(keys: str) -> list[list[str]]:
    """What each key press sends, in bursts with a `<wait>` between them."""
    bursts = [""]
    for key in _KEY.finditer(keys):
        if key["name"] and key["name"].lower() == "wait":
            bursts.append("")
        elif key["name"]:
            bursts[-1] += _NAMED[key["name"].lower()]
        elif key["control"]:
            bursts[-1] += chr(ord(key["control"]) & 0x1F)
        elif key["code"]:
            bursts[-1] += chr(int(key["code"], 16))
        else:
            bursts[-1] += _ESCAPED.get(key[0], key[0])
    # An escape sequence that arrives in pieces is read as the Escape key.
    return [_PRESS.findall(burst) for burst in bursts]
