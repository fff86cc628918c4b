"""Installed as `sitecustomize`. Any Python may start it, 2.7 too."""

import os
import sys

if sys.version_info >= (3, 6):  # noqa: UP036
    __import__("my_agent_hooks").install()

# This module hides the interpreter's or the project's own, which must still run.
_this = sys.modules.pop("sitecustomize")
sys.path[:] = [_entry for _entry in sys.path if _entry != os.path.dirname(__file__)]
try:
    __import__("sitecustomize")
except ImportError:
    sys.modules["sitecustomize"] = _this
