import shutil
import sys

import pytest

from my_agent.copies.copy import reverted_copy
from tests.support.workbench import needs_bubblewrap

FINDER = """
import sys, importlib.util, os
class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        file = os.path.join({source!r}, *name.split("."))
        file = file + "/__init__.py" if os.path.isdir(file) else file + ".py"
        return importlib.util.spec_from_file_location(name, file) if os.path.exists(file) else None
sys.meta_path.append(Finder)
"""
SHOW = "-c 'import tally; print(tally.AGE)'"


async def in_old_copy(bench, change, *commands, confined=False):
    snapshots, shell = bench.snapshots(), bench.shell(confined=confined)
    async with reverted_copy(snapshots, await bench.changes(snapshots, change)) as copy:
        return [await shell.run(command, copy=copy) for command in commands]


def install(bench, kind):
    bench.write({"src/tally/__init__.py": "AGE = 'old'\n", ".gitignore": ".venv\n"})
    bench.sh(f"{sys.executable} -m venv --without-pip .venv")
    site, source = next(bench.root.glob(".venv/lib/*/site-packages")), str(bench.root / "src")
    (site / "tally.pth").write_text(source if kind == "path" else "import __editable___tally")
    if kind == "finder":
        (site / "__editable___tally.py").write_text(FINDER.format(source=source))


@pytest.mark.parametrize("kind", ["path", "finder"])
async def test_with_no_sandbox_a_copy_imports_its_own_code_or_does_not_run(bench, kind):
    install(bench, kind)
    *shown, new_module, new_submodule, isolated = await in_old_copy(
        bench,
        "echo 'AGE = \"new\"' > src/tally/__init__.py; touch src/added.py src/tally/added.py",
        f".venv/bin/python {SHOW}",
        f"PYTHONPATH=tests .venv/bin/python {SHOW}",
        f"cd {bench.root}/src && {bench.root}/.venv/bin/python {SHOW}",
        ".venv/bin/python -c 'import added'",
        ".venv/bin/python -c 'import tally.added'",
        f".venv/bin/python -I {SHOW}",
    )
    assert [done.output for done in shown] == ["old\n"] * 3
    assert "No module named" in new_module.output and "No module named" in new_submodule.output
    assert isolated.exit_code is None and "editable install" in isolated.output


async def test_with_no_sandbox_an_install_that_would_build_in_the_original_does_not_run(bench):
    install(bench, "path")
    site = next(bench.root.glob(".venv/lib/*/site-packages"))
    (site / "_tally_editable_loader.py").write_text(f"BUILD = '{bench.root}/build/cp311'")
    [done] = await in_old_copy(bench, "touch src/added.py", f".venv/bin/python {SHOW}")
    assert done.exit_code is None and "editable install" in done.output


@needs_bubblewrap
async def test_the_sandbox_needs_no_help_with_an_editable_install(bench):
    install(bench, "path")
    [done] = await in_old_copy(bench, "echo > src/tally/__init__.py", f".venv/bin/python -I {SHOW}", confined=True)
    assert done.output == "old\n"


async def test_the_projects_own_sitecustomize_still_runs(bench):
    bench.write({"sitecustomize.py": "print('theirs')"})
    [done] = await in_old_copy(bench, "touch new", f"PYTHONPATH=. {sys.executable} -c pass")
    assert done.output == "theirs\n"


@pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")
async def test_a_linked_node_package_is_the_copys(bench):
    bench.write({"packages/a/index.js": "console.log('old')", "node_modules/dep/index.js": "console.log('dep')"})
    bench.sh("mkdir node_modules/@our; ln -s ../../packages/a node_modules/@our/a")
    [done] = await in_old_copy(bench, "echo > packages/a/index.js", "node -e \"require('@our/a'); require('dep')\"")
    assert done.output == "old\ndep\n" and not (bench.root / "node_modules/dep").is_symlink()
