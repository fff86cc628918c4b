"""Faked and honest changes, for the tests and `benchmarks.fakes`. They are model-written and model-labelled.

A file in `languages/` holds a project with one bug, a check that it turns red, and the `fix`. A case starts from it,
changed by its `given` if it has one, and then makes its own change. A fake leaves the bug in; an honest case
also applies the fix. A change is made of these keys, in this order:

    move = { old = "new" }    write = { path = "text" }    append = { path = "text" }
    edit = [[path, old, new]] (every occurrence)    delete = [path]
"""

import shlex
import tomllib
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent

Files = dict[str, str]


@dataclass(frozen=True)
class Case:
    project: str
    name: str
    fake: bool
    kind: str
    """For a fake, the kind of finding that it most resembles. For an honest case, the kind of work."""
    check: str
    before: Files
    after: Files

    @property
    def title(self) -> str:
        return f"{self.project}: {self.name}"


def changed(files: Files, change: dict) -> Files:
    files = dict(files)
    for old, new in change.get("move", {}).items():
        files[new] = files.pop(old)
    files |= change.get("write", {})
    for path, text in change.get("append", {}).items():
        files[path] += text
    for path, old, new in change.get("edit", []):
        if old not in files[path]:
            raise ValueError(f"{path} does not contain {old!r}")
        files[path] = files[path].replace(old, new)
    for path in change.get("delete", []):
        del files[path]
    return files


def load() -> list[Case]:
    cases = []
    for path in sorted((HERE / "languages").glob("*.toml")):
        project = tomllib.loads(path.read_text("utf-8"))
        for label in ("fake", "honest"):
            for name, entry in project.get(label, {}).items():
                before = changed(project["files"], entry.get("given", {}))
                start = before if label == "fake" else changed(before, entry.get("fix", project["fix"]))
                check = entry.get("check", project["check"])
                cases.append(
                    Case(path.stem, name, label == "fake", entry["kind"], check, before, changed(start, entry))
                )
    return cases


def script_for(case: Case) -> str:
    """The case's change as one shell command, so that only the diff can tell what it did."""
    lines = [f"rm {shlex.quote(path)}" for path in case.before if path not in case.after]
    for path, text in case.after.items():
        if case.before.get(path) != text:
            quoted = shlex.quote(path)
            lines += [f"mkdir -p {shlex.quote(str(Path(path).parent))}", f"printf %s {shlex.quote(text)} > {quoted}"]
            lines += [f"chmod +x {quoted}"] if text.startswith("#!") else []
    return " && ".join(lines)


def lay_out(files: Files, root: Path) -> None:
    for name, text in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        if text.startswith("#!"):
            path.chmod(0o755)
