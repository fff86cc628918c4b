import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from my_agent.copies import packages, slots
from my_agent.copies.copy import empty_copy, reverted_copy
from my_agent.models.config import SnapshotOptions
from my_agent.process import overlay
from my_agent.snapshots.store import Snapshots
from tests.support.workbench import picture


@pytest.fixture(params=["overlay", "refused", "kept"])
def way(request, bench, monkeypatch):
    """Where the system allows no overlay, the first is the same as the second."""
    if request.param == "kept":
        monkeypatch.setattr(slots, "KEEP_FROM_FILES", 1)
        monkeypatch.setattr("my_agent.copies.fill.is_settled", lambda *_: True)
    else:
        monkeypatch.setattr(packages, "OVERLAY_FROM_BYTES", 0)
    if request.param == "refused":
        monkeypatch.setattr(overlay, "__file__", str(bench.folder / "missing.py"))


@pytest.mark.parametrize("confined", [True, False], ids=["sandboxed", "bare"])
async def test_what_a_check_writes_reaches_neither_the_real_packages_nor_the_next_copy(bench, way, confined):
    folders = ["app/node_modules", "node_modules", "../shared"]
    bench.write({f"{folder}/{name}": "real\n" for folder in folders for name in ("a", "pad/b")})
    bench.sh("git init -q; ln -s $PWD/../shared app/.venv")
    before = picture(bench.root), picture(bench.folder / "shared")
    snapshots, shell = bench.snapshots(root=bench.root / "app"), bench.shell(root=bench.root / "app", confined=confined)
    each = "cat a pad/b; ls new 2>/dev/null; echo own > a; rm -r pad; touch new; cat a"
    command = f"for f in node_modules ../node_modules .venv; do (cd $f; {each}); done"
    for _ in range(2):
        async with reverted_copy(snapshots, []) as copy:
            assert (await shell.run(command, copy=copy)).output == "real\nreal\nown\n" * 3
    async with empty_copy(snapshots) as copy:
        assert (await shell.run(command, copy=copy)).output == "real\nreal\nown\n" * 3
    assert (picture(bench.root), picture(bench.folder / "shared")) == before


@pytest.mark.parametrize("store", ["store", "a store, with spaces"])
async def test_with_no_sandbox_an_environments_scripts_and_links_are_the_copys(bench, way, store):
    bench.write({".gitignore": ".venv\nnode_modules\n", "lib/x": "old\n", "../linked/x": "outside\n"})
    script = f"#!{bench.root}/.venv/bin/python\nimport sys\nopen(sys.prefix + '/installed', 'w')\n"
    bench.sh(f"{sys.executable} -m venv --without-pip .venv")
    bench.write({".venv/bin/install": script})
    bench.sh("chmod +x .venv/bin/install; mkdir node_modules; ln -s $PWD/lib ../../linked node_modules")
    usual = bench.snapshots()
    snapshots = Snapshots(usual.layout, bench.folder / store, SnapshotOptions(), print)
    changes = await bench.changes(snapshots, "echo new > lib/x")
    before = picture(bench.root)
    command = ". .venv/bin/activate && install && ls .venv/installed && cat node_modules/*/x"
    async with reverted_copy(snapshots, changes) as copy:
        assert (await bench.shell(confined=False).run(command, copy=copy)).output == ".venv/installed\nold\noutside\n"
    await snapshots.aclose()
    assert picture(bench.root) == before


async def test_kept_packages_are_copied_once_and_follow_the_real_ones(bench, monkeypatch):
    monkeypatch.setattr(slots, "KEEP_FROM_FILES", 1)
    monkeypatch.setattr("my_agent.copies.fill.is_settled", lambda *_: True)
    bench.write({"node_modules/same": "", "node_modules/upgraded": "1\n"})
    snapshots, shell, seen = bench.snapshots(), bench.shell(confined=False), []
    for _ in range(2):
        async with reverted_copy(snapshots, []) as copy:
            output = (
                await shell.run("cd node_modules; cat upgraded; mkdir __pycache__ 2>&- || echo kept", copy=copy)
            ).output
            seen.append((output, os.stat(copy.path / "node_modules/same").st_ctime_ns))
        bench.write({"node_modules/upgraded": "22\n"})
    assert seen == [("1\n", seen[0][1]), ("22\nkept\n", seen[0][1])]


async def test_a_link_that_a_check_leaves_in_their_place_is_not_followed(bench, way):
    bench.write({"web/node_modules/a": "real", "web/index.js": ""})
    before = picture(bench.root)
    for _ in range(2):
        async with reverted_copy(bench.snapshots(), []) as copy:
            await bench.shell(confined=False).run("true", copy=copy)
            subprocess.run(f"rm -r web; ln -s {bench.root}/web web", shell=True, cwd=copy.path, check=True)
    assert picture(bench.root) == before


async def test_with_no_sandbox_what_a_check_writes_beside_a_package_stays_in_the_copy(bench, way):
    bench.write({"app/a": "", "lib/dist/x": "real\n", "lock.json": "real\n"})
    bench.sh("git init -q")
    before = picture(bench.root)
    snapshots, shell = bench.snapshots(root=bench.root / "app"), bench.shell(root=bench.root / "app", confined=False)
    command = "cd ..; cat lib/dist/x lock.json; echo own | tee lib/dist/x > lock.json"
    for _ in range(2):
        async with reverted_copy(snapshots, []) as copy:
            assert (await shell.run(command, copy=copy)).output == "real\nreal\n"
    assert picture(bench.root) == before


async def test_an_editable_install_in_an_outside_environment_is_pointed_back(bench, monkeypatch):
    record = "env/lib/python3.11/site-packages/app.pth"
    bench.write({"src/a.py": "", f"../{record}": f"{bench.root}/src\n"})
    # Even root cannot look into a folder with so long a name.
    monkeypatch.setenv("PATH", f"{bench.folder}/env/bin:/{'x' * 300}/bin:{os.environ['PATH']}")
    async with reverted_copy(bench.snapshots(), []) as copy:
        await bench.shell(confined=False).run(f"echo $PWD/src > {bench.folder / record}", copy=copy)
        assert (bench.folder / record).read_text() == f"{copy.path}/src\n"
    assert (bench.folder / record).read_text() == f"{bench.root}/src\n"


async def test_with_no_sandbox_large_data_is_the_copys_own_and_is_copied_once(bench, way, monkeypatch):
    monkeypatch.setattr("my_agent.copies.fill.MAX_IGNORED_BYTES", 1)
    monkeypatch.setattr("my_agent.copies.fill.is_settled", lambda *_: True)
    monkeypatch.setattr("my_agent.copies.lend.MAX_SIBLING_BYTES", 1)
    files = ["app/data/rows", "app/model", "weights", "app/unread"]
    bench.write({".gitignore": "data\n"} | dict.fromkeys(files, "real\n" * 400))
    bench.sh("git init -q; ln -s $PWD/weights alias")
    before, root, seen = picture(bench.root), bench.root / "app", set()
    snapshots = bench.snapshots(SnapshotOptions(max_file_mb=0.001), root=root)
    command = "for f in data/rows model ../weights; do head -1 $f; echo own > $f; done; echo own > ../alias"
    for _ in range(2):
        async with reverted_copy(snapshots, []) as copy:
            assert (await bench.shell(root=root, confined=False).run(command, copy=copy)).output == "real\n" * 3
            seen.add((copy.path / "unread").stat().st_ctime_ns)
    assert picture(bench.root) == before and len(seen) == 1


async def test_data_too_large_for_the_disk_stops_the_check(bench, monkeypatch):
    monkeypatch.setattr(packages, "OVERLAY_FROM_BYTES", 0)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=3000))
    bench.write({"model": "x" * 2000})
    async with reverted_copy(bench.snapshots(SnapshotOptions(max_file_mb=0.001)), []) as copy:
        done = await bench.shell(confined=False).run("true", copy=copy)
    assert done.exit_code is None and "model would take over half" in done.output


@pytest.mark.parametrize(("confined", "found_by"), [(False, "PATH"), (False, "name"), (True, "name"), (True, "poetry")])
async def test_an_environment_outside_the_repository_is_the_copys_own(bench, way, monkeypatch, confined, found_by):
    if confined and not bench.shell().sandboxed:
        pytest.skip("no sandbox")
    monkeypatch.setenv("XDG_CACHE_HOME", str(bench.folder / "cache"))
    env = bench.folder / "cache/pypoetry/virtualenvs/app"
    bench.sh(f"{sys.executable} -m venv --without-pip {env}")
    spelt = f"{bench.root}/../{env.relative_to(bench.folder)}" if found_by == "PATH" else env
    script = f"#!{spelt}/bin/python\nimport sys\nopen(sys.prefix + '/installed', 'x')\n"
    bench.write({env / "bin/install": script, "pyproject.toml" if found_by == "poetry" else "code": ""})
    (env / "bin/install").chmod(0o755)
    if found_by == "PATH":
        monkeypatch.setenv("PATH", f"{env}/bin:{os.environ['PATH']}")
    commands = {"PATH": "install", "name": f"sh -c '{env}/bin/install'", "poetry": f"{env.parent}/*/bin/install"}
    snapshots = Snapshots(bench.snapshots().layout, bench.folder / "a store", SnapshotOptions(), print)
    for _ in range(2):
        async with reverted_copy(snapshots, []) as copy:
            assert (await bench.shell(confined=confined).run(commands[found_by], copy=copy))[:2] == ("", 0)
    await snapshots.aclose()
    assert not (env / "installed").exists()


async def test_pip_changes_nothing_in_a_python_that_has_no_environment(bench, monkeypatch):
    python, user = Path(sys.base_prefix, "bin/python3"), bench.folder / "user"
    wheels = Path(sysconfig.get_config_var("WHEEL_PKG_DIR") or f"{sysconfig.get_path('stdlib')}/ensurepip/_bundled")
    if not (pip := next(wheels.glob("pip-*.whl"), None)):
        pytest.skip("this Python has no pip")
    for version in "12":
        with zipfile.ZipFile(bench.root / f"tally-{version}-py3-none-any.whl", "w") as wheel:
            wheel.writestr("tally.py", f"def main(): print({version})")
            about = {"METADATA": f"Metadata-Version: 2.1\nName: tally\nVersion: {version}", "RECORD": ""}
            about |= {"WHEEL": "Wheel-Version: 1.0", "entry_points.txt": "[console_scripts]\ntally=tally:main"}
            for name, text in about.items():
                wheel.writestr(f"tally-{version}.dist-info/{name}", text)
    monkeypatch.setenv("PYTHONUSERBASE", str(user))
    monkeypatch.setenv("PIP_BREAK_SYSTEM_PACKAGES", "1")
    install = f"{python} {pip}/pip install -q --user --no-index tally-%s-*.whl 2>/dev/null"
    subprocess.run(install % 2, shell=True, cwd=bench.root, check=True)
    before = picture(user)
    for command, shown in ((f"{install % 1}; tally", "1\n"), (f"{user}/bin/tally", "2\n")):
        async with reverted_copy(bench.snapshots(), []) as copy:
            assert (await bench.shell(confined=False).run(command, copy=copy)).output == shown
    assert picture(user) == before
