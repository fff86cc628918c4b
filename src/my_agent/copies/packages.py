"""The packages and large data of a check's copy. What it writes there reaches neither the real ones nor the next."""

import contextlib
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Container, Iterator, Mapping, Sequence
from pathlib import Path
from threading import Event, Lock

from my_agent.copies.fill import Mirror, is_small
from my_agent.copies.imports import INSTALL_RECORD
from my_agent.copies.lend import aim, top_of
from my_agent.copies.slots import CopySlot, Stamps
from my_agent.i18n import msg
from my_agent.models.errors import ToolError
from my_agent.process import overlay
from my_agent.snapshots.entries import digest_of
from my_agent.workspace.removal import remove
from my_agent.workspace.skipped_folders import DEPENDENCIES
from my_agent.workspace.walk import project_top

OVERLAY_FROM_BYTES = 16_000_000
"""Less is copied in a moment, and a copy is better: a check cannot delete the folder that an overlay is mounted on."""
_NO_OVERLAYS = "no-overlays"
_MAX_SCRIPT_BYTES = 100_000
_MAX_SHEBANG = 127


class Packages:
    """The dependency folders in and above a copy: each an overlay on the real one, or else a copy that is kept."""

    def __init__(self, original: Path, copy: Path, names: Sequence[str], store: Path, withheld: Container[str]) -> None:
        self.launcher: tuple[str, ...] = ()
        """What must start a program for it to see the overlays."""
        self._top, self._new_top = top, new_top = project_top(original), top_of(original, copy)
        found = [original / name for name in names]
        found += [above / name for above in original.parents if above.is_relative_to(top) for name in names_in(above)]
        self.sources = {new_top / folder.relative_to(top): folder.resolve() for folder in found}
        """The real folder, by its place beside or in the copy."""
        self._store, self._withheld = store, withheld
        self._layers: dict[Path, Path] = {}
        self._undo = contextlib.ExitStack()
        self._placing, self._released = Lock(), Event()
        self._is_placed = False

    def place(self, is_mounted: bool, lent: Mapping[Path, Path]) -> None:
        """Put them in their places, with what is `lent`. A copy that `is_mounted` is seen at the original's path."""
        with self._placing:
            if (self.sources or lent) and not (self._is_placed or self._released.is_set()):
                lent = {place: real for place, real in lent.items() if place not in self.sources}
                self.sources |= lent
                self._place(is_mounted, lent)
                self._is_placed = True

    def gives_up_overlays(self) -> bool:
        """Whether a check has emptied one, as `rm -r` does before it fails. If so, copies are used from now on."""
        for real, written in self._layers.items():
            # An overlay marks what is deleted with a device.
            if {entry.name for entry in written.iterdir() if entry.is_char_device()} >= {*os.listdir(real)}:
                (self._store / _NO_OVERLAYS).touch()
                return True
        return False

    def release(self) -> None:
        self._released.set()
        with self._placing:  # After a cancel, its thread is still at work.
            self._undo.close()

    def _place(self, is_mounted: bool, lent: Container[Path]) -> None:
        slot = CopySlot(self._store, "packages-")
        self._undo.callback(slot.release)
        known = slot.open(holder := slot.folder / "copy")
        was_kept = bool(known)
        # Whoever is not root needs a user namespace for an overlay. Outside the sandbox, that would break `sudo`.
        may_overlay = sys.platform == "linux" and (is_mounted or os.geteuid() == 0)
        is_given_up = (self._store / _NO_OVERLAYS).exists()
        # Reverting a change may have taken a place's folder away, or made it a link.
        self.sources = {at: real for at, real in self.sources.items() if at.parent.is_dir() and _is_direct(at.parent)}
        movers = {place: self._mover(place, source, is_mounted, known) for place, source in self.sources.items()}
        for place in movers:
            remove(place)
        large = [place for place in movers if not is_small(str(self.sources[place]), OVERLAY_FROM_BYTES)]
        wanted = [at for at in large if may_overlay and self.sources[at].is_dir() and (at in lent or not is_given_up)]
        layers = self._overlay({place: movers[place] for place in wanted}, slot.folder / "written", is_mounted)
        self._layers = {self.sources[place]: written for place, written in layers.items() if place not in lent}
        for place in movers.keys() - layers.keys():
            mover = movers[place]
            kept = holder / digest_of(os.fsencode(f"{mover.source} {is_mounted or place}"))
            is_new = place in large and not kept.exists()
            if is_new and not is_small(str(mover.source), shutil.disk_usage(holder).free // 2):
                why = "its own copy of {path} would take over half of the free disk space. Move it away and link to it."
                raise ToolError(msg(why, path=mover.source))
            kept.mkdir(exist_ok=True)
            remove(place)
            if mover.source.is_dir():
                mover.fill_folder(str(mover.source), str(kept))
                self._undo.callback(_take_back, kept.rename(place), kept)
            else:  # A rename would change the file's stamp.
                mover.fill_folder(str(mover.source.parent), str(kept))
                place.symlink_to(kept / mover.source.name)
            known |= mover.stamps
        slot.keep(known, is_large=was_kept or len(large) > len(layers))

    def _mover(self, place: Path, source: Path, is_mounted: bool, known: Stamps) -> "Mover":
        is_linked = os.path.relpath(source, self._top) != os.path.relpath(place, self._new_top)
        moves = {} if is_mounted else {source: place, self._top: self._new_top}
        return Mover(source, source if is_linked else self._top, moves, known, self._withheld, self._released)

    def _overlay(self, movers: Mapping[Path, "Mover"], scratch: Path, is_mounted: bool) -> dict[Path, Path]:
        """Arrange overlays at these places, and return where each keeps its writes. None, if the system refuses."""
        self._undo.callback(remove, scratch)
        layers = {place: scratch / str(number) for number, place in enumerate(movers)}
        for place, written in layers.items():
            place.mkdir()
            written.mkdir(parents=True)
        launcher = overlay.launcher([(movers[place].source, written, place) for place, written in layers.items()])
        if not layers or subprocess.run([*launcher, "/bin/sh", "-c", ":"], capture_output=True).returncode:
            return {}
        self.launcher = launcher
        for place, written in () if is_mounted else layers.items():
            movers[place].write_moved(written)
        return layers


class Mover(Mirror):
    """Copies a folder of packages so that its links and scripts work in the new place, and lead to the copy's code."""

    def __init__(
        self, source: Path, root: Path, moves: Mapping[Path, Path], known: Stamps, withheld: Container[str], stop: Event
    ) -> None:
        super().__init__(known, withheld)
        self.source, self._root, self._stop = source, root, stop
        self._moves = {os.fsencode(old): os.fsencode(new) for old, new in moves.items()}

    def write_moved(self, copy: Path) -> None:
        """Copy only what must differ from the original."""
        for entry in _links_and_scripts(str(self.source)):
            is_link = entry.is_symlink()
            if (aim(Path(entry), self._root) != os.readlink(entry)) if is_link else self._moved_script(entry):
                target = copy / Path(entry).relative_to(self.source)
                target.parent.mkdir(parents=True, exist_ok=True)
                self._copy_file(entry, str(target))

    def _is_wanted(self, source: os.DirEntry[str]) -> bool:
        return f"{source.path}/".startswith(f"{self.source}/") and super()._is_wanted(source)

    def _is_litter(self, left_over: os.DirEntry[str]) -> bool:
        """Bytecode stays, which Python checks against its source. After a fresh install, each run would compile it."""
        return left_over.is_symlink() or not re.search(r"/__pycache__(/[^/]+\.pyc)?$", left_over.path)

    def _copy_file(self, source: os.DirEntry[str], copy: str) -> None:
        if self._stop.is_set():
            raise InterruptedError
        if source.is_symlink():
            os.symlink(aim(Path(source), self._root), copy)
        elif script := self._moved_script(source):
            Path(copy).write_bytes(script)
            shutil.copystat(source, copy)
        else:
            super()._copy_file(source, copy)

    def _moved_script(self, file: os.DirEntry[str]) -> bytes | None:
        """A script with the new paths, if it names old ones. Left alone, `.venv/bin/pip` installs in the real one."""
        if not (self._moves and _names_paths(file) and file.stat().st_size <= _MAX_SCRIPT_BYTES):
            return None
        old = Path(file).read_bytes()
        mention = rb"(?<![\w./-])(?:%b|/)[^\s:;'\"]*" % b"|".join(map(re.escape, self._moves))

        def moved(match: re.Match[bytes]) -> bytes:
            folder, name = os.path.split(match[0])
            # It may have been made through a link or `..`. Its `python` is itself a link, which must stay.
            for named in (os.path.join(os.path.realpath(folder), name), match[0]):
                if root := next((root for root in self._moves if (named + b"/").startswith(root + b"/")), None):
                    break
            else:
                return match[0]
            path, before = self._moves[root] + named[len(root) :], old[: match.start()]
            quoted = os.fsencode(shlex.quote(os.fsdecode(path)))
            if before == b"#!" and (quoted != path or len(path) > _MAX_SHEBANG - len(before)):
                return b"/bin/sh\n'''exec' %b \"$0\" \"$@\" #'''" % quoted  # A command to sh, and a string to Python.
            return quoted if before.endswith((b"=", b"exec' ")) else path

        return None if b"\0" in old or (new := re.sub(mention, moved, old)) == old else new


def names_in(folder: Path) -> list[str]:
    return [name for name in (*DEPENDENCIES, "venv") if os.path.isdir(folder / name)]


def _names_paths(file: os.DirEntry[str]) -> bool:
    return file.path.endswith((f"/bin/{file.name}", f"/.bin/{file.name}")) or bool(INSTALL_RECORD.match(file.name))


def _links_and_scripts(folder: str) -> Iterator[os.DirEntry[str]]:
    with contextlib.suppress(PermissionError):
        for entry in list(os.scandir(folder)):
            if entry.is_dir(follow_symlinks=False):
                yield from _links_and_scripts(entry.path)
            elif entry.is_symlink() or (entry.is_file() and _names_paths(entry)):
                yield entry


def _is_direct(path: Path) -> bool:
    return path == path.resolve()


def _take_back(place: Path, kept: Path) -> None:
    with contextlib.suppress(OSError):
        if _is_direct(place) and place.is_dir():  # A check may have left a link, to the original even.
            place.rename(kept)
