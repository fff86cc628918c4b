"""What Cargo has built of a project's dependencies, kept from one copy to the next.

Cargo goes by files' times, so it could take one side's build for the other's. A build counts only while its
fingerprint is there, and a copy gets only those of packages that come from a registry or from git.
"""

import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from my_agent.copies.fill import is_small
from my_agent.copies.slots import CopySlot
from my_agent.snapshots.entries import digest_of
from my_agent.workspace.removal import remove

MAX_SEED_BYTES = 3_000_000_000
_PARTS = (".fingerprint", "build", "deps", "incremental")
"""Of a profile's folder. The rest is programs, which a script could start without building them."""


@contextmanager
def lent(original: Path, copy: Path, store: Path) -> Iterator[dict[str, str]]:
    """While it lasts, the crate at the top of `copy`, or each one just below, is warm. Yields Cargo's variables."""
    crates = list(copy.glob("Cargo.toml")) or list(copy.glob("*/Cargo.toml"))
    places = [place for crate in crates if _is_direct(place := crate.parent / "target") and not place.exists()]
    with ExitStack() as lending:
        for place in places:
            lending.enter_context(_warm(place / "debug", original, copy, store))
        # The members of a workspace share it. For a command in the copy, the original's path leads to the copy.
        is_alone = places and len(crates) == 1
        yield {"CARGO_TARGET_DIR": str(original / places[0].relative_to(copy))} if is_alone else {}


@contextmanager
def _warm(place: Path, original: Path, copy: Path, store: Path) -> Iterator[None]:
    name = place.relative_to(copy)
    real, slot = original / name, CopySlot(store, f"cargo-{digest_of(bytes(name))[:8]}-")
    try:
        slot.open(holder := slot.folder / "copy")
        kept = holder / "debug"
        with suppress(OSError):
            place.parent.mkdir()
            (place.parent / "CACHEDIR.TAG").touch()  # Cargo writes it only in a folder that it makes.
            if not kept.is_dir() and real.is_dir() and is_small(str(real), MAX_SEED_BYTES):
                seed = place.with_name("seed")
                shutil.copytree(real, seed, symlinks=True)
                _take_back(seed, kept, copy)
            kept.rename(place)
        yield
        with suppress(OSError):
            _take_back(place, kept, copy)
        slot.keep_whole()
    finally:
        slot.release()


def _take_back(place: Path, kept: Path, copy: Path) -> None:
    if _is_direct(prints := place / ".fingerprint"):  # A check may have left a link, to the original even.
        fetched = _fetched(place.parents[1] / "Cargo.lock", copy)
        stale = [entry for entry in prints.iterdir() if entry.name.rpartition("-")[0] not in fetched]
        for entry in (*stale, *(entry for entry in place.iterdir() if entry.name not in _PARTS)):
            remove(entry)
        place.rename(kept)


def _fetched(lock: Path, copy: Path) -> set[str]:
    """The names of the locked packages that have no manifest in the project, as a vendored one has."""
    texts = (file.read_text(errors="replace") for file in copy.rglob("Cargo.toml") if file.is_file())
    own = {name for text in texts for name in re.findall(r"""\bname\s*=\s*["']([\w-]+)""", text)}
    return set(re.findall(r'name = "(.*)"\nversion = .*\nsource = ', lock.read_text(errors="replace"))) - own


def _is_direct(path: Path) -> bool:
    return path == path.resolve()
