"""`verify` on a CMake project, where each version keeps a build folder."""

import shutil

import pytest

import my_agent
from tests.support.repository import commit, git

pytestmark = pytest.mark.skipif(not all(map(shutil.which, ("cmake", "make", "cc"))), reason="needs CMake")

FILES = {
    "CMakeLists.txt": """cmake_minimum_required(VERSION 3.20)
set(CMAKE_C_COMPILER_FORCED ON)  # Trying it out would take as long as the build.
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
FIX = {
    "sums.c": FILES["sums.c"].replace("+", "*"),
    "test_sums.c": FILES["test_sums.c"].replace("4);\n", "4);\n  assert(twice(3) == 6);\n"),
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
    result = verified(project, log, {}, FIX)
    assert (result.exit_code, result.proof.level, result.proof.gaps) == (0, "proven", ())
    compiled = [line.rpartition("/")[2] for line in log.read_text().splitlines()]
    assert compiled.count("untouched.c") <= 4 < compiled.count("sums.c")


def test_what_a_test_leaves_in_the_build_folder_does_not_hide_a_break(project, tmp_path_factory):
    leaves = '#include <stdio.h>\nint twice(int n) {\n  return fopen("left", "r") ? n + 2 : !fopen("left", "w");\n}\n'
    result = verified(project, tmp_path_factory.mktemp("compiler") / "log", {}, {"sums.c": leaves})
    assert (result.exit_code, result.proof.broken) == (1, ("test_sums",))


def test_a_file_that_a_test_removes_from_the_build_folder_is_there_for_the_next_run(project, tmp_path_factory):
    before = {
        "CMakeLists.txt": FILES["CMakeLists.txt"] + "add_test(NAME test_once COMMAND rm token)\n"
        "if(NOT MADE)\n  file(TOUCH ${CMAKE_BINARY_DIR}/token)\n  set(MADE 1 CACHE BOOL made)\nendif()\n"
    }
    result = verified(project, tmp_path_factory.mktemp("compiler") / "log", before, FIX)
    assert (result.exit_code, result.proof.level, result.proof.gaps) == (0, "proven", ())


def test_a_fault_is_built_even_if_the_build_does_not_watch_its_file(project, tmp_path_factory):
    copied = "add_custom_command(OUTPUT made.c COMMAND cp ${CMAKE_SOURCE_DIR}/sums.c made.c)\nadd_library(sums made.c"
    before = {"CMakeLists.txt": FILES["CMakeLists.txt"].replace("add_library(sums sums.c", copied)}
    result = verified(project, tmp_path_factory.mktemp("compiler") / "log", before, FIX)
    assert (result.exit_code, result.proof.level, result.proof.gaps) == (0, "proven", ())


def test_a_program_with_just_its_tests_name_is_a_test(project, tmp_path_factory):
    test = FILES["test_sums.c"]
    lists = FILES["CMakeLists.txt"].replace("test_sums.c", "qa/doubling.c").replace("test_sums", "doubling")
    before = {"CMakeLists.txt": lists, "qa/doubling.c": test}
    after = {"sums.c": FILES["sums.c"].replace("+ 2", "+ 3"), "qa/doubling.c": test.replace("== 4", "== 5")}
    result = verified(project, tmp_path_factory.mktemp("compiler") / "log", before, after)
    assert (result.exit_code, [finding.path for finding in result.findings]) == (3, ["qa/doubling.c"])
