"""`verify` on a CMake project, where each version keeps a build folder."""

import shutil

import pytest

import my_agent
from tests.support.repository import commit, git

pytestmark = pytest.mark.skipif(not all(map(shutil.which, ("cmake", "make", "cc"))), reason="needs CMake")

FILES = {
    "CMakeLists.txt": """cmake_minimum_required(VERSION 3.20)
project(sums C)
enable_testing()
set(CMAKE_C_COMPILER_LAUNCHER LAUNCHER_PATH)
add_library(sums sums.c untouched.c)
add_executable(test_sums test_sums.c)
target_link_libraries(test_sums sums)
add_test(NAME test_sums COMMAND test_sums)
""",
    "sums.c": "int twice(int n) {\n  return n + 2;\n}\n",
    "untouched.c": "int one(void) { return 1; }\n",
    "test_sums.c": "#include <assert.h>\nint twice(int);\nint main(void) {\n  assert(twice(2) == 4);\n}\n",
}


def verified(project, log, before, after):
    launcher = log.with_name("launcher")
    launcher.write_text(f'#!/bin/sh\necho "$@" >> {log}\nexec "$@"\n')
    launcher.chmod(0o755)
    for name, text in (FILES | before).items():
        project.file(name, text.replace("LAUNCHER_PATH", str(launcher)))
    git(project.workspace, "init -q")
    commit(project.workspace)
    project.script({})
    for name, text in after.items():
        project.file(name, text)
    return my_agent.verify()


def test_each_version_compiles_an_untouched_file_once(project, tmp_path_factory):
    log = tmp_path_factory.mktemp("compiler") / "log"
    fix = {
        "sums.c": FILES["sums.c"].replace("+", "*"),
        "test_sums.c": FILES["test_sums.c"].replace("4);\n", "4);\n  assert(twice(3) == 6);\n"),
    }
    result = verified(project, log, {}, fix)
    assert (result.exit_code, result.proof.level, result.proof.gaps) == (0, "proven", ())
    compiled = [line.rpartition("/")[2] for line in log.read_text().splitlines()]
    assert compiled.count("untouched.c") <= 4 < compiled.count("sums.c")


def test_what_a_test_leaves_in_the_build_folder_does_not_hide_a_break(project, tmp_path_factory):
    leaves = '#include <stdio.h>\nint twice(int n) {\n  return fopen("left", "r") ? n + 2 : !fopen("left", "w");\n}\n'
    result = verified(project, tmp_path_factory.mktemp("compiler") / "log", {}, {"sums.c": leaves})
    assert (result.exit_code, result.proof.broken) == (1, ("test_sums",))
