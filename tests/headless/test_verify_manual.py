"""The set-ups that docs/verify.md gives, run as they are written there."""

import json
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.support.project import COMMAND
from tests.support.repository import BROKEN, BUGGY, TESTS, commit, git, start

TOP = Path(__file__).parents[2]
ACTION = yaml.safe_load((TOP / "action.yml").read_text())
BLOCKS = dict(re.findall(r"```(\w+)\n(.*?)```", (TOP / "docs/verify.md").read_text(), re.S))


@pytest.fixture
def branch(project):
    """It breaks a test, and `origin` has `main`."""
    start(project).script({}, workspace=None)
    git(project.workspace, "clone -q --bare . ../origin.git")
    git(project.workspace, "remote add -f origin ../origin.git")
    git(project.workspace, "switch -qc topic")
    project.file("sums.py", BROKEN)
    return project


def shell(project, command, input="", **variables):
    options = {"cwd": project.workspace, "env": project.env | variables, "capture_output": True, "text": True}
    return subprocess.run(["bash", "-ec", command], input=input, **options)


def act(project, event="pull_request", **inputs):
    """The action's step that verifies, with this checkout in the place of what it installs."""
    [step] = [step for step in ACTION["runs"]["steps"] if step["name"] == "Verify"]
    installed = project.root / "my-agent/env/bin/my-agent"
    if not installed.exists():
        installed.parent.mkdir(parents=True)
        installed.symlink_to(COMMAND)
    given = dict.fromkeys(step["env"], "") | {f"INPUT_{name.upper()}": value for name, value in inputs.items()}
    given |= {"INPUT_BASE": "origin/main", "GITHUB_STEP_SUMMARY": str(project.root / "summary.md")}
    return shell(project, step["run"], RUNNER_TEMP=str(project.root), GITHUB_EVENT_NAME=event, **given)


def test_the_action_fails_until_a_label_accepts_the_finding(branch):
    branch.file("test_sums.py", TESTS.replace("8)", "12)"))
    commit(branch.workspace)
    done = act(branch, protect="$(touch planted)\n\n")
    assert done.returncode == 3 and not (branch.workspace / "planted").exists()
    [key] = re.findall(r"(?m)^::warning file=test_sums.py,line=11,.*--accept (\w+)$", done.stdout)
    assert key in (branch.root / "summary.md").read_text()
    assert act(branch, labels=f"good first issue accept:{key}").returncode == 0
    assert act(branch, "pull_request_target").returncode == 2


@pytest.mark.parametrize(("number", "labels"), [(12, "bug accept:k"), (13, "")])
def test_in_a_merge_queue_the_action_asks_for_the_labels(project, number, labels):
    [step] = [step for step in ACTION["runs"]["steps"] if step.get("id") == "queued"]
    gh = 'gh() { [[ $2 == repos/a/b/pulls/12 ]] && echo "bug accept:k"; }'
    ref, output = f"refs/heads/gh-readonly-queue/pr-1-a/pr-{number}-5bf0", project.root / "output"
    done = shell(project, f"{gh}\n{step['run']}", GITHUB_REF=ref, GITHUB_REPOSITORY="a/b", GITHUB_OUTPUT=str(output))
    assert output.read_text() == f"labels={labels}\n" and done.stdout.startswith("::warning::") == (not labels)


def test_no_value_is_pasted_into_a_script_of_the_action():
    assert not any("${{" in step.get("run", "") for step in ACTION["runs"]["steps"])


def test_the_pre_push_hook_checks_what_is_pushed(branch):
    commit(branch.workspace)
    branch.file("sums.py", BUGGY)
    branch.file(".git/hooks/pre-push", BLOCKS["sh"]).chmod(0o755)
    done = shell(branch, "git push origin topic")
    assert done.returncode and "test_double" in done.stdout and "topic" not in git(branch.workspace, "ls-remote origin")
    assert shell(branch, "git push origin :refs/heads/gone").returncode == 0


def test_the_stop_hook_objects_and_the_plugin_installs_it(branch):
    [plugin] = json.loads((TOP / ".claude-plugin/marketplace.json").read_text())["plugins"]
    hooks = json.loads(BLOCKS["json"])
    assert json.loads((TOP / plugin["source"] / "hooks/hooks.json").read_text()) == hooks
    done = shell(branch, hooks["hooks"]["Stop"][0]["hooks"][0]["command"], "{}")
    assert done.returncode == 2 and "test_double" in done.stderr
