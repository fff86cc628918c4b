"""Probes and faults, in programs that really run."""

import os
import shutil

import pytest

from my_agent.proof import planting
from my_agent.proof.syntax.outline import outline
from tests.support.runners import base_environment, run

# Each prints 1. A line that says `never` is not run.
PROGRAMS = {
    "a.py": (
        "python a.py",
        '#!/usr/bin/env python\n"""é"""\nfrom __future__ import annotations\nclass A:\n\t@staticmethod\n\tdef f(n):\n'
        '\t\t"""Doc."""\n\t\tif n: x = 1; return x\n\t\tnever = 2\nassert A.f.__doc__\nprint(A.f(1))\n',
    ),
    "a.js": (
        "node a.js",
        '"use strict"\nconst g = (n) => ({ n })\nconst h = a => b => b\n'
        'function f(n) {\n  if (!n)\n    return "never"\n'
        "  else if (n) n = h(0)(g(n).n)\n"
        "  switch (n) {\n    case 1: return this ? 0 : n\n    default: never()\n  }\n}\n"
        "console.log(f(1))\n",
    ),
    "a.go": (
        "go run a.go",
        "package main\n\nfunc f(n int) int {\n\tif m := n; m < 0 {\n\t\tpanic(`never`)\n\t} else if n > 0 {\n"
        "\t\treturn n\n\t} else {\n\t\tpanic(`never`)\n\t}\n}\n\nfunc main() { println(f(1)) }\n",
    ),
    "a.c": (
        "gcc a.c && ./a.out",
        "#include <stdio.h>\nint f(int n) {\n  int m; if (n) return n;\n  return -1; // never\n}\n"
        'int main(void) { printf("%d", f(1)); }\n',
    ),
    "c89.c": (
        "gcc -std=c89 -pedantic-errors -Wall -Wextra -Werror c89.c && ./a.out",
        "#include <stdio.h>\nint f(int n) {\n  int m = n;\n  static int k; if (m) return m + k;\n"
        '  return -1; /* never */\n}\nint main(void) { printf("%d", f(1)); return 0; }\n',
    ),
    "a.rs": (
        "rustc a.rs && ./a",
        'fn f(n: i32) -> i32 {\n  if n > 0 { n } else {\n    panic!("never")\n  }\n}\n'
        'fn main() { println!("{}", f(1)); }\n',
    ),
    "A.java": (
        "java A.java",
        "class A {\n  A() { super(); }\n  static int f(int n) {\n"
        "    if (n > 0) return n;\n    return 0; // never\n  }\n"
        "  public static void main(String[] a) { System.out.println(f(1)); }\n}\n",
    ),
    "a.rb": ("ruby a.rb", "def f(n)\n  if n > 0\n    n\n  else\n    :never\n  end\nend\nputs f(1)\n"),
    "a.php": ("php a.php", "<?php\nfunction f($n) {\n  if ($n) return $n;\n  return 'never';\n}\necho f(1);\n"),
    "a.sh": ("bash a.sh", "f() {\n  false\n  echo $?\n  if false; then\n    never\n  fi\n}\nf\n"),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_probes_tell_which_statements_ran_and_change_nothing_else(tmp_path, name):
    command, text = PROGRAMS[name]
    if not shutil.which(command.split()[0], path=base_environment()["PATH"]):
        pytest.skip(f"needs {command.split()[0]}")
    file = outline(name, text)
    places = [place for f in file.functions for place in (planting.entry(f), *f.statements)]
    places = dict.fromkeys(filter(None, [planting.loading(file), *places]))
    marks = {unit: tmp_path / str(n) for n, unit in enumerate(places)}
    for mark in marks.values():
        mark.write_text(".")
        os.utime(mark, (0, 0))
    (tmp_path / name).write_text(planting.with_probes(file, marks))
    assert run(tmp_path, command, base_environment()).stdout.strip() == "1"
    never = {n for n, line in enumerate(text.split("\n"), 1) if "never" in line}
    assert {unit.line for unit, mark in marks.items() if not mark.stat().st_mtime} == never


def test_a_probe_that_cannot_be_heard_crashes(tmp_path):
    file = outline("a.py", "print(1)\n")
    (tmp_path / "a.py").write_text(planting.with_probes(file, {planting.loading(file): tmp_path / "elsewhere/0"}))
    assert run(tmp_path, "python a.py", base_environment()).returncode


@pytest.mark.parametrize(
    ("statement", "planted"),
    [
        ("if a and b:\n        return 1", ["a", "b", "True"]),
        ("self.n -= a + 1", ["", "a - 1"]),
        ("return a == b", ["a != b", "return None"]),
        ("logger.info(a + b)", []),
        ("raise Error('a' + b)", []),
    ],
)
def test_faults_spare_logs_and_messages(statement, planted):
    file = outline("a.py", f"def f():\n    {statement}\n")
    assert [fault.now for fault in planting.faults(file, file.functions[0].statements[0])] == planted
