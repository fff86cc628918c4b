"""The languages that can be parsed, and the probe with which each tells that a statement ran.

A probe is source code that touches a file once. So it is heard through any runner, transpiler or child process.
Where it cannot touch the file it crashes, so that code which ran is never taken for code that did not.
"""

from pathlib import PurePosixPath
from typing import NamedTuple


class Language(NamedTuple):
    """In the templates, $file is the quoted path to touch, $n the probe's number, and $id the source file's."""

    grammar: str
    probe: str = ""
    header: str = ""
    """It also asks linters and type checkers to pass over the file, since they may run before the tests."""
    footer: str = ""
    """Here $n is more than any probe's number."""
    runs_on_load: bool = False
    """Its top level holds statements."""
    null: str = ""
    """What any function may return, if there is such a value."""
    truths: tuple[str, str] = ("true", "false")


# Tests mock `os` and the common functions of `fs`, so these use what is beneath or beside them.
_PYTHON = Language(
    "python",
    'hasattr(__import__("posix"), "_p$n") or setattr(__import__("posix"), "_p$n", __import__("posix").utime($file))',
    "# ruff: noqa\n# flake8: noqa\n# pylint: skip-file\n# mypy: ignore-errors\n# fmt: off\n",
    runs_on_load=True,
    null="None",
    truths=("True", "False"),
)
_JAVASCRIPT = Language(
    "javascript",
    'void (globalThis[Symbol.for("p$n")] || ((globalThis.myAgentRequire || globalThis.process.getBuiltinModule'
    ' || require)("fs").lutimesSync($file, 1, 1), globalThis[Symbol.for("p$n")] = 1))',
    "// @ts-nocheck\n/* eslint-disable */\n",
    runs_on_load=True,
    null="null",
)
_C = Language(
    "c",
    "{ static char probed; if (!probed) { probed = 1; probe$id($file); } }",
    "static void probe$id(const char *);\n",
    "\n#ifndef PROBE$id\n#define PROBE$id\n#include <stdlib.h>\n#include <utime.h>\n"
    "static void probe$id(const char *file) { if (utime(file, 0)) abort(); }\n#endif\n",
    truths=("1", "0"),
)
_GO = Language(
    "go",
    "probe$id($n, $file)",
    '; import probeos "os"; import probesync "sync"',
    "\nvar probed$id [$n]probesync.Once\nfunc probe$id(n int, file string) {\n"
    "probed$id[n].Do(func() { if err := probeos.Truncate(file, 0); err != nil { panic(err) } })\n}\n",
)
_RUST = Language(
    "rust",
    '{ static P: ::std::sync::Once = ::std::sync::Once::new(); P.call_once(|| ::std::fs::write($file, "").unwrap()); }',
)
_JAVA = Language(
    "java",
    'if (System.getProperties().putIfAbsent("p$n", "") == null && !new java.io.File($file).setLastModified(1000))'
    " { throw new Error(); }",
)
_BY_SUFFIX = {
    suffix: language
    for suffixes, language in {
        ".py": _PYTHON,
        ".js .jsx .mjs .cjs": _JAVASCRIPT,
        ".ts .mts .cts": _JAVASCRIPT._replace(grammar="typescript"),
        ".tsx": _JAVASCRIPT._replace(grammar="tsx"),
        ".go": _GO,
        ".c": _C,
        ".cc .cpp .h .hpp": _C._replace(grammar="cpp"),
        ".rs": _RUST,
        ".java": _JAVA,
        ".rb": Language("ruby", "$$p$n ||= ::File.utime(nil, nil, $file)", runs_on_load=True),
        ".php": Language("php", "\\touch($file) || exit(1)", null="null"),
        # The statement that follows may ask for the last exit code.
        ".sh .bash": Language("bash", "(last=$$?; : >$file || kill $$$$; exit $$last) && :", runs_on_load=True),
        ".cs": Language("csharp"),
        ".kt": Language("kotlin"),
        ".scala": Language("scala"),
        ".swift": Language("swift"),
        ".lua": Language("lua"),
    }.items()
    for suffix in suffixes.split()
}


def language_of(path: str) -> Language | None:
    return _BY_SUFFIX.get(PurePosixPath(path).suffix)
