import json
import pickle

import pytest

from my_agent.i18n import display, edited, joined, msg, set_language, tr
from my_agent.models.errors import ModelError, UsageError
from my_agent.models.events import Event, EvidenceGathered, Warned
from my_agent.models.evidence import Finding
from my_agent.store.codec import decode, encode, encode_redacted
from my_agent.store.redaction import MARKER, Redactor

MORE = "and {n} more"
CHECK = "Your check still fails: {commands}"


@pytest.fixture(autouse=True)
def chinese():
    set_language("zh")
    yield
    set_language("en")


def event(payload):
    return Event("run", 1, "2026-01-01T00:00:00.000Z", payload.type, payload)


def test_a_sentence_is_english_until_it_is_displayed_and_other_text_is_never_translated():
    sentence = msg(CHECK, commands=joined(" ", ["{x}", "", "Tests", msg(MORE, n=2)]))
    assert sentence == "Your check still fails: {x} Tests and 2 more"
    assert display(sentence) == tr(CHECK, commands=f"{{x}} Tests {tr(MORE, n=2)}")
    assert display("Tests") == "Tests" != tr("Tests")


def test_a_sentence_survives_errors_other_processes_and_copies_of_a_model():
    sentence = msg(CHECK, commands=ModelError("auth", msg(MORE, n=2)))
    copied = Finding(**Finding(kind="k", detail=sentence).model_dump())
    kept = [UsageError(sentence), pickle.loads(pickle.dumps(sentence)), copied.detail, edited(sentence, str.strip)]
    assert {display(text) for text in kept} == {tr(CHECK, commands=tr(MORE, n=2))}


def test_the_log_holds_english_and_replays_in_either_language():
    finding = Finding(kind="k", detail=msg(CHECK, commands=msg(MORE, n=2)))
    line = encode(event(EvidenceGathered(findings=(finding,))))
    assert line.isascii() and json.loads(line)["data"]["findings"][0]["detail"] == "Your check still fails: and 2 more"
    detail = decode(line).data.findings[0].detail
    assert display(detail) == tr(CHECK, commands=tr(MORE, n=2)) and encode(decode(line)) == line
    set_language("en")
    assert display(detail) == finding.detail


@pytest.mark.parametrize("stored", [[], 7, [{"template": "{gone}", "values": {"n": 1}}], [{"template": 1}], [None]])
def test_a_line_without_a_usable_template_shows_its_text_as_stored(stored):
    record = json.loads(encode(event(Warned(text=msg(MORE, n=2))))) | {"sentences": stored}
    assert display(decode(json.dumps(record).encode()).data.text) == "and 2 more"


def test_a_secret_is_in_no_stored_value():
    redactor = Redactor(["hunter2hunter2"])
    line, shown = encode_redacted(event(Warned(text=msg(CHECK, commands="x hunter2hunter2"))), redactor)
    assert b"hunter2" not in line
    assert display(shown.data.text) == display(decode(line).data.text) == tr(CHECK, commands=f"x {MARKER}")

    line, shown = encode_redacted(event(Warned(text=msg("Bearer {token}", token="abcdef123456789"))), redactor)
    assert b"abcdef" not in line and display(shown.data.text) == f"Bearer {MARKER}"
