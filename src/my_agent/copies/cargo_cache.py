"""What Cargo has built of a project's dependencies, kept from one copy to the next.

Cargo goes by files' times, so it could take one side's build for the other's. A build counts only while its
fingerprint is there, and a copy gets only those of packages that come from a registry or from git.
"""

import shutil
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from my_agent.copies.fill import is_small
from my_agent.copies.slots import CopySlot
from my_agent.workspace.removal import remove

MAX_SEED_BYTES = 3_000_000_000
_PARTS = (".fingerprint", "build", "deps", "incremental")
"""Of a profile's folder. The rest is programs, which a script could start without building them."""


@contextmanager
def lent(original: Path, copy: Path, store: Path) -> Iterator[None]:
    """While it lasts, the crates at or just below the top of `copy` have a `target` that is warm."""
    crates = [file.parent for file in (*copy.glob("Cargo.toml"), *copy.glob("*/Cargo.toml"))]
    if not crates:
        yield
        return
    slot = CopySlot(store, "cargo-")
    try:
        slot.open(holder := slot.folder / "copy")
        places = {crate / "target/debug": holder / f"in-{crate.relative_to(copy)}" for crate in crates}
        places = {at: kept for at, kept in places.items() if _is_direct(at) and not at.parent.exists()}
        for place, kept in places.items():
            with suppress(OSError):
                _lend(kept, place, original / place.relative_to(copy))
        yield
        for place, kept in places.items():
            with suppress(OSError):
                _take_back(place, kept)
        slot.keep_whole()
    finally:
        slot.release()


def _lend(kept: Path, place: Path, real: Path) -> None:
    if not kept.is_dir() and real.is_dir() and is_small(str(real), MAX_SEED_BYTES):
        seed = place.parent / "seed"
        shutil.copytree(real, seed, symlinks=True, ignore=shutil.ignore_patterns("incremental"))
        _take_back(seed, kept)
    if kept.is_dir():
        place.parent.mkdir(exist_ok=True)
        (place.parent / "CACHEDIR.TAG").touch()  # Cargo writes it only in a folder that it makes.
        kept.rename(place)


def _take_back(place: Path, kept: Path) -> None:
    prints = place / ".fingerprint"
    if not (prints.is_dir() and _is_direct(prints)):  # A check may have left a link, to the original even.
        return
    fetched = _fetched(place.parents[1] / "Cargo.lock")
    stale = [entry for entry in prints.iterdir() if entry.name.rpartition("-")[0] not in fetched]
    for entry in (*stale, *(entry for entry in place.iterdir() if entry.name not in _PARTS)):
        remove(entry)
    place.rename(kept)


def _fetched(lock: Path) -> set[str]:
    """The names of the packages that are none of the project's own. A vendored one may be edited, so it is its own."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        if not any(b"directory" in file.read_bytes() for file in lock.parent.glob(".cargo/config*")):
            packages = tomllib.loads(lock.read_text())["package"]
            return {each["name"] for each in packages} - {each["name"] for each in packages if "source" not in each}
    return set()


def _is_direct(path: Path) -> bool:
    return path == path.resolve()
