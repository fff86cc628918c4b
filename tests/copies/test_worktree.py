import base64
import hashlib
import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.model import call
from tests.support.workbench import picture

GIT = {f"GIT_{who}_{what}": "t@example.com" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}


def sh(project, command):
    env = project.env | GIT | {"GIT_EDITOR": "echo work >"}
    return subprocess.check_output(command, shell=True, cwd=project.workspace, env=env, text=True)


@pytest.mark.parametrize(("place", "mode"), [("work/.venv", "autonomous"), ("elsewhere", "yolo"), ("poetry", "yolo")])
def test_a_worktree_has_its_own_code_and_packages_and_merges_as_told(project, place, mode):
    files = {"src/tally.py": "AGE = 'old'\n", ".gitignore": "node_modules\n.env\n", ".env": "PORT=1\n"}
    for name, text in (files | {"node_modules/pad/a": "pad\n"}).items():
        project.file(name, text)
    mark = base64.urlsafe_b64encode(hashlib.sha256(bytes(project.workspace)).digest()).decode()[:8]
    env = project.root / place.replace("poetry", f"home/.cache/pypoetry/virtualenvs/tally-{mark}-py3.11")
    sh(project, f"git init -q; git add .; git commit -qm first; {sys.executable} -m venv --without-pip {env}")
    (next(env.glob("lib/*/site-packages")) / "tally.pth").write_text(str(project.workspace / "src"))
    if place != "poetry":
        project.env |= {"VIRTUAL_ENV": str(env), "PATH": f"{env}/bin:{project.env['PATH']}"}
    before = picture(env), picture(project.workspace / "node_modules")
    work = "echo \"AGE = 'newer'\" > src/tally.py; cat node_modules/pad/a .env; rm -r node_modules/pad"
    show = "import sys, tally; open(sys.prefix + '/installed', 'w'); print(tally.AGE)"
    model = project.script({"executor": [call("bash", command=f'{work}; python -I -c "{show}"'), "Done."]})
    done = project.run("-p", "Go.", "--worktree", "fix/age", "--mode", mode)
    assert done.returncode == 0 and "pad\nPORT=1\nnewer" in model.of("executor")[-1].body["messages"][-1]["content"]
    assert (picture(env), picture(project.workspace / "node_modules")) == before

    project.script({"executor": ["Still here."]})
    check = "python -c \"import tally; assert tally.AGE == 'newer'\" && test -e .venv/installed"
    assert project.prompt("Again.", "--worktree", "fix/age", "--check", check)["state"] == "COMPLETED"
    assert "old" in (project.workspace / "src/tally.py").read_text()
    sh(project, "find ../work-fix-age/src -name '*.pyc' -delete\n" + "\n".join(done.stderr.splitlines()[-2:]))
    assert sh(project, "git ls-files; cat src/tally.py") == ".gitignore\nsrc/tally.py\nAGE = 'newer'\n"
    assert not (project.root / "work-fix-age").exists()


def test_a_trusted_projects_checks_hold_in_its_worktree(project):
    project.file(".my-agent/config.json", json.dumps({"checks": ["exit 7"]}))
    sh(project, "git init -q; git add .; git commit -qm first")
    project.script({"executor": [call("write", path="a", content=""), "Done."]}, review={"max_check_retries": 0})
    (user := project.home / ".config/my-agent").mkdir(parents=True)
    project.config.rename(user / "config.json")
    del project.env["AGENT_CONFIG"]
    project.run("runs", "--trust", "-w", "work")
    for _ in range(2):
        assert project.prompt("Go.", "--worktree", "second", "-w", "work")["reason"] == "check_failed"
        sh(project, "rm -r ../work-second")


@pytest.mark.parametrize(("start", "name"), [("true", "a"), ("git init -q", "a"), ("FULL", "main"), ("FULL", "../a")])
def test_a_worktree_that_cannot_be_made_is_refused(project, start, name):
    sh(project, start.replace("FULL", "git init -qb main; git commit -qm first --allow-empty"))
    done = project.run("-p", "Go.", "--worktree", name)
    assert done.returncode == 2 and f"Cannot make the worktree {name}: fatal" in done.stderr
    assert not [*project.root.glob("work-*")]


def test_a_check_with_its_own_path_in_a_shared_python_runs_the_worktrees_code(project):
    project.file("src/tally.py", "AGE = 'old'\n")
    sh(project, "git init -q; git add .; git commit -qm first")
    python = f"{sys.base_prefix}/bin/python3"
    site = Path(sh(project, f"{python} -c 'import site; print(site.getusersitepackages())'").strip())
    assert site.is_relative_to(project.root)
    site.mkdir(parents=True)
    (site / "tally.pth").write_text(str(project.workspace / "src"))
    work = call("write", path="src/tally.py", content="AGE = 'newer'\n")
    project.script({"executor": [work, "Done."]}, review={"max_check_retries": 0})
    check = f"PYTHONPATH=tests {python} -c \"import tally; assert tally.AGE == 'old'\""
    result = project.prompt("Go.", "--worktree", "second", "--check", check)
    assert result["state"] == "FAILED" and result["proof"]["broken"]
