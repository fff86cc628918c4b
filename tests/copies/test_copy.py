import sys

import pytest

from my_agent.copies import fill
from my_agent.copies.copy import empty_copy, overwrite, reverted_copy
from tests.support.workbench import needs_bubblewrap, picture


@pytest.mark.parametrize("confined", [True, False], ids=["sandboxed", "bare"])
async def test_a_check_runs_on_the_code_as_it_was_and_leaves_the_workspace_alone(bench, confined):
    bench.write(
        {".gitignore": "build\n", "a": "old ", "build/out": "built ", "node_modules/x": "dependency", ".env": "k"}
    )
    snapshots = bench.snapshots(hidden=[bench.root / ".env"])
    shell = bench.shell(confined=confined, hidden=[bench.root / ".env"])
    changes = await bench.changes(snapshots, "echo new | tee a added")
    after = picture(bench.root)
    async with reverted_copy(snapshots, changes) as copy:
        command = "cat a build/out node_modules/x added .env 2>/dev/null; touch litter build/litter"
        outputs = [(await shell.run(command, copy=copy)).output for _ in range(2)]
    assert outputs == ["old built dependency"] * 2
    assert picture(bench.root) == after and not copy.path.exists()


@needs_bubblewrap
async def test_in_the_sandbox_absolute_paths_lead_to_the_code_as_it_was(bench, monkeypatch):
    monkeypatch.setattr(fill, "MAX_IGNORED_BYTES", 1)
    bench.write({".gitignore": "data\n", "src/calc.py": "print('old')", "data/big": "data\n"})
    bench.sh("git init -q -b trunk")
    snapshots = bench.snapshots()
    changes = await bench.changes(snapshots, "sed -i s/old/new/ src/calc.py")
    command = f"{sys.executable} -S {bench.root}/src/calc.py; cat data/big; git branch --show-current; git add -A"
    async with reverted_copy(snapshots, changes) as copy:
        done = await bench.shell().run(command, copy=copy)
    assert done.output.startswith("old\ndata\ntrunk\n") and "Read-only" in done.output


@pytest.mark.parametrize("confined", [True, False], ids=["sandboxed", "bare"])
async def test_an_empty_copy_holds_only_the_dependencies(bench, confined):
    bench.write({"a": "code", "node_modules/x": "dependency"})
    async with empty_copy(bench.snapshots()) as copy:
        done = await bench.shell(confined=confined).run("ls; cat node_modules/x", copy=copy)
    assert done.output.split() == ["node_modules", "dependency"]


async def test_an_overwritten_file_keeps_its_mode_and_the_original_its_content(bench):
    bench.sh("echo 'echo new' > run; chmod +x run")
    async with reverted_copy(bench.snapshots(), []) as copy:
        overwrite(copy, {"run": b"echo old"})
        assert (await bench.shell(confined=False).run("./run", copy=copy)).output == "old\n"
    assert bench.sh("./run") == "new\n"
