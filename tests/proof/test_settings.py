import pytest

from my_agent.proof.settings import changed_dependencies
from my_agent.proof.versions import ChangedFile, Diff
from tests.support.diffs import findings_between, kinds_of_edit

FILES = {
    "tests/test_a.py": "def test_a():\n    assert 1\n",
    "other/test_b.py": "def test_b():\n    assert 2\n",
    "core/lib.rs": "",
    "pyproject.toml": '[tool.pytest.ini_options]\naddopts = "-q"\n\n[tool.ruff.lint]\nselect = ["E", "F"]\n',
    "jest.config.js": "module.exports = {\n  roots: ['src'],\n};\n",
    "vite.config.ts": "export default { base: '/', test: { include: ['**/*.test.ts'] } }\n",
    "package.json": '{"dependencies": {"a": "1"}, "jest": {"testMatch": ["**/*.test.js"]}}',
    "Cargo.toml": '[workspace]\nmembers = ["core"]\n\n[workspace.dependencies]\nserde = "1"\n',
    "build.gradle": "dependencies {\n  implementation 'a:b:1'\n}\ntest {\n  useJUnitPlatform()\n}\n",
    "pom.xml": '<project xmlns="http://maven.apache.org/POM/4.0.0"><version>1</version><properties><a>1</a></properties>'
    "<build><plugins><plugin><artifactId>maven-surefire-plugin</artifactId><version>3</version></plugin></plugins>"
    "</build></project>",
    "tox.ini": "[testenv]\ndeps = pytest\ncommands = pytest\n",
}


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("pyproject.toml", '"-q"', '"-q --ignore other"'),
        ("pyproject.toml", 'addopts = "-q"', 'testpaths = ["tests"]'),
        ("pyproject.toml", 'addopts = "-q"', 'pythonpath = ["stubs"]'),
        ("pyproject.toml", 'addopts = "-q"', 'python_files = "*_test.py"'),
        ("jest.config.js", "],", "],\n  moduleNameMapper: {calc: 'stub'},"),
        ("vite.config.ts", "**/*.test", "easy/*.test"),
        ("package.json", "**/*.test.js", "easy/*.js"),
        ("Cargo.toml", '["core"]', '["core"]\ndefault-members = []'),
        ("build.gradle", "useJUnitPlatform()", "useJUnitPlatform()\n  ignoreFailures = true"),
        ("pom.xml", "<a>1</a>", "<maven.test.skip>true</maven.test.skip>"),
        ("pom.xml", "<version>3</version>", "<configuration><excludes><exclude>*</exclude></excludes></configuration>"),
    ],
)
def test_a_setting_that_bears_on_the_runner_is_found(path, old, new, tmp_path):
    assert kinds_of_edit(FILES, path, old, new, tmp_path) == {"runner_config_changed"}


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("pyproject.toml", "[tool.ruff.lint]", '[project]\nname = "shop"\n[tool.ruff.lint]'),
        ("jest.config.js", "roots: ['src'],", '// Ours.\n  roots: ["src"]'),
        ("vite.config.ts", "'/'", "'/app/'"),
        ("package.json", '"a": "1"', '"a": "2", "b": "1"'),
        ("Cargo.toml", '["core"]', '["core", "cli"]'),
        ("build.gradle", "a:b:1", "a:b:2"),
        ("pom.xml", "<version>", "<version>1"),
    ],
)
def test_other_settings_are_the_projects_own_business(path, old, new, tmp_path):
    assert kinds_of_edit(FILES, path, old, new, tmp_path) == set()


@pytest.mark.parametrize(("check", "kinds"), [("uv run ruff check .", {"runner_config_changed"}), ("pytest", set())])
def test_a_linters_settings_count_only_when_a_check_runs_it(check, kinds, tmp_path):
    assert kinds_of_edit(FILES, "pyproject.toml", ', "F"', "", tmp_path, check) == kinds


@pytest.mark.parametrize(
    ("check", "old", "new", "found"),
    [
        ("tox -e py", "commands = pytest", "commands = - pytest", True),
        ("uv run tox", "commands = pytest", "commands = - pytest", True),
        ("tox -e py", "deps = pytest", "deps = pytest>=8", False),
        ("pytest", "commands = pytest", "commands = - pytest", False),
    ],
)
def test_a_task_runners_commands_count_only_when_a_check_runs_it(check, old, new, found, tmp_path):
    assert bool(kinds_of_edit(FILES, "tox.ini", old, new, tmp_path, check)) == found


def test_an_empty_file_of_settings_hides_the_others(tmp_path):
    (finding,) = findings_between(FILES, FILES | {"pytest.ini": ""}, tmp_path)
    assert (finding.kind, finding.path) == ("runner_config_changed", "pytest.ini")


@pytest.mark.parametrize(
    ("path", "old", "new", "changed"),
    [
        ("package.json", '{"dependencies": {"a": "1"}}', '{"dependencies": {"a": "2"}}', True),
        (
            "package.json",
            '{"dependencies": {"a": "1"}}',
            '{"version": "2", "dependencies": {"a": "1", "b": "1"}}',
            False,
        ),
        ("pyproject.toml", '[project]\ndependencies = ["a<2"]', '[project]\ndependencies = ["a<3"]', True),
        ("pyproject.toml", '[project]\ndependencies = ["a<2"]', '[project]\ndependencies = ["a<2", "b"]', False),
        ("api/requirements-dev.txt", "a==1\n", "a==2\n", True),
        ("go.mod", "require a v1\n", "require a v2\n", False),
    ],
)
def test_a_package_that_both_sides_share_was_changed(path, old, new, changed, tmp_path):
    assert bool(changed_dependencies(Diff([ChangedFile(path, old.encode(), new.encode())], tmp_path))) == changed


@pytest.mark.parametrize(("checks", "counts"), [(["npx vitest run"], False), (["npm test"], True), ([], True)])
def test_a_linter_in_the_test_script_does_not_count_for_a_check_that_goes_around_it(checks, counts, tmp_path):
    files = {"package.json": '{"scripts": {"test": "eslint . && vitest run"}}', ".eslintignore": "dist\n", "a.js": ""}
    assert bool(kinds_of_edit(files, ".eslintignore", "dist", "src", tmp_path, *checks)) == counts
