"""Regular expressions that are compiled on first use. Compiling all of them would be a twentieth of a start."""

import re
from typing import Any, cast


class _Lazy:
    def __init__(self, source: str, flags: int) -> None:
        self._arguments = source, flags

    def __getattr__(self, name: str) -> Any:
        found = vars(self)[name] = getattr(re.compile(*self._arguments), name)
        return found


def lazy_pattern(source: str, flags: int = 0) -> re.Pattern[str]:
    """Use its methods. The functions of `re` do not take it."""
    return cast("re.Pattern[str]", _Lazy(source, flags))
