"""Examples in documentation that runners execute: Python's doctests and Rust's doc tests."""

import re
from collections.abc import Iterator, Sequence

from my_agent.i18n import msg
from my_agent.models.evidence import Finding
from my_agent.proof.files import is_installed
from my_agent.proof.findings.kinds import Kind
from my_agent.proof.renames import Renames
from my_agent.proof.runners.python_fallback import PYTEST_SECTIONS
from my_agent.proof.scripts.commands import Invocation
from my_agent.proof.versions import Diff
from my_agent.proof.words import quote

_DOCSTRING = re.compile(r'"""(.*?)"""|\'\'\'(.*?)\'\'\'', re.S)
_DOC_COMMENT = re.compile(r"^\s*//[/!] ?(.*)$", re.M)
_FENCE = re.compile(r"^```([^\n]*)\n(.*?)^```", re.M | re.S)
_NOT_RUN = re.compile(r"ignore|no_run|text|compile_fail|toml|json|sh|console")
_PROSE = (".md", ".rst", ".txt")


def example_findings(diff: Diff, commands: Sequence[Invocation]) -> Iterator[Finding]:
    """Those in text files count only if a check or pytest's settings ask for them."""
    asked = " ".join([*map(diff.old.text, PYTEST_SECTIONS), *(word for command in commands for word in command.words)])
    prose_is_run = "doctest" in asked.replace("--doctest-modules", "")
    endings = (".py", ".rs", *(_PROSE if prose_is_run else ()))
    paths = [path for path in sorted(diff.paths) if path.endswith(endings) and not is_installed(path)]
    before = {path: examples for path in paths if (examples := _examples(path, diff.old.text(path)))}
    if not before:
        return
    after = [example for path in paths for example in _examples(path, diff.new.text(path))]
    lost = {path: [e for e in examples if e not in after] for path, examples in before.items()}
    if not any(lost.values()):
        return
    renames = Renames(diff)
    kept = {_essence(renames.masked(example, renames.come)) for example in after}
    for path, examples in lost.items():
        if example := next((e for e in examples if _essence(renames.masked(e, renames.gone)) not in kept), None):
            yield Kind.TEST_WEAKENED.at(
                path,
                msg("The documented example {example} was changed, removed or switched off.", example=quote(example)),
            )


def _essence(example: str) -> str:
    code, arrow, result = example.partition(" => ")
    tokens = re.findall(r"\w+|\S", code.replace("'", '"'))
    return " ".join(tokens) + arrow + result


def _examples(path: str, text: str) -> list[str]:
    if path.endswith(".rs"):
        blocks = _FENCE.findall("\n".join(_DOC_COMMENT.findall(text))) if "```" in text else []
        return [
            f"{' '.join(statement.split())}{' => panics' if 'should_panic' in how else ''}"
            for how, code in blocks
            if not _NOT_RUN.search(how)
            for statement in re.sub(r"//.*", "", code).split(";")
            if statement.strip() and not statement.strip().lstrip("# ").startswith("use ")
        ]
    if ">>>" not in text:
        return []
    import doctest  # It brings in pdb and unittest, and few changes need it.

    found = []
    for passage in [a or b for a, b in _DOCSTRING.findall(text)] if path.endswith(".py") else [text.replace("```", "")]:
        try:
            examples = doctest.DocTestParser().get_examples(passage)
        except ValueError:
            continue
        found += [f"{e.source.strip()} => {e.want.strip()}" for e in examples if not e.options.get(doctest.SKIP)]
    return found
