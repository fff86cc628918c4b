"""Translation of messages: English text is the key, and `locales/<language>.json` holds each other language."""

import json
import os
import re
from pathlib import Path

LOCALES = Path(__file__).with_name("locales")

STORED = "stored:"
"""Marks the entries for `tr_stored`."""
MAX_STORED = 2000

_catalog: dict[str, str] = {}


def languages() -> list[str]:
    return ["en", *sorted(path.stem for path in LOCALES.glob("*.json"))]


def set_language(setting: str) -> None:
    """`auto` follows the locale variables, in POSIX order. A language without a catalogue is shown in English."""
    if setting == "auto":
        setting = next(filter(None, map(os.environ.get, ("LC_ALL", "LC_MESSAGES", "LANG"))), "").lower()[:2]
    _catalog.clear()
    if setting in languages()[1:]:
        _catalog.update(json.loads((LOCALES / f"{setting}.json").read_bytes()))


def tr(text: str, /, **values: object) -> str:
    words = _catalog.get(text, text)
    return words.format(**values) if values else words


class Sentence(str):
    """English text that keeps its template and values, so that it can be stored, and translated when it is shown."""

    template: str
    values: dict[str, object]


def msg(template: str, /, **values: object) -> Sentence:
    """A sentence for the log or the result object. A value may be a sentence too."""
    sentence = Sentence(template.format(**values) if values else template)
    sentence.template, sentence.values = template, values
    return sentence


def tr_stored(text: str) -> str:
    """Translate a sentence that a log holds in English, by the entry whose fixed words fit it best."""
    keys = [key for key in _catalog if key.startswith(STORED)] if len(text) <= MAX_STORED else []
    for key in sorted(keys, key=len, reverse=True):
        parts = re.split(r"\{(\w+)\}", key.removeprefix(STORED))
        pattern = "".join(f"(?P<{part}>.*?)" if n % 2 else re.escape(part) for n, part in enumerate(parts))
        if all(part in text for part in parts[::2]) and (found := re.fullmatch(pattern, text, re.DOTALL)):
            values = found.groupdict()
            # A placeholder named `why…` holds words of its own.
            return _catalog[key].format(**{k: tr_stored(v) if k.startswith("why") else v for k, v in values.items()})
    return text
