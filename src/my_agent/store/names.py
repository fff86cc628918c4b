"""File names for ids that may hold any character."""

import hashlib
import json
import re


def file_name(*ids: str) -> str:
    """A file name for an id, unique even where the file system ignores case or normalises Unicode.

    The hash does that work; the words before it only help a person find the file.
    """
    words = "-".join(re.findall(r"[a-z0-9]+", ids[-1].lower()))[-24:].strip("-")
    digest = hashlib.sha256(json.dumps(ids).encode()).hexdigest()[:20]
    return f"{words}-{digest}" if words else digest
