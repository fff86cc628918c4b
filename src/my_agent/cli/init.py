"""`my-agent init`: the first-run set-up, from the command line."""

import asyncio
import getpass
import sys
from argparse import Namespace

from my_agent.cli.options import settings_from
from my_agent.config import onboarding
from my_agent.i18n import msg, tr
from my_agent.models.errors import UsageError
from my_agent.providers.profiles import PROFILES, Profile


def init(args: Namespace) -> int:
    settings = settings_from(args)
    profile = _provider(args.provider)
    base_url = args.base_url or (None if profile.base_url else _ask(tr("Base URL: ")))
    key = "" if profile.local else _ask(tr("API key for {provider}: ", provider=profile.title), secret=True)
    question = tr("Model [{default}]: ", default=profile.default_model) if profile.default_model else tr("Model: ")
    model = args.model or _ask(question) or profile.default_model
    print(tr("Trying {model} …", model=model))
    asyncio.run(onboarding.try_choice(settings, profile.name, key, model, base_url))
    saved = onboarding.save_choice(settings, profile.name, key, model, base_url)
    print(tr("It works. Saved in {path}.", path=settings.config_file))
    if key:
        print(tr("The key is in {path}, which only you can read.", path=settings.env_file))
    if caveat := onboarding.caveat(saved):
        print(f"! {caveat}")
    return 0


def _provider(name: str | None) -> Profile:
    profiles = PROFILES.values()
    if name is None:
        print("\n".join(f"{number:3}  {profile.title}" for number, profile in enumerate(profiles, 1)))
        name = _ask(tr("Provider [1]: ")) or "1"
    for number, profile in enumerate(profiles, 1):
        if name.lower() in (str(number), profile.name, profile.title.lower()):
            return profile
    names = ", ".join(profile.name for profile in profiles)
    raise UsageError(msg("There is no provider {name!r}. Choose from: {names}.", name=name, names=names))


def _ask(question: str, secret: bool = False) -> str:
    """The answer to a prompt; the default at the end of piped input. At a terminal, Ctrl+D leaves."""
    try:
        return (getpass.getpass if secret and sys.stdin.isatty() else input)(question).strip()
    except EOFError:
        if sys.stdin.isatty():
            raise KeyboardInterrupt from None
        return ""
