"""A program that mounts overlays where only it sees them, and then becomes another: `overlay.py LAYERS -- PROGRAM`.

An overlay shows a folder and keeps what is written to it elsewhere. Older bubblewrap cannot make one, but Linux 5.11
lets any user. It imports nothing of ours, so that it starts quickly.
"""

import ctypes
import os
import sys

_NEW_MOUNTS, _NEW_USERS = 0x20000, 0x10000000
_RECURSIVE, _ONE_WAY = 0x4000, 0x80000


def launcher(layers: list[tuple[object, object, object]]) -> tuple[str, ...]:
    """What starts a program that sees these overlays: each a folder, where its writes go, and where it is shown."""
    return sys.executable, "-I", "-S", __file__, *(str(folder) for layer in layers for folder in layer), "--"


def _call(name: str, *arguments: object) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments):
        sys.exit(f"{name}: {os.strerror(ctypes.get_errno())}")


def _mount(layers: list[list[str]]) -> None:
    user, group = os.geteuid(), os.getegid()
    _call("unshare", _NEW_MOUNTS | _NEW_USERS if user else _NEW_MOUNTS)
    maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
    for name, text in maps.items() if user else ():
        with open(f"/proc/self/{name}", "w") as file:
            file.write(text)
    _call("mount", None, b"/", None, ctypes.c_ulong(_RECURSIVE | _ONE_WAY), None)
    for shown, written, place in layers:
        if user and (os.stat(shown).st_uid, os.stat(shown).st_gid) != (user, group):
            sys.exit(f"{shown} has another owner, so it could not be written.")
        work = f"{written}-{os.urandom(8).hex()}"  # One that was used with `volatile` cannot be used again.
        os.mkdir(work)
        # By descriptor, since a comma or a colon in a name would be taken for a separator.
        folders = [f"/proc/self/fd/{os.open(folder, os.O_RDONLY)}" for folder in (shown, written, work)]
        options = "lowerdir={},upperdir={},workdir={},userxattr,volatile".format(*folders)
        _call("mount", b"overlay", os.fsencode(place), b"overlay", ctypes.c_ulong(0), options.encode())


if __name__ == "__main__":
    end = sys.argv.index("--")
    _mount([sys.argv[start : start + 3] for start in range(1, end, 3)])
    os.execv(sys.argv[end + 1], sys.argv[end + 1 :])
