import json

import pytest

from my_agent.batch.runner import secrets_of
from my_agent.batch.tasks import TaskFile
from my_agent.copies.task import Source
from my_agent.models.errors import UsageError

GOOD = '{"id": "good", "prompt": "Do it."}'


@pytest.fixture
def read(tmp_path):
    (tmp_path / "work").mkdir()

    def read(content):
        (tmp_path / "tasks.jsonl").write_bytes(content if isinstance(content, bytes) else content.encode())
        return TaskFile(tmp_path / "tasks.jsonl", tmp_path / "work")

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_reads_the_same_however_it_was_saved(read, encoding):
    text = (
        f'\r\n{GOOD}\r\n  \r\n{{"id": 7, "prompt": "一\u2028二", "checks": null}}\r\n{{"id": "任务 3", "prompt": "x"}}'
    )
    tasks = read(text.encode(encoding)).tasks
    assert [(task.id, task.prompt) for task in tasks] == [("good", "Do it."), ("7", "一\u2028二"), ("任务 3", "x")]


@pytest.mark.parametrize(
    "id",
    ["", "..", "../x", "a/../b", "/a", "a/", "good.patch/a", ".hidden", "-rf", "a\nb", "\x1b[2J", "\ud800", "é" * 101],
)
def test_an_id_must_be_a_safe_file_name(read, id):
    with pytest.raises(UsageError, match="line 2: id: "):
        read(f"{GOOD}\n{json.dumps({'id': id, 'prompt': 'x'})}")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("{not json", "not valid JSON"),
        ("[1]", "a task is an object"),
        ('{"id": "x", "prompt": "x", "checks": ["false"], "checks": []}', "'checks' is given twice"),
        ({"protect": [__file__]}, "Cannot protect"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
        ({"id": "GOOD"}, "already used on line 1"),
        ({"prompt": " "}, "prompt: must not be empty"),
        ({"prompt": "x" * 1_000_001}, "larger than the limit"),
        ({"check": ["true"]}, "check: unknown key"),
        ({"checks": "true"}, "checks: Input should be a list"),
        ({"timeout": 0}, "timeout"),
        ({"v": 2}, "v: "),
        ({"workspace": "missing"}, "neither a folder nor a git URL"),
        ({"workspace": "a\0b"}, "NUL"),
        ({"workspace": "https://me:word@127.0.0.1/x.git"}, "holds a credential"),
        ({"revision": "main"}, "not the root of a git repository"),
        ({"revision": "--upload-pack=x"}, "must name a commit"),
        ({"hidden_files": {"a": {"text": ""}}}, "without hidden_checks"),
        ({"hidden_checks": ["true"], "hidden_files": {"../a": {"text": ""}}}, "inside the workspace"),
        ({"hidden_checks": ["true"], "hidden_files": {"a": "missing"}}, "does not exist"),
        ({"hidden_checks": ["true"], "hidden_files": {"a": "."}}, "holds the workspace itself"),
    ],
)
def test_a_bad_line_is_named_with_its_cause(read, line, cause):
    text = line if isinstance(line, str) else json.dumps({"id": "other", "prompt": "x"} | line)
    with pytest.raises(UsageError, match=f"line 3: .*{cause}"):
        read(f"{GOOD}\n\n{text}\n")


def test_all_bad_lines_are_told_at_once(read):
    with pytest.raises(UsageError, match=r"(?s)line 1:.*line 20:.*5 more lines"):
        read("nonsense\n" * 25)


def test_an_empty_file_is_refused(read):
    with pytest.raises(UsageError, match="holds no task"):
        read("\n\n")


def test_a_workspace_is_a_folder_beside_the_file_or_a_git_url(read, tmp_path):
    places = [None, ".", f"file://{tmp_path}/work", "git@localhost:a/b.git"]
    file = read("\n".join(json.dumps({"id": n, "prompt": "x", "workspace": p}) for n, p in enumerate(places)))
    assert list(map(file.source, file.tasks)) == [
        Source(tmp_path / "work"),
        Source(tmp_path),
        Source(tmp_path / "work", revision="HEAD"),
        Source(url="git@localhost:a/b.git", revision="HEAD"),
    ]


def test_many_hidden_files_are_hidden_by_their_folder(read, tmp_path):
    tasks = []
    for number in range(60):
        (tmp_path / f"hidden/{number}").mkdir(parents=True)
        (tmp_path / f"hidden/{number}/test.py").touch()
        hidden = {"hidden_checks": ["true"], "hidden_files": {"test.py": f"hidden/{number}/test.py"}}
        tasks.append(json.dumps({"id": number, "prompt": "x", **hidden}))
    secrets = secrets_of(read("\n".join(tasks)), tmp_path / "out", tmp_path / "data")
    assert secrets == (tmp_path / "hidden", tmp_path / "out", tmp_path / "tasks.jsonl")


def test_the_results_may_not_go_around_a_workspace(read, tmp_path):
    with pytest.raises(UsageError, match="folder of its own"):
        secrets_of(read(GOOD), tmp_path, tmp_path.parent / "data")


def test_a_json_array_is_named_as_such(read):
    with pytest.raises(UsageError, match="line 1: this is a JSON array"):
        read(json.dumps([json.loads(GOOD)], indent=2))


def test_an_absolute_protected_path_starts_at_the_tasks_own_workspace(read, tmp_path):
    file = read(json.dumps({"id": "x", "prompt": "x", "workspace": "work", "protect": [f"{tmp_path}/work/a.py"]}))
    assert file.protect(file.tasks[0]) == ("/a.py",)
