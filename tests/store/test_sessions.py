import unicodedata
from contextlib import closing

import pytest

from my_agent.models.errors import UsageError
from my_agent.models.events import Compaction, Position
from my_agent.store.jsonl import BusyError
from my_agent.store.redaction import Redactor
from my_agent.store.session_tree import Began, Named, Noted, RunAdded, Shortened
from my_agent.store.sessions import SessionStore

KEY = "sk-abcdef0123456789abcdef"


@pytest.fixture
def warnings():
    return []


@pytest.fixture
def store(tmp_path, warnings):
    return SessionStore(tmp_path / "runs", tmp_path / "ws", "ann", Redactor(), warnings.append)


def write(store, id, *entries):
    with closing(store.open(Began(id=id, date="2026-01-01"))) as log:
        for entry in entries:
            log.add(entry)


def files(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_ids_stay_apart_even_where_names_are_folded(store, tmp_path):
    ids = ["a", "A", "a ", "a/b", "a_b", "../a", "..", "CON", "é", "e\u0301", "甲", "乙", "a\0", "x" * 200]
    paths = [store.for_user(user).path(id) for user in ids for id in ids]
    assert len({unicodedata.normalize("NFC", str(path)).casefold() for path in paths}) == len(paths)
    assert all(path.parent.parent == tmp_path / "runs/sessions" for path in paths)
    for id in ids:
        write(store, id, RunAdded(run="r", label=id))
    assert sorted(summary.id for summary in store.summaries()) == sorted(ids)
    assert store.for_user("Ann").summaries() == []


def test_a_session_with_nothing_in_it_leaves_no_file(store, tmp_path):
    write(store, "named", Named(title="Later"))
    with closing(store.new(Began(id="fresh", date=""))) as log:
        log.add(Named(title="Later"))
    assert files(tmp_path) == []


def test_an_open_session_can_be_neither_opened_again_nor_deleted(store):
    with closing(store.open(Began(id="one", date=""))) as log:
        log.add(RunAdded(run="r"))
        for attempt in (lambda: write(store, "one"), lambda: store.delete("one")):
            with pytest.raises(BusyError, match="Session one is open in another"):
                attempt()
        assert [summary.runs for summary in store.summaries()] == [1]
    write(store, "one", Named(title="Free again"))
    assert store.read("one").title == "Free again"


def test_a_torn_or_damaged_line_costs_only_itself(store, warnings):
    write(store, "one", RunAdded(run="r1", label="line\u2028separator"))
    with store.path("one").open("ab") as file:
        file.write(b'\xff[not json\n{"v":1,"type":"run_added","ru')
    write(store, "one", RunAdded(run="r2", parent=Position(run="r1", seq=5)))
    tree = store.read("one")
    assert [(node.run, seq) for node, seq in tree.branch(tree.head, tree.head_seq)] == [("r1", 5), ("r2", None)]
    assert tree.title == "line\u2028separator"
    assert "1 damaged line" in warnings[0]


def test_a_log_from_a_later_release_is_refused_and_left_alone(store, warnings):
    write(store, "one", RunAdded(run="r1"))
    later = store.path("one").read_bytes() + b'{"v":2,"type":"named","title":"x"}\n'
    store.path("one").write_bytes(later)
    with pytest.raises(UsageError, match="later my-agent"):
        write(store, "one")
    assert store.summaries() == [] and "later my-agent" in warnings[0]
    assert store.path("one").read_bytes() == later


def test_credentials_do_not_reach_the_log(store, tmp_path):
    write(store, "one", Noted(text=KEY), Named(title=f"use {KEY}"), Shortened(compaction=Compaction(digest=KEY)))
    assert store.summaries()[0].title.startswith("use ")
    assert not [path for path in files(tmp_path) if KEY.encode() in path.read_bytes()]


def test_a_session_that_is_still_open_is_listed_as_it_stands(store):
    for n in range(10):
        write(store, f"s{n}", RunAdded(run=f"r{n}", label=f"request {n}"))
    with closing(store.open(Began(id="s7", date=""))) as still_open:
        still_open.add(Named(title="Renamed"))
        titles = {summary.id: summary.title for summary in store.summaries()}
    assert titles == {f"s{n}": f"request {n}" for n in range(10)} | {"s7": "Renamed"}


def test_an_older_releases_index_is_passed_over_and_keeps_no_deleted_title(store, tmp_path):
    write(store, "one", RunAdded(run="r", label="hello"))
    (store.directory / "index").write_bytes(b'[1]\n{"v":1,"summary":{"title":"hello"}}\n\xff\n')
    assert [summary.title for summary in store.summaries()] == ["hello"]
    store.delete("one")
    assert not [path for path in files(tmp_path) if b"hello" in path.read_bytes()]


def test_deleting_frees_only_the_runs_that_nothing_else_needs(store, tmp_path):
    write(store, "origin", RunAdded(run="r1"), RunAdded(run="r2"), Named(title="PRIVATE"))
    write(store, "fork", RunAdded(run="r1", until=3))
    assert store.delete("origin") == {"r2"}
    assert not [path for path in files(tmp_path) if b"PRIVATE" in path.read_bytes()]
    assert store.delete("fork") == {"r1"}


def test_a_session_is_found_by_id_title_or_prefix(store):
    write(store, "abc", RunAdded(run="r1"))
    write(store, "abcd", RunAdded(run="r2"), Named(title="My work"))
    write(store, "xyz", RunAdded(run="r3"))
    assert [store.find(ref) for ref in ("abc", "My work", "x")] == ["abc", "abcd", "xyz"]
    for ref, cause in (("ab", "matches 2"), ("nope", "no session"), ("", "no session")):
        with pytest.raises(UsageError, match=cause):
            store.find(ref)
