"""The variables that a command sees."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from fnmatch import translate

_ALLOWED = """
    PATH HOME USER LOGNAME SHELL TMPDIR TMP TEMP TZ LANG LANGUAGE LC_* LOCPATH XDG_*_HOME XDG_*_DIRS CI GITHUB_ACTIONS
    HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY SSL_CERT_* *_SSL_CERT_FILE *_CA_BUNDLE *_CA_CERTS GIT_SSL_CA*
    GIT_AUTHOR_* GIT_COMMITTER_* GIT_CONFIG_GLOBAL GIT_CONFIG_NOSYSTEM EMAIL SOURCE_DATE_EPOCH TERMINFO TERMINFO_DIRS
    VIRTUAL_ENV PYTHON* PYENV_* PIP_* UV_* POETRY_* PDM_* CONDA_* MAMBA_* MY_AGENT_COPY MY_AGENT_SITE
    NODE_* NVM_* NPM_CONFIG_* PNPM_HOME YARN_* COREPACK_* BUN_INSTALL DENO_DIR VOLTA_HOME PLAYWRIGHT_BROWSERS_PATH
    CARGO_* RUSTUP_* RUSTFLAGS RUSTC_WRAPPER RUST_BACKTRACE
    GOPATH GOROOT GOBIN GOCACHE GOMODCACHE GOPROXY GOPRIVATE GONOPROXY GOSUMDB GONOSUMDB GOFLAGS GOTOOLCHAIN CGO_*
    JAVA_* JDK_* MAVEN_* M2_HOME GRADLE_* CLASSPATH SDKMAN_DIR ANDROID_HOME ANDROID_SDK_ROOT DOTNET_* NUGET_PACKAGES
    GEM_HOME GEM_PATH RBENV_* BUNDLE_PATH ASDF_* MISE_* NIX_* HOMEBREW_PREFIX SDKROOT DEVELOPER_DIR
    CC CXX CFLAGS CXXFLAGS CPPFLAGS LDFLAGS MAKEFLAGS CMAKE_* CPATH LIBRARY_PATH LD_LIBRARY_PATH PKG_CONFIG_PATH
    CUDA_HOME CUDA_PATH CUDA_VISIBLE_DEVICES
"""
_ALLOWED_PATTERN = "|".join(map(translate, _ALLOWED.split()))
_SECRET = re.compile(
    r"KEY|TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|AUTH(?!OR_)|_PWD|(^|_)(PASS|PAT|JWT|COOKIE|WEBHOOK)(_|$)",
    re.IGNORECASE,
)
# They describe the shell that started my-agent, or the git hook that did, and would send a copy's git to the original.
_MISLEADING = re.compile(
    r"(OLD)?PWD|SHLVL|_|COLUMNS|LINES|GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|PREFIX|CONFIG_(COUNT|VALUE_.*))"
)

# Nobody is there to answer an editor, a pager or a prompt.
_UNATTENDED = {
    "EDITOR": "true",
    "VISUAL": "true",
    "GIT_EDITOR": "true",
    "GIT_SEQUENCE_EDITOR": "true",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "GIT_TERMINAL_PROMPT": "0",
    "DEBIAN_FRONTEND": "noninteractive",
    "TERM": "dumb",
    # Otherwise a Python program that times out takes what it printed with it.
    "PYTHONUNBUFFERED": "1",
}
_AS_IN_THE_USERS_SHELL = _UNATTENDED.keys() - {"GIT_TERMINAL_PROMPT", "PYTHONUNBUFFERED"}


def command_environment(
    extra: Sequence[str], is_secret: Callable[[str], bool], everything: bool, is_check: bool = False
) -> dict[str, str]:
    """The common variables, or with `everything` all of the user's, less those whose name or value looks secret.

    `extra` holds further names and globs. A secret passes only if its name is spelt out there.
    """
    allowed = re.compile("|".join([_ALLOWED_PATTERN, *map(translate, extra)]), re.IGNORECASE)
    passed = {
        name: value
        for name, value in os.environ.items()
        if not _SECRET.search(name)
        and (allowed.match(name) or (everything and not _MISLEADING.fullmatch(name) and not is_secret(value)))
    }
    # Bytecode kept elsewhere would outlast the clearing that comes before a check.
    passed.pop("PYTHONPYCACHEPREFIX", None)
    named = {name: os.environ[name] for name in extra if name in os.environ}
    variables = {"PATH": os.defpath, **passed, **_UNATTENDED, **named}
    # A test that reads one of these must go as it does in the user's shell, or it could fail on both sides.
    for name in (_AS_IN_THE_USERS_SHELL if everything else ("TERM",)) if is_check else ():
        if name in os.environ:
            variables[name] = os.environ[name]
        else:
            del variables[name]
    return variables


def withheld(variables: Mapping[str, str]) -> set[str]:
    """The user's variables that a command with these lacks, and might miss."""
    return {name for name in os.environ.keys() - variables.keys() if not _MISLEADING.fullmatch(name)}


def ssh_agent() -> dict[str, str]:
    return {name: os.environ[name] for name in ("SSH_AUTH_SOCK",) if name in os.environ}
