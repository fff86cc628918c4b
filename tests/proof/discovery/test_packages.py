import pytest

from my_agent.proof.discovery.packages import Package, Packages
from my_agent.proof.versions import Version
from tests.support.fakes.cases import lay_out

NODE, TEST = '{"scripts": {"test": "jest"}}', "def test_a(): ..."


@pytest.fixture
def packages(tmp_path):
    def of(files, *changed):
        lay_out(files, tmp_path)
        return Packages(Version(tmp_path, {}), Version(tmp_path, {}), changed)

    return of


@pytest.mark.parametrize(
    ("start", "changed", "suites"),
    [
        (".", ["api/x/a.go", "web app/b.js", "README"], ["cd api && go test ./...", "cd 'web app' && make test"]),
        ("api/x", ["web app/b.js"], ["cd api && go test ./..."]),
        (".", ["README"], ["cd api && go test ./...", "cd 'web app' && make test"]),
    ],
)
def test_in_a_monorepo_the_first_are_the_nearest_or_those_that_changed(start, changed, suites, packages):
    found = packages({"api/go.mod": "", "web app/Makefile": "test:\n", "web app/Cargo.toml": ""}, *changed)
    assert {found.candidates(package, lambda *_: "")[0].command for package in found.first(start)} == set(suites)


@pytest.mark.parametrize(
    ("changed", "tested", "left_out"),
    [
        ("web/a.js", [], [Package("web", "javascript")]),
        ("web/a.js", ["web/a.test.js"], []),
        ("plugin/deep/a.py", [], [Package("plugin", "python", ".")]),
        ("plugin/deep/a.py", ["plugin/tests/test_a.py"], []),
        ("tests/slow/test_a.py", [], []),
        ("tests/fixtures/app/a.js", [], []),
    ],
)
def test_a_changed_package_is_left_out_until_a_test_of_its_own_has_run(changed, tested, left_out, packages):
    files = {"pytest.ini": "", "web/package.json": NODE, "tests/fixtures/app/package.json": NODE}
    files |= {"plugin/tests/test_a.py": TEST, "tests/slow/test_a.py": TEST}
    assert packages(files, changed).left_out(["tests/test_a.py", *tested]) == left_out


@pytest.mark.parametrize(
    ("package", "changed", "is_needed"),
    [
        (Package("web", "javascript"), "web/a.js", True),
        (Package("bare", "javascript"), "bare/a.js", False),
        (Package("examples/app", "javascript"), "examples/app/a.js", False),
        (Package(".", "javascript"), "settings.yml", False),
        (Package(".", "python"), "settings.yml", True),
    ],
)
def test_only_a_changed_package_with_tests_must_be_able_to_run_them(package, changed, is_needed, packages):
    files = {f"{at}/package.json": NODE for at in (".", "web", "bare", "examples/app")}
    files |= {"web/a.test.js": "", "examples/app/a.test.js": ""} | {f"test_{n}.py": TEST for n in range(3)}
    assert packages(files, changed).is_needed(package) == is_needed


def test_a_helpers_tests_do_not_stand_for_those_of_the_main_language(packages):
    files = {"Makefile": "test:\n", "a.c": "", "tests/test_a.c": "", "tools/test_helper.py": TEST}
    found = packages(files, "a.c")
    assert [(each.language, found.is_needed(each)) for each in found.first(".")] == [("c", True), ("python", False)]
