import pkgutil
import re
from importlib import import_module

import pytest

import my_agent
from my_agent.models.lazy import _Lazy, lazy_pattern


def test_a_pattern_is_compiled_on_first_use_with_its_flags():
    broken = lazy_pattern("(")
    assert lazy_pattern("a+", re.IGNORECASE).sub("-", "bAab") == "b-b"
    with pytest.raises(re.error):
        broken.search("")


def test_every_lazy_pattern_compiles():
    folders = ("app", "context", "evidence", "permissions", "process", "providers", "tools")
    names = [
        module.name
        for module in pkgutil.walk_packages(my_agent.__path__, "my_agent.")
        if module.name.split(".")[1] in folders and ".results.hooks" not in module.name
    ]
    patterns = [value for name in names for value in vars(import_module(name)).values() if isinstance(value, _Lazy)]
    assert len(patterns) > 50 and all(pattern.pattern for pattern in patterns)
