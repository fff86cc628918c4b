"""The effective configuration, and the paths derived from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from my_agent.models.config import Config, Mode, PlanMode

TOKENS_FOLDER = "mcp-tokens"
"""In `user_dir`, beside the user's key file, so that a batch's workers find it too."""


@dataclass(frozen=True)
class Settings:
    config: Config
    """The files, with the environment and the flags over them."""
    workspace: Path
    mode: Mode
    plan: PlanMode
    user: str
    config_file: Path
    """Where a setting is saved; it may not exist yet."""
    env_file: Path
    """Where a key is saved; it may not exist yet."""
    user_dir: Path
    """The user's own configuration, instructions, skills, prompts and extensions."""
    data_dir: Path
    """Snapshots, memory and the list of trusted projects."""
    cache_dir: Path
    runs_dir: Path
    trusted: bool = False
    """Whether the project's own configuration, skills, hooks and MCP servers may load."""
    lacks_checks: bool = False
    """The project names checks, but has changed since it was trusted. A run without them could pass wrongly."""
    trust_hooks: bool = False
    """The user's yes to the Claude Code hooks that would otherwise be asked about."""
    persist: bool = True
    """False under `--no-session`: nothing of the conversation may stay on disk."""
    hidden: tuple[Path, ...] = ()
    """Files and folders that no tool and no sandboxed command may read, the key files among them."""
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The environment over the `.env` files. It is for looking keys up, and is never exported."""
    debug_log: Path | None = None
    override: str | None = None
    """A notice, if a variable leads away from the configured provider."""
