"""Translation of messages: English text is the key, and `locales/<language>.json` holds each other language."""

import json
import os
from collections.abc import Callable, Iterable
from pathlib import Path

LOCALES = Path(__file__).with_name("locales")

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


class Sentence(str):
    """English text that keeps its template and values, so that it can be stored, and translated when it is shown.

    An f-string, a slice or a method of `str` gives plain English. `msg`, `joined` and `edited` give a sentence.
    """

    template: str
    values: dict[str, str | float]

    def __str__(self) -> str:
        """Itself, so that `str(error)` is the sentence that the error was raised with."""
        return self


def msg(template: str, /, **values: object) -> Sentence:
    """A sentence for the log, the result object or an exception. A value may be a sentence, or an error with one."""
    kept = {name: value if isinstance(value, int | float) else str(value) for name, value in values.items()}
    sentence = Sentence(template.format(**kept) if kept else template)
    sentence.template, sentence.values = template, kept
    return sentence


def joined(separator: str, parts: Iterable[str]) -> str:
    """`separator.join` for sentences. Empty parts are left out."""
    values = {f"part{n}": part for n, part in enumerate(parts) if part}
    if not any(isinstance(part, Sentence) for part in values.values()):
        return separator.join(values.values())  # The log would hold it twice for nothing.
    return msg(separator.join("{" + name + "}" for name in values), **values)


def edited(text: str, edit: Callable[[str], str]) -> str:
    """`edit(text)`, such as a redaction or a cut. It stays a sentence if editing each value gives the same text."""
    whole = edit(text)
    if not isinstance(text, Sentence) or whole == text:
        return text if whole == text else whole
    values = {name: edited(value, edit) if isinstance(value, str) else value for name, value in text.values.items()}
    sentence = msg(text.template, **values)
    return sentence if sentence == whole else whole


def tr(template: str, /, **values: object) -> str:
    """Text that is only shown, in the user's language. A value that is a sentence is translated too."""
    words = _catalog.get(template, template)
    shown = {name: display(value) if isinstance(value, str | Exception) else value for name, value in values.items()}
    return words.format(**shown) if shown else words


def display(text: str | Exception) -> str:
    """A sentence, or an error's, in the user's language. Any other text is someone else's, and stays as it is."""
    text = str(text)
    return tr(text.template, **text.values) if isinstance(text, Sentence) else text
