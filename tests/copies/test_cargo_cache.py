from my_agent.copies.copy import reverted_copy

LOCK = "".join(f'[[package]]\nname = "{name}"\nversion = "1"\nsource = "git"\n' for name in ("left-pad", "shop"))


def built(root):
    return sorted(path.name for path in (root / "target/debug").rglob("*") if path.is_file())


async def test_a_copy_gets_the_builds_of_dependencies_and_never_those_of_the_project(bench):
    bench.write({"Cargo.toml": "", "Cargo.lock": LOCK, "target/CACHEDIR.TAG": "", "target/debug/program": ""})
    bench.write({f"target/debug/.fingerprint/{name}-01/{name}": "" for name in ("shop", "left-pad")})
    bench.write({"vendor/shop/Cargo.toml": '[package]\nname = "shop"\n'})
    snapshots = bench.snapshots()
    async with reverted_copy(snapshots, []) as copy:
        assert built(copy.path) == ["left-pad"]
        for name in ("shop", "left-pad", "unlocked"):
            (folder := copy.path / f"target/debug/.fingerprint/{name}-02").mkdir()
            (folder / f"{name}-again").touch()
    async with reverted_copy(snapshots, []) as copy:
        assert built(copy.path) == ["left-pad", "left-pad-again"]
    assert built(bench.root) == ["left-pad", "program", "shop"]


async def test_each_of_several_crates_keeps_its_own(bench):
    bench.write({f"{crate}/Cargo.{kind}": text for crate in "ab" for kind, text in (("toml", ""), ("lock", LOCK))})
    snapshots = bench.snapshots()
    async with reverted_copy(snapshots, []) as copy:
        for crate in "ab":
            (folder := copy.path / crate / "target/debug/.fingerprint/left-pad-01").mkdir(parents=True)
            (folder / crate).touch()
    async with reverted_copy(snapshots, []) as copy:
        assert [built(copy.path / crate) for crate in "ab"] == [["a"], ["b"]]
